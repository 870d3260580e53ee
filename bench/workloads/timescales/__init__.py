"""The Timescales benchmark (Ulus, 2019): ten past-time properties with bounds in steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import polars as pl

from harness import inputs, rtlola, tools, wai
from harness.markdown import at_least, at_most, table
from harness.race import Contender, Result, Sample, process, race
from workloads.timescales import properties, traces
from workloads.timescales.properties import FORMULAS

STEPS = inputs.MILLION
# rtlola-cli would take many minutes over every trace, so it gets the start of each.
RTLOLA_CLI_STEPS = 200_000
SCALES = [(3, 10), (30, 100), (300, 1000)]
MONITORS = [(name, a, b) for name in FORMULAS for a, b in SCALES]
# The most that a cost may grow by and still be called flat.
FLAT = 1.25


@dataclass(frozen=True)
class Case:
    name: str
    a: int
    b: int
    is_random: bool = False

    def __str__(self) -> str:
        return f"{self.name} {'random' if self.is_random else self.b}"

    def trace(self, steps: int = STEPS) -> pl.DataFrame:
        if self.is_random:
            return traces.coin_flips(steps)
        return traces.regular(self.name, self.a, self.b, steps)

    def rules(self) -> Path:
        source = properties.source((self.name, self.a, self.b))
        return wai.rules(work(f"{self.name}_{self.b}.wai"), source)


REGULAR = [Case(*monitor) for monitor in MONITORS]
RANDOM = [Case(name, *SCALES[0], is_random=True) for name in FORMULAS]


def work(name: str) -> Path:
    return tools.folder("timescales") / name


def means(ns: dict[Case, dict[str, float]]) -> Iterator[tuple[str, dict[str, float]]]:
    for is_random, label in (False, "Regular traces"), (True, "Random traces"):
        rows = [row for case, row in ns.items() if case.is_random == is_random]
        yield label, {key: geometric_mean(row[key] for row in rows) for key in rows[0]}


def violations(summary: Any) -> Result:  # noqa: ANN401
    return (sum(wai.violated(summary)),)


def processes(cases: list[Case], quick: bool) -> str:
    ns = {}
    for case in cases:
        rules, trace = case.rules(), case.trace().select("time", *properties.atoms(case.name))
        jsonl = work("trace.jsonl")
        inputs.in_seconds(trace).write_ndjson(jsonl)
        hand = jsonl, case.name, case.a, case.b
        contenders = {
            "csv": wai.summary(rules, inputs.write_csv(trace, work("trace.csv")), violations),
            "jsonl": wai.summary(rules, jsonl, violations),
            "hand": process(
                tools.handwritten(), "timescales-jsonl", *hand, read=lambda text: (int(text),)
            ),
        }
        ns[case] = race(STEPS, contenders)
        if not quick:
            start = inputs.write_csv(trace.head(RTLOLA_CLI_STEPS), work("start.csv"))
            spec = properties.lola(case.name, case.a, case.b)
            peer = rtlola.interpreted(work("cli.lola"), spec, "verdict", start, lambda v: (len(v),))
            both = {"wai": wai.summary(rules, start, violations), "peer": peer}
            ns[case]["peer"] = race(RTLOLA_CLI_STEPS, both, rounds=2)["peer"]
    header = ["Whole process, ns per step", "wai, JSON Lines", "Hand-written", "Goal: within 3×"]
    header += ["wai, CSV", *([] if quick else ["rtlola-cli", "Goal 50×"])]
    rows = []
    for label, row in means(ns):
        cells: list[str | float] = [label, row["jsonl"], row["hand"]]
        cells += [at_most(row["jsonl"] / row["hand"], 3), row["csv"]]
        rows.append(
            cells + ([] if quick else [row["peer"], at_least(row["peer"] / row["csv"], 50)])
        )
    return table(header, rows)


def bounds() -> str:
    steps = 4 * inputs.MILLION

    def cost(case: Case) -> float:
        trace = inputs.write_table(case.trace(steps), work("trace.table"))
        return race(steps, {"wai": wai.engine(case.rules(), trace, "violations")}, rounds=1)["wai"]

    small, large = (
        geometric_mean(cost(Case(name, a, b)) for name in FORMULAS)
        for a, b in (SCALES[0], (300_000, inputs.MILLION))
    )
    header = ["wai, ns per step", "Bound 10", "Bound 1,000,000", f"Goal: within {FLAT}×"]
    return table(header, [["Records", small, large, at_most(large / small, FLAT)]])


def sharing() -> str:
    together = wai.rules(work("thirty.wai"), properties.source(*MONITORS))
    rows: list[list[str | float]] = []
    for case in Case("RespondBQR", *SCALES[0]), RANDOM[0]:
        trace = inputs.write_table(case.trace(), work("trace.table"))
        apart = [wai.engine(each.rules(), trace, "violations") for each in REGULAR]
        both = {"together": wai.engine(together, trace, "violations"), "apart": added(apart)}
        ns = race(STEPS, both, rounds=2)
        label = "Random trace" if case.is_random else f"Trace of {case}"
        rows.append([label, ns["together"], ns["apart"], at_most(ns["together"] / ns["apart"], 1)])
    return table(["Thirty properties, ns per step", "One file", "Sum", "Goal: under 1×"], rows)


def added(parts: list[Contender]) -> Contender:
    def sample() -> Sample:
        samples = [part() for part in parts]
        results = zip(*(each.result for each in samples), strict=True)
        return Sample(sum(each.seconds for each in samples), tuple(map(sum, results)))

    return sample


def run(quick: bool) -> Iterator[str]:
    cases = [case for case in REGULAR + RANDOM if case.b == SCALES[0][1]]
    yield processes(cases, quick)
    if not quick:
        yield bounds()
        yield sharing()

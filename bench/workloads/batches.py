"""A batch: from Rust beside peers that are inlined into a loop, and from Python beside Polars."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import polars as pl

from harness import copilot, inputs, rtlola, tools, wai
from harness.headline import Row
from harness.markdown import at_least, table
from harness.race import Contender, race, self_timed
from workloads import gate, python
from workloads.timescales import SCALES, Case, properties

ROWS = inputs.MILLION
GOAL = 2
LOLA, COPILOT, HAND = "rtlola2rust, no_std", "Copilot, inlined", "Hand-written Rust"
WAYS = ("wai, columns", "wai, records", LOLA, COPILOT, HAND)

# Other rules than the gate's, on a command that stands and goes stale, and that few rows break.
STANDING = "stale 2 s fallback zero"
RARELY_BROKEN = [
    "sqrt(vx * vx + vy * vy) > 2.055",
    "vx * vx / 3.0 + 0.2 * vx > dist + 1.6",
    "abs(wz) * vx > 2.95",
    "abs(wz - vy) > 1.98",
    "temp + current / 2.0 > 104.0",
    "batt < 0.5 and load > 45.0",
    "tilt * load > 14.8",
    "(x - 3.0) * (x - 3.0) + (y + 1.0) * (y + 1.0) < 0.04",
    "human < 0.05 and vx > 1.0",
    "human + dist < 0.2",
    "current * vx > 59.0",
    "vx < -0.49 and dist < 1.0",
    "x + y > 19.5",
    "x - y > 19.5",
    "load / (batt + 1.0) > 45.0",
    "tilt > 0.299 and abs(wz) > 1.0",
    "temp > 89.9 and (vx > 1.5 or load > 40.0)",
    "abs(vy) > 0.499 and vx > 1.5",
    "dist < 0.01 and wz > 0.0",
    "batt * temp < 2.0",
]


def work(name: str) -> Path:
    return tools.folder("batches") / name


def engines(rules: Path, trace: Path, sink: wai.Sink) -> dict[str, Contender]:
    return {
        "wai, columns": wai.engine(rules, trace, sink, "lanes"),
        "wai, records": wai.engine(rules, trace, sink),
    }


@cache
def gate_batch(quick: bool) -> dict[str, float]:
    rules = wai.rules(work("gate.wai"), gate.source(gate.FORBIDDEN))
    trace = inputs.write_table(gate.commands(ROWS), work("trace.table"))
    contenders = engines(rules, trace, "actions")
    contenders[HAND] = self_timed(tools.handwritten(), "gate", trace)
    return race(ROWS, contenders | ({} if quick else {LOLA: gate.from_lola(trace)[LOLA]}))


@cache
def timescales_batch(is_random: bool, quick: bool) -> dict[str, dict[str, float]]:
    a, b = SCALES[0]
    if not quick:
        specs = {name: properties.lola(name, a, b) for name in properties.FORMULAS}
        from_lola = rtlola.compiled(tools.folder("batches"), specs, "tally.step(step, verdict)")
        from_copilot = copilot.compiled(tools.folder("batches"), [(it, a, b) for it in specs])
    ns = {}
    for name in properties.FORMULAS:
        case = Case(name, a, b, is_random)
        trace = inputs.write_table(case.trace(ROWS), work("trace.table"))
        contenders = engines(case.rules(), trace, "violations")
        contenders[HAND] = self_timed(tools.handwritten(), "timescales", trace, name, a, b)
        if not quick:
            contenders[LOLA] = from_lola(name, trace)[LOLA]
            contenders[COPILOT] = from_copilot(name, b, trace, ROWS, COPILOT)
        ns[name] = race(ROWS, contenders, rounds=2)
    return ns


def mean(each: dict[str, dict[str, float]]) -> dict[str, float]:
    rows = list(each.values())
    return {way: geometric_mean(row[way] for row in rows) for way in rows[0]}


def fastest_peer(ns: dict[str, float]) -> str:
    return min((peer for peer in (LOLA, COPILOT) if peer in ns), key=ns.__getitem__)


def frame(source: str, forbidden: list[str], commands: pl.DataFrame) -> dict[str, float]:
    rules, trace = wai.rules(work("frame.wai"), source), python.parquet(commands)
    conditions = tools.write(work("conditions.sql"), "\n".join(forbidden))
    polars = "env", "POLARS_MAX_THREADS=1", *tools.python("polars_rules")
    contenders = {it: python.from_python(it, rules, trace) for it in ("arrow", "numpy", "findings")}
    ways = ("in-memory", "streaming")
    contenders |= {way: self_timed(*polars, way, conditions, trace) for way in ways}
    ns = race(ROWS, contenders, rounds=2)
    return ns | {"Polars": min(ns[way] for way in ways)}


@cache
def gate_frame() -> dict[str, float]:
    return frame(gate.source(gate.FORBIDDEN), gate.FORBIDDEN, gate.commands(ROWS))


@cache
def standing_frame() -> dict[str, float]:
    source = gate.source(RARELY_BROKEN).replace("fallback none", STANDING)
    return frame(source, RARELY_BROKEN, gate.commands(ROWS))


def headline() -> Iterator[Row]:
    for name, ns in [
        ("20 rules", gate_batch(False)),
        ("A past-time property", mean(timescales_batch(False, False))),
    ]:
        work, peer = f"{name}, a batch of columns", fastest_peer(ns)
        yield Row(work, ns["wai, columns"], peer, ns[peer], GOAL, is_in_readme=True)
    for work, ns in [
        ("20 rules over a frame, from Python", gate_frame()),
        ("20 other rules over a frame, with a command that stands", standing_frame()),
    ]:
        yield Row(work, ns["arrow"], "Polars, one thread", ns["Polars"], GOAL, is_in_readme=True)


def run(quick: bool) -> Iterator[str]:
    regular = timescales_batch(False, quick)
    batches = {"**Gate**": gate_batch(quick), **regular, "**Timescales**": mean(regular)}
    batches["**Timescales, random**"] = mean(timescales_batch(True, quick))
    rows: list[list[str | float]] = []
    for label, ns in batches.items():
        speed = "" if quick else at_least(ns[fastest_peer(ns)] / ns["wai, columns"], GOAL)
        rows.append([label, *(ns.get(way, "") for way in WAYS), speed])
    yield table(["From Rust, ns per row", *WAYS, f"Goal: {GOAL}× the faster peer"], rows)
    if quick:
        return
    frames = {"Gate": gate_frame(), "Other rules, seldom broken": standing_frame()}
    header = ["From Python, ns per row", "wai on Polars", "on NumPy", "with findings", "Polars"]
    ways = ("arrow", "numpy", "findings", "Polars")
    yield table(
        [*header, f"Goal {GOAL}×"],
        [
            [label, *(ns[way] for way in ways), at_least(ns["Polars"] / ns["arrow"], GOAL)]
            for label, ns in frames.items()
        ],
    )

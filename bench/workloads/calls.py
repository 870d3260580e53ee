"""One call an event, from Rust and from C, beside peers that are called likewise."""

import re
from collections.abc import Iterator
from functools import cache
from statistics import geometric_mean

import polars as pl

from harness import copilot, inputs, tools, wai
from harness.built import Caller
from harness.headline import Row
from harness.markdown import table
from harness.race import Contender, race
from workloads import gate, timescales
from workloads.timescales import properties

# An arm's rules, which no code was tuned on.
ARM_RANGES: gate.Ranges = {
    "q1": (-3, 3),
    "q2": (-2, 2),
    "w1": (-2, 2),
    "w2": (-2, 2),
    "torque": (-60, 60),
    "grip": (0, 120),
    "z": (0, 1.2),
    "reach": (0.1, 0.9),
    "gap": (0, 3),
    "mass": (0, 6),
}
ARM_FORBIDDEN = [
    "abs(q1) > 2.95",
    "q2 < -1.96 or q2 > 1.9",
    "abs(w1) + abs(w2) > 3.7",
    "abs(w1) * reach > 1.6",
    "q1 > 2.7 and w1 > 0.2",
    "q1 < -2.7 and w1 < -0.2",
    "abs(torque) > 59.0",
    "torque * w2 > 100.0",
    "grip > 118.0",
    "mass > 4.0 and grip < 6.0",
    "mass * reach > 4.8",
    "z < 0.015",
    "z < 0.1 and w2 < -1.0",
    "gap < 0.05",
    "gap < 0.5 and abs(w1) > 1.6",
    "w1 * w1 * reach > 20.0 * gap",
    "reach * reach + z * z > 2.05",
    "gap < 1.0 and grip > 100.0 and mass < 1.0",
    "q1 - q2 > 4.6",
    "z > 1.1 and reach < 0.2 or z > 1.19",
]

RUST = "Rust, `Gate::step`"
REFILLED = "Rust, a refilled `Batch`"
OBJECT = "C, object, `on`"
JUDGE = "C, object, `judge`"
C = "C, `--emit c`, `on`"
C_JUDGE = "C, `--emit c`, `judge`"
WAYS = RUST, REFILLED, OBJECT, JUDGE, C, C_JUDGE
HAND = "Hand-written C"


def ways(caller: Caller, sink: wai.Sink) -> dict[str, Contender]:
    contenders = {
        RUST: wai.engine(caller.rules, caller.table, sink, "each"),
        REFILLED: wai.engine(caller.rules, caller.table, sink, "refill"),
        C: caller.source(),
        OBJECT: caller.object(),
    }
    if sink == "actions":
        contenders |= {JUDGE: caller.object("judge"), C_JUDGE: caller.source("judge")}
    return contenders


def in_c(forbidden: list[str], ranges: gate.Ranges) -> str:
    """With no branch, which is its fastest form on such input."""

    def condition(text: str) -> str:
        text = re.sub(rf"\b({'|'.join(ranges)})\b", r"it->\1", text).replace("abs", "fabs")
        return "((" + text.replace(" and ", ") & (").replace(" or ", ")) | ((") + "))"

    bits = [f"(uint64_t)({condition(text)}) << {bit}" for bit, text in enumerate(forbidden)]
    return "    return " + "\n        | ".join(bits) + ";\n"


def commands(name: str, forbidden: list[str], ranges: gate.Ranges) -> Caller:
    folder, trace = tools.folder("calls"), gate.commands(gate.EVENTS, ranges)
    rules = wai.rules(folder / f"{name}.wai", gate.source(forbidden, ranges))
    return Caller(rules, "cmd", list(ranges), trace, inputs.write_table(trace, folder / "rows"))


@cache
def of_gate(quick: bool) -> dict[str, float]:
    caller = commands("gate", gate.FORBIDDEN, gate.RANGES)
    contenders = ways(caller, "actions")
    contenders[HAND] = caller.handwritten(in_c(gate.FORBIDDEN, gate.RANGES))
    return race(gate.EVENTS, contenders | ({} if quick else gate.from_lola(caller.table)), 2)


@cache
def of_arm() -> dict[str, float]:
    caller = commands("arm", ARM_FORBIDDEN, ARM_RANGES)
    hand = caller.handwritten(in_c(ARM_FORBIDDEN, ARM_RANGES))
    return race(gate.EVENTS, ways(caller, "actions") | {HAND: hand}, 2)


@cache
def of_timescales(is_random: bool, quick: bool) -> dict[str, float]:
    """The geometric means over the ten properties, with the middle bounds."""
    a, b = timescales.SCALES[0 if is_random else 1]
    cases = [timescales.Case(name, a, b, is_random) for name in properties.FORMULAS]
    monitors = [(case.name, a, b) for case in cases]
    from_copilot = None if quick else copilot.compiled(tools.folder("calls"), monitors)
    each = []
    for case in cases:
        trace = case.trace().with_columns(pl.exclude("time").cast(pl.Boolean))
        rows = inputs.write_table(trace, tools.folder("calls") / "rows")
        contenders = ways(
            Caller(case.rules(), "e", properties.atoms(case.name), trace, rows), "violations"
        )
        if from_copilot:
            contenders["Copilot"] = from_copilot(case.name, b, rows, trace.height, "Copilot")
        each.append(race(trace.height, contenders, 2))
    return {way: geometric_mean(ns[way] for ns in each) for way in each[0]}


def headline() -> Iterator[Row]:
    ns = of_timescales(False, False)
    for language, way in ("C", OBJECT), ("Rust", RUST):
        work = f"A past-time property, one call a step from {language}"
        yield Row(work, ns[way], "Copilot's C", ns["Copilot"], 1, is_in_readme=way == OBJECT)
    ns, work = of_gate(False), "20 rules, one call a command from Rust"
    yield Row(work, ns[RUST], "rtlola2rust", ns["rtlola2rust"], 2, is_in_readme=True)
    inlined = ns["rtlola2rust, no_std"]
    yield Row("The same", ns[RUST], "its `no_std` output, inlined", inlined, is_in_readme=True)
    ns, work = of_arm(), "20 other rules, one call a command from C"
    yield Row(work, ns[JUDGE], HAND, ns[HAND], 0.8, is_in_readme=True)
    yield Row("The same, with a handler", ns[OBJECT], HAND, ns[HAND], 0.8)


def run(quick: bool) -> Iterator[str]:
    columns = {
        "Gate": of_gate(quick),
        "Arm": of_arm(),
        "Timescales": of_timescales(False, quick),
        "Timescales, random": of_timescales(True, quick),
    }
    sides = dict.fromkeys([*WAYS, *(side for ns in columns.values() for side in ns)])
    rows = [(side, *(ns.get(side, "") for ns in columns.values())) for side in sides]
    yield table(["One call, ns", *columns], rows)

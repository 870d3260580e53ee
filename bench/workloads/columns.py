"""A batch that is held as columns: from Rust beside rtlola2rust, and from Python beside Polars."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import polars as pl

from harness import inputs, rtlola, tools, wai
from harness.headline import Row
from harness.markdown import at_least, table
from harness.race import Contender, race, self_timed
from workloads import gate, python
from workloads.timescales import SCALES, Case, properties

ROWS = inputs.MILLION
GOAL = 2
PEER = "rtlola2rust, no_std"
WAYS = ("columns", "records", PEER)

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
    return tools.folder("columns") / name


def engines(rules: Path, trace: Path, sink: str) -> dict[str, Contender]:
    ways = {"columns": "lanes", "records": "batch"}
    return {name: self_timed(tools.engine(), way, sink, rules, trace) for name, way in ways.items()}


@cache
def gate_batch() -> dict[str, float]:
    rules = wai.rules(work("gate.wai"), gate.source(gate.FORBIDDEN))
    trace = inputs.write_table(gate.commands(ROWS), work("trace.table"))
    record = "tally.action(verdict != 0, verdict)"
    peers = rtlola.compiled(tools.folder("gate"), {"gate": gate.SPEC}, record)("gate", trace)
    return race(ROWS, engines(rules, trace, "actions") | {PEER: peers[PEER]})


@cache
def timescales_batch(is_random: bool) -> dict[str, dict[str, float]]:
    cases = [Case(name, *SCALES[0], is_random) for name in properties.FORMULAS]
    specs = {case.name: properties.lola(case.name, case.a, case.b) for case in cases}
    peers = rtlola.compiled(tools.folder("columns"), specs, "tally.step(step, verdict)")
    ns = {}
    for case in cases:
        trace = inputs.write_table(case.trace(ROWS), work("trace.table"))
        peer = {PEER: peers(case.name, trace)[PEER]}
        ns[str(case)] = race(ROWS, engines(case.rules(), trace, "violations") | peer, rounds=2)
    return ns


def mean(rows: dict[str, dict[str, float]]) -> dict[str, float]:
    return {way: geometric_mean(row[way] for row in rows.values()) for way in WAYS}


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


def standing_frame() -> dict[str, float]:
    source = gate.source(RARELY_BROKEN).replace("fallback none", STANDING)
    return frame(source, RARELY_BROKEN, gate.commands(ROWS))


def headline() -> Iterator[Row]:
    for name, ns in ("Gate", gate_batch()), ("Timescales", mean(timescales_batch(False))):
        yield Row(f"{name}, a batch of columns", ns["columns"], PEER, ns[PEER], GOAL, "ns", True)
    ns = gate_frame()
    work = "20 rules over a frame, from Python"
    yield Row(work, ns["arrow"], "Polars, one thread", ns["Polars"], GOAL, is_in_readme=True)


def run(quick: bool) -> Iterator[str]:
    regular = timescales_batch(False)
    batches = {"Gate": gate_batch(), **regular, "**Timescales, regular**": mean(regular)}
    if not quick:
        batches["**Timescales, random**"] = mean(timescales_batch(True))
    yield table(
        ["From Rust, ns per row", "wai, columns", "wai, records", PEER, f"Goal {GOAL}×"],
        [
            [label, *(ns[way] for way in WAYS), at_least(ns[PEER] / ns["columns"], GOAL)]
            for label, ns in batches.items()
        ],
    )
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

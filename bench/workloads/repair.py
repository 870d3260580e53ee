"""`repair nearest` under twenty linear rules, on proposals of which nearly all break some."""

from collections.abc import Iterator

import polars as pl

from harness import inputs, tools, wai
from harness.markdown import at_most, table
from harness.race import race

EVENTS = 100_000
RULES = 20
GOAL_NS = 2000


def source(fields: list[str]) -> str:
    random = inputs.generator(len(fields))
    lines = [f"action cmd {{ {', '.join(f'{name}: f64' for name in fields)} }} repair nearest"]
    for index in range(RULES):
        terms = " + ".join(f"({random.uniform(-1, 1):.3f}) * cmd.{name}" for name in fields)
        lines.append(f"hard rule r{index}: {terms} <= 1")
    return "\n".join(lines) + "\n"


def run(quick: bool) -> Iterator[str]:
    folder, random = tools.folder("repair"), inputs.generator()
    rows: list[list[str | float]] = []
    for count in (6,) if quick else (2, 3, 6):
        fields = [f"x{index}" for index in range(count)]
        rules = wai.rules(folder / f"{count}.wai", source(fields))
        times = {"time": pl.int_range(EVENTS, eager=True) * inputs.SECOND}
        trace = pl.DataFrame(times | {name: random.uniform(-5, 5, EVENTS) for name in fields})
        engine = wai.engine(rules, inputs.write_table(trace, folder / f"{count}.table"), "actions")
        ns = race(EVENTS, {"wai": engine})["wai"]
        rows.append([f"{count} fields", ns, at_most(ns / GOAL_NS, 1)])
    yield table(["Judged, repaired and judged again", "ns per proposal", "Goal: within 2 µs"], rows)

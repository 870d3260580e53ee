"""Future operators, at a small bound and a large one."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from harness import inputs, tools, wai
from harness.markdown import table, times
from harness.race import race

STEPS = 4 * inputs.MILLION
BOUNDS = (10, inputs.MILLION)
FORMULAS = (
    "e.p -> eventually[:{b}] e.q",
    "e.p -> eventually[:{b} s] e.q",
    "e.p -> e.r until[:{b}] e.q",
    "e.p -> eventually e.q",
    "e.p -> eventually[:{b}] (e.q and next e.r)",
    "e.p -> always (e.p -> eventually[:{b} s] e.q)",
)


def cost(index: int, bound: int) -> float:
    """Every other step asks, and an answer comes just in time for the oldest that did."""
    step, folder = np.arange(STEPS), tools.folder("future")
    atoms = {"p": step % 2 == 0, "q": step % bound == bound - 1, "r": step >= 0}
    frame = pl.DataFrame({"time": step * inputs.SECOND} | atoms)
    trace = inputs.write_table(frame, folder / f"{bound}.table")
    formula = FORMULAS[index].format(b=bound)
    source = f"event e {{ p: bool, q: bool, r: bool }}\nhard property it: {formula}\n"
    rules = wai.rules(folder / f"{index}_{bound}.wai", source)
    return race(STEPS, {"wai": wai.engine(rules, trace, "violations")}, expected=(0, 0))["wai"]


def run(_quick: bool) -> Iterator[str]:
    rows: list[list[str | float]] = []
    for index, formula in enumerate(FORMULAS):
        small, large = (cost(index, bound) for bound in BOUNDS)
        rows.append([f"`{formula.format(b='b')}`", small, large, times(large / small)])
    yield table(["wai, ns per step", *(f"b = {bound:,}" for bound in BOUNDS), "Growth"], rows)

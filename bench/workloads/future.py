"""Future operators, at a small bound and a large one."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl

from harness import inputs, tools, wai
from harness.headline import Row
from harness.markdown import table, times
from harness.race import race, self_timed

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
# What a step with several future operators should take at most, in nanoseconds.
GOAL = 15

# The same requirement for wai and for mstlo, whose bounds are all in time.
SETTLES = "e.p -> eventually[:10 s] (e.q and always[:2 s] e.r)"
SETTLES_IN_STL = "p > 0.5 -> F[0, 10](q > 0.5 && G[0, 2](r > 0.5))"
PEER_STEPS = 100_000


def source(formula: str) -> str:
    return f"event e {{ p: bool, q: bool, r: bool }}\nhard property it: {formula}\n"


@cache
def cost(index: int, bound: int) -> float:
    """Every other step asks, and an answer comes just in time for the oldest that did."""
    step, folder = np.arange(STEPS), tools.folder("future")
    atoms = {"p": step % 2 == 0, "q": step % bound == bound - 1, "r": step >= 0}
    frame = pl.DataFrame({"time": step * inputs.SECOND} | atoms)
    trace = inputs.write_table(frame, folder / f"{bound}.table")
    formula = FORMULAS[index].format(b=bound)
    rules = wai.rules(folder / f"{index}_{bound}.wai", source(formula))
    return race(STEPS, {"wai": wai.engine(rules, trace, "violations")}, expected=(0, 0))["wai"]


@cache
def beside_mstlo() -> dict[str, float]:
    """Random atoms, and no request so late that the trace ends before it is decided."""
    step, folder, random = np.arange(PEER_STEPS), tools.folder("future"), inputs.generator()
    p, q, r = (random.random(PEER_STEPS) < chance for chance in (0.1, 0.5, 0.9))
    atoms = {"p": p & (step < PEER_STEPS - 20), "q": q, "r": r}
    frame = pl.DataFrame({"time": step * inputs.SECOND} | atoms)
    trace = inputs.write_table(frame, folder / "random.table")
    rules = wai.rules(folder / "settles.wai", source(SETTLES))
    peer = tools.build_native("with-mstlo", tools.BENCH / "peers/mstlo")
    contenders = {"wai": wai.engine(rules, trace, "obligations", "each")}
    contenders |= {
        way: self_timed(peer, way, SETTLES_IN_STL, trace) for way in ("eager", "delayed")
    }
    return race(PEER_STEPS, contenders, rounds=2)


def headline() -> Iterator[Row]:
    ns, work = beside_mstlo(), "Nested future operators, random input, one call a step"
    yield Row(work, ns["wai"], "mstlo", min(ns["eager"], ns["delayed"]), 2, is_in_readme=True)
    for index, work in (4, "`eventually` of `next`"), (5, "`always` of `eventually`"):
        yield Row(f"{work}, a batch", cost(index, BOUNDS[0]), "A fixed goal", GOAL, 1)


def run(_quick: bool) -> Iterator[str]:
    rows: list[list[str | float]] = []
    for index, formula in enumerate(FORMULAS):
        small, large = (cost(index, bound) for bound in BOUNDS)
        rows.append([f"`{formula.format(b='b')}`", small, large, times(large / small)])
    yield table(["wai, ns per step", *(f"b = {bound:,}" for bound in BOUNDS), "Growth"], rows)

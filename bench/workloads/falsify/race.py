"""Runs each search on each problem, in the environment that has the simulators. Prints JSON."""

import contextlib
import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cma
import numpy as np
import staliro
import wai
from staliro.optimizers import DualAnnealing

from workloads.falsify.problems import CONTACT, PROBLEMS, Problem


class Spent(Exception):
    """The budget is."""


class Bench:
    """Counts the simulations of one search, and notes at which each kind of failure first came."""

    def __init__(self, problem: Problem, budget: int) -> None:
        self.problem, self.budget, self.runs = problem, budget, 0
        self.found: dict[object, int] = {}

    def margin(self, scene: Sequence[float]) -> float:
        if self.runs == self.budget:
            raise Spent
        self.runs += 1
        nearest = self.problem.simulate(scene)
        if nearest.gap <= CONTACT:
            self.found.setdefault(nearest.kind, self.runs)
        return nearest.gap - CONTACT


def explore(bench: Bench, seed: int, frugal: bool) -> None:
    names = [f"x{at}" for at in range(len(bench.problem.ranges))]
    fields = ", ".join(
        f"{name}: f64 in {low}..{high}"
        for name, (low, high) in zip(names, bench.problem.ranges, strict=True)
    )
    rules = wai.compile(f"""
        event scene {{ {fields} }}
        action outcome {{ margin: f64 }}
        hard rule apart: outcome.margin > 0
    """)

    def simulate(batch: dict[str, Any]) -> list[float]:
        scenes = np.column_stack([batch[f"scene.{name}"] for name in names])
        return [bench.margin(scene) for scene in scenes.tolist()]

    rules.explore(simulate, budget=bench.budget, seed=seed, steps=1, batch=1, frugal=frugal)


def uniform(bench: Bench, seed: int) -> None:
    dice = np.random.default_rng(seed)
    while True:
        bench.margin([dice.uniform(*side) for side in bench.problem.ranges])


def cma_es(bench: Bench, seed: int, restarts: bool) -> None:
    """It starts again at random when it stalls, and with `restarts` after each failure too."""
    dice, (low, high) = np.random.default_rng(seed), np.array(bench.problem.ranges).T
    while True:
        options = {"seed": int(dice.integers(1, 2**31)), "verbose": -9, "bounds": [0, 1]}
        search = cma.CMAEvolutionStrategy(dice.random(len(low)), 0.3, options)
        while not search.stop():
            points = search.ask()
            margins = [bench.margin((low + it * (high - low)).tolist()) for it in points]
            if restarts and min(margins) <= 0:
                break
            search.tell(points, margins)


def psy_taliro(bench: Bench, seed: int, restarts: bool) -> None:
    """Its dual annealing, which with `restarts` ends at each failure and starts again."""
    dice = np.random.default_rng(seed)
    ranges = {f"x{at}": side for at, side in enumerate(bench.problem.ranges)}

    def cost(inputs: Any) -> float:  # noqa: ANN401
        return bench.margin([inputs.static[name] for name in ranges])

    while True:
        own_seed = int(dice.integers(1, 2**31))
        options = staliro.TestOptions(static_inputs=ranges, iterations=bench.budget, seed=own_seed)
        staliro.test(staliro.costfunc(cost), DualAnnealing(1e-12 if restarts else None), options)


SEARCHES: dict[str, list[Callable[[Bench, int], None]]] = {
    "wai, frugal": [partial(explore, frugal=True)],
    "wai": [partial(explore, frugal=False)],
    "Uniform": [uniform],
    "CMA-ES": [partial(cma_es, restarts=it) for it in (True, False)],
    "PSY-TaLiRo": [partial(psy_taliro, restarts=it) for it in (True, False)],
}


def found(search: Callable[[Bench, int], None], bench: Bench, seed: int) -> list[int]:
    with contextlib.suppress(Spent):
        search(bench, seed)
    return sorted(bench.found.values())


def main() -> None:
    budget, seeds = map(int, sys.argv[1:3])
    for title, problem in PROBLEMS.items():
        for name, forms in SEARCHES.items():
            runs = [
                [found(it, Bench(problem, budget), seed) for seed in range(seeds)] for it in forms
            ]
            print(json.dumps({"problem": title, "search": name, "forms": runs}), flush=True)


if __name__ == "__main__":
    main()

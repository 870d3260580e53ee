"""The likeliest paths to a failure. docs/stress.md says how they are found."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from wai._explore import Json, of_kind, require_within, spelled
from wai._native import Paths, Program
from wai._results import Judged, warn
from wai._world import World
from wai.errors import InputError

SEEDED = (
    "the environment also drew numbers that the search does not choose, so those stayed as the "
    "seed gave them"
)


@dataclass(frozen=True)
class Search:
    budget: int
    seed: int
    steps: int
    paths: int
    violations: bool
    dilemmas: bool
    checks: list[str]
    available: str | None
    floor: float

    def __post_init__(self) -> None:
        require_within(
            budget=(self.budget, 1, 10**12),
            seed=(self.seed, 0, 2**64 - 1),
            steps=(self.steps, 1, 1_000_000),
            paths=(self.paths, 1, 100),
            floor=(self.floor, -math.inf, 0),
        )


class Stress(Judged):
    """What `Rules.stress` found. Each dict is a line of `wai stress --format json`."""

    paths: list[Json]
    """The likeliest first."""
    goals: list[Json]
    summary: Json
    notes: list[str]
    """What was also given as warnings."""

    def __init__(self, program: Program, search: Search, world: World) -> None:
        self._search, self._world = search, world
        with _lent(world):
            if world.own_draws:
                world.count_own_draws(search.steps)
            if not world.laws and not world.first_laws:
                raise InputError(
                    "there is nothing to vary: the environment draws nothing from its `np_random`"
                    "\n  help: give `observation_noise`, `action_noise`, `start` or `draws`"
                )
            self._paths = Paths(program, search, world)
        lines = [json.loads(line) for line in self._paths.lines()]
        self.paths, self.goals = of_kind(lines, "path"), of_kind(lines, "goal")
        self.summary = {key: value for key, value in lines[-1].items() if key != "kind"}
        self.notes = self._paths.notes + [SEEDED] * world.has_seeded_draws
        warn(self.notes, depth=2)

    @property
    def ok(self) -> bool:
        """Whether `wai stress` would exit with 0: it found no path, and has no doubt."""
        return self._paths.ok

    def html(self) -> str:
        """One page that needs no other file."""
        return self._paths.html(str(self._world.env.unwrapped), self.notes, spelled(self._search))

    def replay(self, path: Json) -> Iterator[tuple[Any, Any]]:
        """Takes the environment along a path, and gives each observation and the choice on it."""
        world = self._world
        laws = world.first_laws | world.laws
        steps: list[Json] = [{} for _ in range(round(path["time"] / world.dt) + 1)]
        for name, points in path["draws"].items():
            (law,) = laws[name]
            kind = {"normal": float, "uniform": float, "bernoulli": bool}.get(law, int)
            for time, value in points:
                steps[round(time / world.dt)][name] = kind(value)
        with _lent(world):
            world.rewind()
            for draws in steps:
                observation, _, choice, _ = world.advance(draws)
                yield observation, choice

    def __repr__(self) -> str:
        return f"<wai.Stress: {len(self.paths)} paths in {self.summary['calls']} calls>"


@contextmanager
def _lent(world: World) -> Iterator[None]:
    """The environment gets its own generator back."""
    env = world.env.unwrapped
    own = env.np_random
    try:
        yield
    finally:
        env.np_random = own

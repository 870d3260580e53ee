"""Compiling rules, and all that can then be done with them."""

import json
import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from wai import _explore, _stress
from wai._batches import Batcher, Controller
from wai._events import Encode, Event, Observe, encoded, observer, proposed
from wai._explore import Exploration
from wai._job import Duration, Kept, TimeUnit, duration, job
from wai._native import Gate, Map, Program, Records
from wai._proofs import Answer, Comparison, Verification
from wai._results import Fleet, Run, warn
from wai._stress import Stress
from wai._tables import Fields, Table, sources
from wai._world import Laws, World
from wai.errors import InputError

if TYPE_CHECKING:
    from gymnasium import Env

Path: TypeAlias = str | os.PathLike[str]
Constants: TypeAlias = Mapping[str, str | float | bool]
Pairs: TypeAlias = tuple[tuple[str, str], ...]


class Rules:
    """Compiled rules, from `compile` or `load`. Threads may share them, and they can be pickled."""

    def __init__(self, program: Program, constants: Pairs) -> None:
        self._program = program
        self._constants = constants

    def __reduce__(self) -> tuple[object, tuple[Pairs, Pairs]]:
        return _restore, (tuple(self._program.files()), self._constants)

    def __repr__(self) -> str:
        return f"<wai.Rules from {self._program.files()[0][0]}>"

    @property
    def events(self) -> dict[str, Event]:
        return {event[0]: Event(*event) for event in self._program.events()}

    @property
    def checks(self) -> dict[str, dict[str, Any]]:
        """What `wai check --format json` says of each."""
        return {check["name"]: check for check in _lines(self._program.checks())}

    def gate(self) -> Gate:
        """A gate that has seen no event."""
        return self._program.gate()

    def run(
        self,
        table: Table,
        *,
        keep: Kept | Collection[Kept] = "findings",
        fail_on: str | Collection[str] = "default",
        warmup: Duration = 0,
        time_unit: TimeUnit | None = None,
    ) -> Run:
        """Runs a fresh gate over a table's columns, which must not be written to meanwhile."""
        options = job(fail_on, warmup, keep=keep, time_unit=time_unit)
        return Run(*self._program.run(sources(table), options))

    def replay(
        self,
        recording: Path | Iterable[Path],
        *,
        keep: Kept | Collection[Kept] = "findings",
        fail_on: str | Collection[str] = "default",
        warmup: Duration = 0,
        remap: Mapping[str, str] | None = None,
        namespace: str | None = None,
        time_unit: TimeUnit | None = None,
    ) -> Run:
        """Runs a fresh gate over a recording. A list of files is read as one recording."""
        paths = [os.fspath(path) for path in listed(recording)]
        if not paths:
            raise InputError("the list of files is empty")
        merged = [] if isinstance(recording, str | os.PathLike) else paths
        options = job(fail_on, warmup, remap, namespace, keep, time_unit, merged)
        return Run(*self._program.replay(paths[0], options))

    def replay_all(
        self,
        recordings: Path | Iterable[Path],
        *,
        fail_on: str | Collection[str] = "default",
        warmup: Duration = 0,
        remap: Mapping[str, str] | None = None,
        namespace: str | None = None,
        time_unit: TimeUnit | None = None,
        jobs: int | None = None,
    ) -> Fleet:
        """Replays recordings, and folders of them, on `jobs` threads or else on all cores."""
        options = job(fail_on, warmup, remap, namespace, time_unit=time_unit)
        paths, notes = find(listed(recordings))
        return Fleet(self._program, self._program.replay_all(paths, options, jobs), notes)

    def verify(
        self, *, timeout: Duration = 60, warnings: bool = True, memory: int | None = None
    ) -> Verification:
        """Proves the rules consistent and their claims true, or says why not.

        What needs more than `memory` bytes is undecided.
        """
        text, ok = self._program.verify(duration(timeout), warnings, memory)
        return Verification([Answer.from_json(line) for line in _lines(text)], ok)

    def explore(
        self,
        controller: Controller,
        *,
        recordings: Path | Iterable[Path] = (),
        vary: str | Collection[str] = (),
        domains: Mapping[str, tuple[float, float]] | None = None,
        since: Exploration | Path | None = None,
        budget: int | None = None,
        frugal: bool = False,
        batch: int = 256,
        seed: int = 0,
        epsilon: float = 0.02,
        steps: int = 8,
        period: Duration = 0.1,
        checks: str | Collection[str] = (),
        target: Mapping[str, float] | None = None,
        tolerance: float = 0.001,
        remap: Mapping[str, str] | None = None,
        namespace: str | None = None,
        time_unit: TimeUnit | None = None,
    ) -> Exploration:
        """Maps where a controller breaks the rules, as `wai explore` does.

        The controller takes a dict of columns with at most `batch` rows, and returns the columns
        of its actions. One that has memory needs `batch=1`, which gives it the steps in order.
        """
        search = _explore.Search(
            recordings=[os.fspath(path) for path in listed(recordings)],
            vary=_names(vary),
            remaps=list((remap or {}).items()),
            namespace=namespace,
            time_unit=time_unit,
            domains=list((domains or {}).items()),
            budget=budget,
            frugal=frugal,
            batch=batch,
            seed=seed,
            epsilon=epsilon,
            steps=steps,
            period=duration(period),
            checks=_names(checks),
            target=list((target or {}).items()),
            tolerance=tolerance,
            constants=list(self._constants),
            saved=_explore.saved_text(since),
        )
        found = Map(self._program, search, Batcher(self._program, controller, batch))
        return Exploration(
            found, search, getattr(controller, "__name__", type(controller).__name__)
        )

    def stress(
        self,
        env: "Env[Any, Any]",
        policy: Callable[[Any], Any],
        *,
        dt: float,
        action: str | None = None,
        observe: Observe | None = None,
        encode: Encode | None = None,
        observation_noise: ArrayLike = 0.0,
        action_noise: ArrayLike = 0.0,
        start: Laws | None = None,
        draws: Laws | None = None,
        disturb: Callable[["Env[Any, Any]", dict[str, Any]], object] | None = None,
        own_draws: bool = True,
        budget: int = 100_000,
        seed: int = 0,
        steps: int = 100,
        paths: int = 3,
        floor: float = -math.inf,
        checks: str | Collection[str] = (),
        find: Literal["violation", "dilemma", "both"] = "violation",
        available: Sequence[Mapping[str, Mapping[str, Any]]] | None = None,
    ) -> Stress:
        """Searches for the likeliest episodes in which a policy breaks the rules.

        The search chooses the numbers that the environment takes from its `np_random`, the noise,
        the `start` that goes to `reset` as its options, and the `draws` that go to `disturb`.
        `dt`, `action`, `observe` and `encode` are those of `wai.gym.Shield`.
        """
        if find not in ("violation", "dilemma", "both"):
            raise InputError(f"find is `{find}`, not one of violation, dilemma, both")
        search = _stress.Search(
            budget=budget,
            seed=seed,
            steps=steps,
            paths=paths,
            violations=find != "dilemma",
            dilemmas=find != "violation",
            checks=_names(checks),
            available=None if available is None else json.dumps(available),
            floor=floor,
        )
        events = self.events.values()
        has_action = action is not None or any(it.is_action for it in events)
        own = proposed(events, action) if has_action else None
        sense = observer(events, own, observe)

        def report(
            seen: object, info: dict[str, Any], choice: object
        ) -> dict[str, dict[str, Fields]]:
            actions = {own.name: encoded(own, encode, choice)} if own and choice is not None else {}
            return {"events": dict(sense(seen, info)), "actions": actions}

        world = World(
            env=env,
            policy=policy,
            dt=dt,
            seed=seed,
            observation_noise=observation_noise,
            action_noise=action_noise,
            start=start or {},
            draws=draws or {},
            disturb=disturb,
            own_draws=own_draws,
            report=report,
            to_json=Records(self._program).json,
        )
        return Stress(self._program, search, world)


def compile(source: str, constants: Constants | None = None) -> Rules:
    """Compiles rules that use nothing but the standard library."""
    pairs = _spelled(constants)
    return _warned(Program.compile([("rules.wai", source)], pairs), pairs)


def load(path: Path, constants: Constants | None = None) -> Rules:
    """Compiles a file and those that it uses."""
    pairs = _spelled(constants)
    return _warned(Program.load(path, pairs), pairs)


def diff(old: Rules, new: Rules, *, timeout: Duration = 60) -> Comparison:
    """Whether the new rules allow more than the old ones, less or the same."""
    line = json.loads(old._program.diff(new._program, duration(timeout)))
    return Comparison(line["relation"], line["witnesses"], line["checks"], line["doubts"])


def listed(paths: Path | Iterable[Path]) -> list[Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def find(paths: list[Path]) -> tuple[list[Path], list[str]]:
    """The recordings that the paths stand for, and notes on the search."""
    found = [Program.find(path) for path in paths]
    return [path for it in found for path in it[0]], [note for it in found for note in it[1]]


def _names(names: str | Collection[str]) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names)


def _spelled(constants: Constants | None) -> Pairs:
    """A string is an expression, such as `50 cm`."""

    def spell(value: object) -> str:
        return str(value) if isinstance(value, str) else str(value).lower()

    return tuple((name, spell(value)) for name, value in (constants or {}).items())


def _warned(program: Program, constants: Pairs) -> Rules:
    warn(program.warnings(), depth=2)
    return Rules(program, constants)


# A worker gets the same rules with each recording, and compiles them once.
@lru_cache(maxsize=8)
def _restore(files: Pairs, constants: Pairs) -> Rules:
    return Rules(Program.compile(files, constants), constants)


def _lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.split("\n") if line]

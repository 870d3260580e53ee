"""The map of a controller. docs/explore.md says what it claims."""

import json
import math
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from wai._job import TimeUnit
from wai._native import Map
from wai._results import Judged, warn
from wai.errors import InputError

Json = dict[str, Any]


def require_within(**limits: tuple[float | None, float, float]) -> None:
    """Each option comes with its value, its least and its greatest."""
    for name, (value, least, most) in limits.items():
        if value is not None and not least <= value <= most:
            raise InputError(f"{name} is {value}, and must lie from {least} to {most}")


def spelled(search: Any, hidden: str = "") -> list[str]:  # noqa: ANN401
    """The options of a search, for its page."""
    values = {it.name: getattr(search, it.name) for it in fields(search) if it.name != hidden}
    return [f"{name}={value!r}" for name, value in values.items() if value not in (None, [])]


def of_kind(lines: list[Json], kind: str) -> list[Json]:
    return [line for line in lines if line["kind"] == kind]


@dataclass(frozen=True)
class Search:
    recordings: list[str]
    vary: list[str]
    remaps: list[tuple[str, str]]
    namespace: str | None
    time_unit: TimeUnit | None
    domains: list[tuple[str, tuple[float, float]]]
    budget: int | None
    frugal: bool
    batch: int
    seed: int
    epsilon: float
    steps: int
    period: str
    checks: list[str]
    target: list[tuple[str, float]]
    tolerance: float
    constants: list[tuple[str, str]]
    saved: str | None

    def __post_init__(self) -> None:
        require_within(
            budget=(self.budget, 1, 10_000_000),
            batch=(self.batch, 1, 1_000_000),
            seed=(self.seed, 0, 2**64 - 1),
            epsilon=(self.epsilon, 1e-6, 0.5),
            steps=(self.steps, 1, 1000),
            tolerance=(self.tolerance, 0, math.inf),
        )
        for name, numbers in [*self.domains, *((name, [it]) for name, it in self.target)]:
            if not all(map(math.isfinite, numbers)):
                raise InputError(f"`{name}` must be given finite numbers")
        if self.vary and not self.recordings:
            raise InputError("`vary` needs `recordings` to vary")


class Exploration(Judged):
    """What `Rules.explore` found. Each dict is a line of `wai explore --format json`."""

    regions: list[Json]
    """Boxes of inputs that tile the domain, and then boxes of actions."""
    counterexamples: list[Json]
    inefficiencies: list[Json]
    targets: list[Json]
    changes: list[Json]
    """Since the map that it started from."""
    never_checked: list[str]
    summary: Json
    notes: list[str]
    """What was also given as warnings."""

    def __init__(self, found: Map, search: Search, title: str) -> None:
        self._map, self._search, self._title = found, search, title
        lines = [json.loads(line) for line in found.lines()]
        self.regions = of_kind(lines, "region")
        self.counterexamples = of_kind(lines, "counterexample")
        self.inefficiencies = of_kind(lines, "inefficiency")
        self.targets = of_kind(lines, "target")
        self.changes = of_kind(lines, "change")
        self.never_checked = [line["check"] for line in of_kind(lines, "never_checked")]
        self.summary = {key: value for key, value in lines[-1].items() if key != "kind"}
        self.notes = found.notes
        warn(self.notes, depth=2)

    @property
    def ok(self) -> bool:
        """Whether `wai explore` would exit with 0."""
        return self._map.ok

    def html(self) -> str:
        """One page that needs no other file."""
        return self._map.html(self._title, spelled(self._search, hidden="saved"))

    def export(self) -> str:
        """The rule file, with hard rules that block every action in the unpermissible regions."""
        return self._map.rules()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the map, for `since` or for the command's `--map`."""
        text = self._map.save()
        Path(path).write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        count, calls = len(self.counterexamples), self.summary["calls"]
        return f"<wai.Exploration: {count} counterexamples in {calls} calls>"


def saved_text(since: Exploration | str | os.PathLike[str] | None) -> str | None:
    if isinstance(since, Exploration):
        return since._map.save()
    try:
        return None if since is None else Path(since).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot start from {since}: {error}") from error

"""Compiling rules, and all that can then be done with them."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from wai._job import Duration, Kept, TimeUnit, duration, job
from wai._native import Gate, Program
from wai._proofs import Answer, Comparison, Verification
from wai._results import Fleet, Run, warn
from wai._tables import Table, sources
from wai.errors import InputError

Path: TypeAlias = str | os.PathLike[str]
Constants: TypeAlias = Mapping[str, str | float | bool]
Pairs: TypeAlias = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Event:
    """A declared event or action."""

    name: str
    is_action: bool
    is_emitted: bool
    """Whether rules emit it, or it holds the rows of a query."""
    fields: list[str]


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

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NoReturn, Self, SupportsFloat, SupportsIndex, TypeAlias, final

from wai._job import Job
from wai._tables import Fields, Part
from wai._times import Time

__all__ = ["Columns", "Program", "Recording", "Decision", "Gate", "Notice", "Step", "VERSION"]

_Path: TypeAlias = str | PathLike[str]
_Time: TypeAlias = SupportsFloat | Time | str
_Pairs: TypeAlias = Sequence[tuple[str, str]]
_Named: TypeAlias = list[tuple[str, Columns]]
_Replayed: TypeAlias = tuple[Recording, tuple[Columns | None, _Named | None, _Named | None]]

VERSION: str

@final
class Gate:
    """The state of one stream of events. Make one with `Rules.gate`."""

    def step(
        self, event: str, time: _Time, fields: Fields | None = None, /, **named: object
    ) -> Step:
        """Feeds an event or proposes an action, at a time in seconds, a stamp or a duration."""
    def step_ns(
        self, event: str, time: SupportsIndex, fields: Fields | None = None, /, **named: object
    ) -> Step:
        """The same, at a time in nanoseconds."""
    def advance(self, time: _Time) -> Step:
        """Lets time pass with no event, and fires the deadlines up to and including it."""
    def advance_ns(self, time: SupportsIndex) -> Step: ...
    def finish(self) -> Step:
        """Ends the stream, and reports what is pending or was never checked."""
    @property
    def next_deadline(self) -> float | None:
        """No deadline lies before this time. Call `advance` then, unless an event comes first."""
    @property
    def next_deadline_ns(self) -> int | None: ...
    @property
    def events(self) -> int: ...

@final
class Step:
    """All that happened in one call of the gate."""

    @property
    def decision(self) -> Decision | None:
        """The decision on the action that was proposed, or `None` if none was."""
    @property
    def decisions(self) -> list[Decision]:
        """That, revocations and emitted actions, in order. Send the motors what each released."""
    @property
    def notices(self) -> list[Notice]: ...
    @property
    def verdicts(self) -> tuple[Decision | Notice, ...]: ...
    def __bool__(self) -> NoReturn: ...

@final
class Decision:
    """What the gate made of a proposal or of a standing action."""

    @property
    def kind(self) -> Literal["action", "revoke"]: ...
    @property
    def action(self) -> str: ...
    @property
    def time(self) -> float: ...
    @property
    def time_ns(self) -> int: ...
    @property
    def step(self) -> int | None: ...
    @property
    def class_(self) -> Literal["efficient", "inefficient", "unpermissible"] | None: ...
    @property
    def outcome(self) -> Literal["passed", "modified", "blocked", "revoked"]: ...
    @property
    def released(self) -> dict[str, Any] | None:
        """What goes to the motors. `None` if nothing may."""
    @property
    def released_values(self) -> list[Any] | None:
        """The same as a flat list in declared order, with an enum's variant as its index."""
    def releases(self, fields: Fields) -> bool:
        """Whether these fields, read as `Gate.step` reads them, are exactly what goes out."""
    @property
    def violated(self) -> list[str]: ...
    @property
    def unknown(self) -> list[str]: ...
    @property
    def failed_after_rewriting(self) -> list[str]: ...
    @property
    def invalid(self) -> list[str]: ...
    @property
    def violation(self) -> float: ...
    @property
    def cost(self) -> float:
        """Ψ: the sum of weight times amount over the soft checks of a proposal."""
    @property
    def halted(self) -> bool: ...
    @property
    def emitted(self) -> bool: ...
    @property
    def cause(self) -> Literal["context", "silence"] | None: ...
    def __bool__(self) -> NoReturn: ...

@final
class Notice:
    """A verdict that sends nothing to the motors."""

    @property
    def kind(
        self,
    ) -> Literal[
        "violation",
        "unknown",
        "pending",
        "never_checked",
        "emit",
        "row",
        "halt",
        "resume",
        "var_unknown",
        "capacity",
    ]: ...
    @property
    def name(self) -> str: ...
    @property
    def time(self) -> float: ...
    @property
    def time_ns(self) -> int: ...
    @property
    def step(self) -> int | None: ...
    @property
    def key(self) -> dict[str, Any] | None: ...
    @property
    def values(self) -> dict[str, Any] | None: ...
    @property
    def certain(self) -> bool: ...
    @property
    def opened(self) -> float | None: ...

@final
class Columns:
    @property
    def names(self) -> list[str]: ...
    def __len__(self) -> int: ...
    def export(self) -> tuple[object, object]: ...

@final
class Recording:
    def __new__(cls, state: tuple[object, ...]) -> Self: ...
    @property
    def line(self) -> str: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def flaw(self) -> str | None: ...

@final
class Program:
    @staticmethod
    def compile(files: _Pairs, constants: _Pairs) -> Program: ...
    @staticmethod
    def load(path: _Path, constants: _Pairs) -> Program: ...
    @staticmethod
    def find(path: _Path) -> tuple[list[Path], list[str]]: ...
    def files(self) -> list[tuple[str, str]]: ...
    def warnings(self) -> list[str]: ...
    def events(self) -> list[tuple[str, bool, bool, list[str]]]: ...
    def checks(self) -> str: ...
    def gate(self) -> Gate: ...
    def run(self, sources: list[Part], job: Job) -> _Replayed: ...
    def replay(self, path: _Path, job: Job) -> _Replayed: ...
    def replay_all(self, paths: list[_Path], job: Job, jobs: int | None) -> list[Recording]: ...
    def lost(self, path: _Path, cause: str) -> Recording: ...
    def total(self, recordings: list[Recording]) -> tuple[str, Columns]: ...
    def verify(self, timeout: str, warnings: bool, memory: int | None) -> tuple[str, bool]: ...
    def diff(self, new: Program, timeout: str) -> str: ...

"""What proofs come to. docs/verify.md says what each question means."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from wai._results import Judged

Trace = list[dict[str, Any]]
"""The records of a JSON Lines trace."""


@dataclass(frozen=True)
class Answer:
    question: str
    status: Literal["proved", "refuted", "undecided"]
    checks: list[str]
    name: str | None = None
    """Of a claim."""
    warning: bool = False
    message: str = ""
    situation: dict[str, Any] = field(default_factory=dict)
    witness: Trace = field(default_factory=list)
    loop: int | None = None
    """The index of the witness's record after which the rest repeats for ever."""
    states: int | None = None
    """How many a search of a finite model saw, up to its `symmetries`."""
    symmetries: list[str] = field(default_factory=list)
    file: str | None = None
    line: int | None = None

    @classmethod
    def from_json(cls, line: dict[str, Any]) -> Self:
        return cls(**{it.name: line[it.name] for it in fields(cls) if it.name in line})


@dataclass(frozen=True)
class Verification(Judged):
    answers: list[Answer]
    ok: bool = field(repr=False)
    """Whether all was proved. Warnings do not count, and what is undecided does."""


@dataclass(frozen=True)
class Comparison(Judged):
    relation: Literal["equivalent", "stricter", "no_looser", "looser", "incomparable", "undecided"]
    witnesses: dict[str, Trace]
    """Under `only_old`, `only_new` and `replaced`, where there is such a difference."""
    checks: dict[str, list[str]]
    doubts: list[str]

    @property
    def ok(self) -> bool:
        """Whether the new rules are shown to allow nothing that the old ones did not."""
        return self.relation in ("equivalent", "stricter", "no_looser")

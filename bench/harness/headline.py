"""The rows of the table that opens docs/performance.md, and of the README's shorter one."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.markdown import figure, judged, table, times


@dataclass(frozen=True)
class Row:
    """wai and a peer on the same work, called in the same way, timed in one race."""

    work: str
    wai: float
    peer: str
    theirs: float
    # The least that the peer's time over wai's should be. "Within 2×" is 0.5.
    goal: float | None = None
    unit: str = "ns"
    is_in_readme: bool = False

    def cells(self) -> list[str]:
        speed = self.theirs / self.wai
        ours, theirs = (f"{figure(cost)} {self.unit}" for cost in (self.wai, self.theirs))
        if self.goal is None:
            return [self.work, ours, self.peer, theirs, times(speed), ""]
        verdict = judged(f"{self.goal:g}×", speed >= self.goal)
        return [self.work, ours, self.peer, theirs, times(speed), verdict]


HEADER = ["Work", "wai", "Peer", "Its time", "wai's speed", "Goal"]


def whole(rows: Iterable[Row]) -> str:
    return table(HEADER, [row.cells() for row in rows], text_columns=(0, 2))


def short(rows: Iterable[Row]) -> str:
    chosen = [row.cells()[:-1] for row in rows if row.is_in_readme]
    return table(HEADER[:-1], chosen, text_columns=(0, 2))

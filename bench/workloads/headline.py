"""One table of wai beside its fastest peers. Each workload's `headline` gives its rows."""

from collections.abc import Callable, Iterator
from functools import cache

from harness import headline
from harness.headline import Row
from workloads import batches, calls, future, python, reading, sliced, window

SOURCES: list[Callable[[], Iterator[Row]]] = [
    calls.headline,
    python.headline,
    batches.headline,
    reading.headline,
    future.headline,
    window.headline,
    sliced.headline,
]


@cache
def rows() -> list[Row]:
    return [row for source in SOURCES for row in source()]


def run(_quick: bool) -> Iterator[str]:
    yield headline.whole(rows())


def for_readme() -> str:
    return headline.short(rows())

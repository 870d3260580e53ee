"""One table of wai beside its fastest peers. Each workload's `headline` gives its rows."""

from collections.abc import Callable, Iterator

from harness.headline import Row

SOURCES: list[Callable[[], Iterator[Row]]] = []


def rows() -> Iterator[Row]:
    for source in SOURCES:
        yield from source()

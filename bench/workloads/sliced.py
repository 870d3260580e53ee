"""A protocol with one instance a key: each `close` must follow its own `open`."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import polars as pl

from harness import inputs, tools, wai
from harness.headline import Row
from harness.markdown import speedups, table
from harness.race import race, self_timed

# Enough for each of a million keys to come several times.
EVENTS = 4 * inputs.MILLION
FAULT_RATE = 0.001
REELAY_EVENTS = 50_000
CLOSE = 1

SOURCE = """\
event open { id: int }
event close { id: int }
hard property closed for each id capacity 1000000: follows ere (open close)*
"""


def protocol(events: int, keys: int) -> pl.DataFrame:
    """A few opens are turned into closes, each of which gives two violations."""
    faults = pl.Series(inputs.generator(1).random(events) < FAULT_RATE)
    event = pl.when(faults).then(CLOSE).otherwise("event")
    return inputs.alternating(events, keys).with_columns(event=event)


def rules() -> Path:
    return wai.rules(tools.folder("sliced") / "sliced.wai", SOURCE)


@cache
def costs(keys: int) -> dict[str, float]:
    trace = inputs.write_table(protocol(EVENTS, keys), tools.folder("sliced") / f"{keys}.table")
    contenders = {
        "wai": wai.engine(rules(), trace, "violations"),
        "each": wai.engine(rules(), trace, "violations", "each"),
        "hand": self_timed(tools.handwritten(), "sliced", trace),
    }
    return race(EVENTS, contenders, rounds=2)


def headline() -> Iterator[Row]:
    ns = costs(1000)
    yield Row(
        "A protocol in 1,000 slices, a batch", ns["wai"], "Hand-written Rust", ns["hand"], 0.5
    )


def run(quick: bool) -> Iterator[str]:
    folder = tools.folder("sliced")
    rows: list[tuple[str | float, ...]] = [
        (f"{keys:,} keys", *costs(keys).values()) for keys in (1000, inputs.MILLION)
    ]
    yield table(["Engine, ns per event", "wai", "wai, one call an event", "Hand-written"], rows)

    if not quick:
        short = protocol(REELAY_EVENTS, 1000)
        trace = inputs.write_table(short, folder / "short.table")
        short.write_parquet(parquet := folder / "short.parquet")
        contenders = {
            "wai": wai.engine(rules(), trace, "violations"),
            "Reelay for Python": self_timed(*tools.python("reelay_sliced"), parquet),
        }
        yield speedups(f"1,000 keys, {REELAY_EVENTS:,} events", race(REELAY_EVENTS, contenders), {})

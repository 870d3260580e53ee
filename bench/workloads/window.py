"""Queries: a keyed time window, a join and a pattern. Each gives rows with a value `v`."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import polars as pl

from harness import inputs, tools, wai
from harness.headline import Row
from harness.markdown import at_most, speedups, table
from harness.race import Contender, race, self_timed

EVENTS = inputs.MILLION
KEYS = 1000
# The most that a cost may grow by and still be called flat.
FLAT = 1.25

# With a plain field selected, there is a row at each arrival and none at an expiry.
WINDOW = """\
event odom {{ id: int, speed: f64 }}
query result capacity 2000000:
  select id, speed, {aggregate}(speed) as v from odom#time({milliseconds} ms) group by id
"""

PAIRS = """\
event ping { id: int, x: f64 }
event pong { id: int, x: f64 }
query result capacity 2000000: select a.x * b.x as v from
"""
JOIN = PAIRS + "  ping#unique(id) as a, pong#unique(id) as b where a.id = b.id\n"
PATTERN = PAIRS + "  pattern [every a=ping -> b=pong(id = a.id)]\n"


def work(name: str) -> Path:
    return tools.folder("window") / name


def with_values(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    return frame.with_columns(pl.Series(name, inputs.generator(1).uniform(0, 3, frame.height)))


def window_rules(aggregate: str, milliseconds: int) -> Path:
    source = WINDOW.format(aggregate=aggregate, milliseconds=milliseconds)
    return wai.rules(work(f"{aggregate}_{milliseconds}.wai"), source)


def window(trace: Path, aggregate: str, milliseconds: int) -> dict[str, Contender]:
    nanoseconds = milliseconds * inputs.MILLION
    return {
        "wai": wai.engine(window_rules(aggregate, milliseconds), trace, "rows"),
        "hand-written Rust": self_timed(
            tools.handwritten(), "window", trace, aggregate, nanoseconds
        ),
    }


@cache
def average(quick: bool) -> dict[str, float]:
    readings = with_values(inputs.keyed(EVENTS, KEYS), "speed")
    trace = inputs.write_table(readings, work("readings.table"))
    contenders = window(trace, "avg", 1000)
    each = wai.engine(window_rules("avg", 1000), trace, "rows", "each")
    contenders["wai, one call an event"] = each
    if not quick:
        readings.write_parquet(parquet := work("readings.parquet"))
        contenders["Polars"] = self_timed(*tools.python("polars_window"), parquet, inputs.SECOND)
    return race(EVENTS, contenders)


def growth() -> str:
    # Four times the longer window, so that it is full most of the time.
    events = 4 * inputs.MILLION
    trace = inputs.write_table(with_values(inputs.keyed(events, KEYS), "speed"), work("long.table"))
    rows: list[list[str | float]] = []
    for aggregate in "avg", "min", "max":
        short, long = (race(events, window(trace, aggregate, ms), rounds=1) for ms in (100, 10_000))
        ratio = at_most(long["wai"] / short["wai"], FLAT)
        rows.append([aggregate, *short.values(), *long.values(), ratio])
    spans = [f"{who}, {span}" for span in ("0.1 s", "10 s") for who in ("wai", "Hand-written")]
    return table(["Window, ns per event", *spans, f"Goal: wai within {FLAT}×"], rows)


@cache
def pairs(name: str, live: int) -> dict[str, float]:
    # A join keeps an entry a key on each side. Half of a pattern's keys are waiting.
    source, keys = (JOIN, live // 2) if name == "join" else (PATTERN, 2 * live)
    rules = wai.rules(work(f"{name}.wai"), source)
    frame = with_values(inputs.alternating(EVENTS, keys), "x")
    trace = inputs.write_table(frame, work(f"{name}_{live}.table"))
    hand = self_timed(tools.handwritten(), name, trace)
    return race(EVENTS, {"wai": wai.engine(rules, trace, "rows"), "hand": hand})


def headline() -> Iterator[Row]:
    ns, work = average(False), "A keyed 1 s average, a batch"
    yield Row(work, ns["wai"], "Polars, one thread", ns["Polars"], 2, is_in_readme=True)
    for name in "join", "pattern":
        ns, work = pairs(name, 1000), f"A {name} with 1,000 live entries, a batch"
        yield Row(work, ns["wai"], "Hand-written Rust", ns["hand"], 0.5)


def run(quick: bool) -> Iterator[str]:
    yield speedups("Keyed 1 s average", average(quick), {})
    yield growth()
    rows: list[tuple[str | float, ...]] = [
        (f"{name}, {live:,} live", *pairs(name, live).values())
        for name in ("join", "pattern")
        for live in (1000, 100_000)
    ]
    yield table(["Engine, ns per event", "wai", "Hand-written"], rows)

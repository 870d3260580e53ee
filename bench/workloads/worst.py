"""The slowest calls, from a gate's first event on."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from harness import inputs, tools, wai
from harness.markdown import table
from harness.race import UNDER, execute
from workloads import future, gate, sliced, timescales, window
from workloads.timescales import properties

EVENTS = inputs.MILLION
BURST = 1000

DEADLINES = f"""\
event ask {{ id: int }}
event answer {{ id: int }}
hard property answered for each id capacity {BURST}: ask -> eventually[:1 s] answer
"""


def bursts() -> pl.DataFrame:
    """Every two seconds all keys ask at one instant, and none is answered."""
    index = np.arange(EVENTS // 10)
    return pl.DataFrame({"time": index // BURST * 2 * inputs.SECOND, "id": index % BURST})


def cases() -> Iterator[tuple[str, str, pl.DataFrame, wai.Sink]]:
    yield "Gate", gate.source(gate.FORBIDDEN), gate.commands(EVENTS), "actions"
    longest = timescales.Case("RespondBQR", *timescales.SCALES[0], is_random=True)
    source = properties.source((longest.name, longest.a, longest.b))
    yield f"Timescales, {longest}", source, longest.trace(), "violations"
    yield "Nested future operators", future.source(future.SETTLES), longest.trace(), "violations"
    source = window.WINDOW.format(aggregate="avg", milliseconds=1000)
    readings = window.with_values(inputs.keyed(EVENTS, window.KEYS), "speed")
    yield "A window of 100,000 entries, which swaps", source, readings, "rows"
    keys = sliced.protocol(EVENTS, EVENTS)
    yield "Slices that grow to 400,000", sliced.SOURCE, keys, "violations"
    yield f"{BURST:,} deadlines at one instant", DEADLINES, bursts(), "violations"


def run(_quick: bool) -> Iterator[str]:
    folder, rows = tools.folder("worst"), []
    for name, source, trace, sink in cases():
        rules = wai.rules(folder / "rules.wai", source)
        path = inputs.write_table(trace, folder / "rows")
        figures = execute(*UNDER, tools.engine(), "worst", sink, rules, path)[1].split()
        rows.append((name, *(f"{int(ns):,}" for ns in figures)))
    yield table(["One call from Rust, ns", "Median", "99.99th percentile", "Maximum"], rows)

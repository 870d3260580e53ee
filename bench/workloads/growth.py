"""Compiling as rules that belong together grow in number, and judging as a fleet does."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from harness import inputs, tools, wai
from harness.markdown import at_most, table
from harness.race import race

COUNTS = (100, 1000)
# Ten times the rules may take this many times as long and be called linear.
LINEAR = 15
FLAT = 1.5

STOP = """\
action cmd { v: f64 } stale 1 s fallback zero
var stopped = false
hard rule still: if stopped then cmd.v == 0
"""
# Each is repeated, with its number for `$`.
CROWDS = {
    "Watchdogs on one `var`": "event e$ rule r$: if age(e$) > 1 s then set stopped = true",
    "The same, on a field that goes stale": (
        "event e$ { v: f64 } stale 1 s rule r$: if e$.v > 5 then set stopped = true"
    ),
    "Halts, with as many actions": (
        "action a$ { v: f64 } stale 1 s fallback zero rule r$: if a$.v > 5 then halt"
    ),
}

FLEET = """\
event wall { id: int, v: f64 } stale 1 s
action go { id: int, v: f64 } stale 1 s fallback { v: 0 }
hard rule keep for each id: go.v <= wall.v
"""
FLEET_EVENTS = 400_000
KEYS = (40, 4000)


def compiling() -> str:
    folder = tools.folder("growth")
    trace = inputs.write_table(pl.DataFrame({"time": [0], "v": [0.0]}), folder / "one.table")
    rows: list[list[str | float]] = []
    for name, line in CROWDS.items():
        costs = []
        for count in COUNTS:
            lines = (line.replace("$", str(number)) for number in range(count))
            rules = wai.rules(folder / "crowd.wai", STOP + "\n".join(lines))
            contenders = {"wai": wai.engine(rules, trace, "actions", "start")}
            costs.append(race(1, contenders, rounds=1)["wai"] / 1e6)
        rows.append([name, *costs, at_most(costs[1] / costs[0], LINEAR)])
    counts = [f"{count:,} rules" for count in COUNTS]
    return table(["Source to first verdict, ms", *counts, f"Goal: within {LINEAR}×"], rows)


def fleet() -> str:
    """Each robot sends a reading and then a command, ten times a second."""
    folder, index = tools.folder("growth"), np.arange(FLEET_EVENTS)
    rules = wai.rules(folder / "fleet.wai", FLEET)
    values = inputs.generator().random(FLEET_EVENTS) + 0.8 * (index % 2 == 0)
    blocked = int(np.sum(values[1::2] > values[::2]))
    costs = []
    for keys in KEYS:
        time = index * (inputs.SECOND // (20 * keys))
        frame = pl.DataFrame(
            {"time": time, "event": index % 2, "id": index // 2 % keys, "v": values}
        )
        trace = inputs.write_table(frame, folder / "fleet.table")
        contenders = {"wai": wai.engine(rules, trace, "actions")}
        costs.append(race(FLEET_EVENTS, contenders, expected=(blocked, blocked))["wai"])
    header = ["Engine, ns per event", *(f"{keys:,} keys" for keys in KEYS), f"Goal: within {FLAT}×"]
    return table(
        header, [["A standing action for each key", *costs, at_most(costs[1] / costs[0], FLAT)]]
    )


def run(_quick: bool) -> Iterator[str]:
    yield compiling()
    yield fleet()

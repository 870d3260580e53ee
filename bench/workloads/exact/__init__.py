"""Exact probabilities, from source to answer, beside Storm."""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import tools
from harness.markdown import at_least, table
from harness.race import Argument, Failure, execute
from workloads.exact import twins

HERE = Path(__file__).parent
FORAGERS = tools.ROOT / "examples/swarm/foragers.wai"
GOAL = 2
# Storm's engines and solvers, as `peers/storm_check.py` names them.
FORMS = ("sparse", "sound", "hybrid")
# A form of Storm's that is further than this from wai's bounds, as a share, is out of the race.
LEEWAY = 1e-5


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    options: list[str]
    prism: str
    properties: str


CASES = [
    Case(
        "6 foragers, each by itself: all rest within 200 steps",
        HERE / "each_robot.wai",
        ["--set=N=6", "--steps=200", "--ever=all_rest"],
        twins.each_robot(6),
        'P=? [F<=200 "goal"]',
    ),
    Case(
        "6 foragers, counted: the same",
        FORAGERS,
        ["--set=ROBOTS=6", "--steps=200", "--ever=resting == ROBOTS"],
        twins.counted(6),
        'P=? [F<=1400 "goal"]',
    ),
    Case(
        "12 foragers, counted: the same",
        FORAGERS,
        ["--set=ROBOTS=12", "--steps=200", "--ever=resting == ROBOTS"],
        twins.counted(12),
        'P=? [F<=1400 "goal"]',
    ),
    Case(
        "30 foragers, in turn: how many deposit in the long run",
        HERE / "in_turn.wai",
        ["--set=N=30", "--until=forever", "--expect=d"],
        twins.in_turn(30),
        "R=? [LRA]",
    ),
    Case(
        "Herman's ring of 13: stable within 50 steps",
        HERE / "herman.wai",
        ["--set=N=13", "--steps=50", "--ever=is_stable"],
        twins.herman(13),
        'P=? [F<=50 "goal"]',
    ),
    Case(
        "Robot and cleaner, 16 × 16: least and greatest chance to arrive within 60 steps",
        HERE / "corridor.wai",
        ["--set=N=15", "--steps=60", "--ever=is_there"],
        twins.corridor(15),
        'Pmin=? [F<=60 "goal"]; Pmax=? [F<=60 "goal"]',
    ),
    Case(
        "The same with no horizon",
        HERE / "corridor.wai",
        ["--set=N=15", "--until=forever", "--ever=is_there"],
        twins.corridor(15),
        'Pmin=? [F "goal"]; Pmax=? [F "goal"]',
    ),
    Case(
        "Walk on 100 × 100: it leaves by the far side",
        HERE / "walk.wai",
        ["--set=N=100", "--until=forever", "--ever=x == N"],
        twins.walk(100),
        'P=? [F "goal"]',
    ),
]


def ours(case: Case) -> tuple[float, int, list[tuple[float, float]]]:
    """The seconds, the transitions, and the bounds of each answer."""
    command: list[Argument] = [tools.cli(), "simulate", case.model, "--exact", "--jobs=1"]
    seconds, text = min(execute(*command, *case.options, "--format=json") for _ in range(3))
    *estimates, end = map(json.loads, text.splitlines())
    bounds = [(it["low"], it["high"]) for it in estimates if it["of"] != "check"]
    return seconds, end["transitions"], bounds


def storm(case: Case, bounds: list[tuple[float, float]]) -> dict[str, float]:
    """The seconds of each form that gets the answers right."""
    path = tools.write(tools.folder("exact") / "model.prism", case.prism)
    script, times = tools.BENCH / "peers/storm_check.py", dict[str, float]()
    for form in FORMS:
        best = min(times.values(), default=math.inf)
        # It is stopped once it has taken twice as long as the best so far.
        _, text = execute(sys.executable, script, path, case.properties, form, str(2 * best))
        if lines := [line for line in text.splitlines() if line.startswith("=")]:
            seconds, *answers = map(float, lines[0].split()[1:])
            pairs = zip(answers, bounds, strict=True)
            if all(low * (1 - LEEWAY) <= it <= high * (1 + LEEWAY) for it, (low, high) in pairs):
                times[form] = seconds
            else:
                print(f"Storm's {form} gives {answers}, not {bounds}", file=sys.stderr)
    if not times:
        raise Failure(f"no form of Storm's agrees on: {case.name}")
    return times


def run(quick: bool) -> Iterator[str]:
    rows = list[list[str | float]]()
    for case in CASES:
        seconds, transitions, bounds = ours(case)
        rows.append([case.name, f"{transitions:,}", seconds * 1e3, "", "", ""])
        if not quick:
            form, best = min(storm(case, bounds).items(), key=lambda it: it[1])
            rows[-1][-3:] = [best * 1e3, form, at_least(best / seconds, GOAL)]
    headings = ["Source to answer, CPU ms", "Transitions", "wai", "Storm", "Its best form"]
    yield table([*headings, f"Goal: {GOAL}×"], rows)

"""`wai verify`, with its warnings, on rule files as users write them."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from harness import tools
from harness.markdown import figure, judged, table
from harness.race import Result, process, race

HERE = Path(__file__).parent
GOAL_MS = 2000
# The title of each group of files, and where they lie.
GROUPS = [
    ("Mobile bases", "suite/base_*"),
    ("Fleets", "suite/fleet_*"),
    ("Arms", "suite/arm_*"),
    ("Drones", "suite/drone_*"),
    ("Agents", "suite/agent_*"),
    ("All forty", "suite/*"),
    ("Ten more, written blind", "blind/*"),
]
STATUSES = ["proved", "refuted", "undecided"]


def is_false(claim: str) -> bool:
    return claim.startswith("wrong") or claim == "fails"


def measure(path: Path, rounds: int) -> tuple[Counter[str], float]:
    """How many of its questions and claims have each status, and the milliseconds."""
    counts = Counter[str]()

    def read(text: str) -> Result:
        lines = [json.loads(line) for line in text.splitlines()]
        answers = [it for it in lines if it["kind"] == "result" and not it.get("warning")]
        counts.clear()
        counts.update(it["status"] for it in answers)
        settled = [
            it for it in answers if it["question"] == "claim" and it["status"] != "undecided"
        ]
        return (sum(is_false(it["name"]) != (it["status"] == "refuted") for it in settled),)

    wai = process(tools.cli(), "verify", path, "--format", "json", read=read, statuses=(0, 1, 3))
    ms = race(1, {"wai": wai}, rounds=rounds, expected=(0,))["wai"] / 1e6
    return counts, ms


def run(quick: bool) -> Iterator[str]:
    results = {path: measure(path, 1 if quick else 3) for path in sorted(HERE.glob("*/*.wai"))}
    rows = list[list[str | float]]()
    for title, pattern in GROUPS:
        own = [results[path] for path in HERE.glob(f"{pattern}.wai")]
        if not own:
            continue
        counts, times = sum((it[0] for it in own), Counter[str]()), [it[1] for it in own]
        proved, refuted, undecided = (counts[status] for status in STATUSES)
        slowest = judged(figure(max(times)), max(times) < GOAL_MS)
        settled = [str(proved), str(refuted), judged(str(undecided), undecided == 0)]
        rows.append([title, str(len(own)), *settled, median(times), slowest])
    heads = [
        "Files",
        "Proved",
        "Refuted",
        "Undecided",
        "Median, ms",
        f"Slowest, ms; goal: {GOAL_MS:,}",
    ]
    yield table(["Whole process, with warnings", *heads], rows)

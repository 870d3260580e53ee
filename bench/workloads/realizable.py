"""Realizability of FRET's published case studies, as the tests have them."""

import json
from collections.abc import Iterator

from harness import tools
from harness.markdown import figure, judged, table
from harness.race import Result, process, race

STUDIES = tools.ROOT / "tests/src/proofs/studies"
GOAL_MS = 1000
# The title, the file, its constants, and whether it is realizable.
CASES = [
    ("Lift-plus-cruise aircraft, 12 steps", "aircraft", ["STEPS=12"], True),
    ("The same, 6 steps", "aircraft", ["STEPS=6"], False),
    ("Liquid mixer", "mixer", [], False),
    ("The same, mended", "mixer", ["STOP_WINS=true"], True),
    ("Autopilot state machines", "autopilot", [], False),
]


def is_realizable(text: str) -> Result:
    """With no memory in the rules, `dilemma_free` is the whole question."""
    lines = [json.loads(line) for line in text.splitlines()]
    statuses = {line["question"]: line["status"] for line in lines if line["kind"] == "result"}
    status = statuses.get("realizable", statuses["dilemma_free"])
    return ({"proved": 1, "refuted": 0}.get(status, -1),)


def run(_quick: bool) -> Iterator[str]:
    rows = list[list[str | float]]()
    for title, name, constants, expected in CASES:
        options = ["--no-warnings", "--format", "json", *(f"--set={it}" for it in constants)]
        path = STUDIES / f"{name}.wai"
        wai = process(tools.cli(), "verify", path, *options, read=is_realizable, statuses=(0, 1))
        ms = race(1, {"wai": wai}, rounds=3, expected=(int(expected),))["wai"] / 1e6
        verdict = "realizable" if expected else "not realizable"
        rows.append([title, verdict, judged(figure(ms), ms < GOAL_MS)])
    yield table(["Whole process, all questions", "Verdict", f"ms; goal: {GOAL_MS:,}"], rows)

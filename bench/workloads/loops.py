"""Proofs about a plant with the gate in its loop, and refutations of their twins."""

import json
from collections.abc import Iterator

from harness import tools
from harness.markdown import figure, table
from harness.race import Result, process, race

EXAMPLES = tools.ROOT / "examples/loops"
# The file, how many lemmas it states, and the constant that makes its twin.
CASES = [
    ("cart", 0, "BRAKE=2m/s^2"),
    ("follower", 1, "BRAKE=8m/s^2"),
    ("drone", 0, "MARGIN=0.5m"),
]


def is_proved(text: str) -> Result:
    """Of the last claim, which is the one about the crash."""
    lines = [json.loads(line) for line in text.splitlines()]
    status = [line["status"] for line in lines if line.get("question") == "claim"][-1]
    return ({"proved": 1, "refuted": 0}.get(status, -1),)


def seconds(name: str, *constants: str) -> str:
    options = ["--no-warnings", "--timeout=10min", "--format=json"]
    options += [f"--set={it}" for it in constants]
    path = EXAMPLES / f"{name}.wai"
    wai = process(tools.cli(), "verify", path, *options, read=is_proved, statuses=(0, 1))
    return figure(race(1, {"wai": wai}, rounds=1, expected=(int(not constants),))["wai"] / 1e9)


def run(_quick: bool) -> Iterator[str]:
    rows = list[list[str | float]]()
    for name, lemmas, wrong in CASES:
        rows.append([f"`{name}.wai`", str(lemmas), seconds(name), seconds(name, wrong)])
    yield table(["Whole process, all questions", "Lemmas given", "Proved, s", "Twin, s"], rows)

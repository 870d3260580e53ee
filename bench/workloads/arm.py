"""The cobot example, as joint states come while a trajectory stands."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import tools, wai
from harness.markdown import table
from harness.race import race

RULES = tools.ROOT / "examples/cobot/rules.wai"
JOINTS = ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
NAMES = [f"{joint}_joint" for joint in JOINTS]
STATES = 1000


def pose(pan: float) -> list[float]:
    return [pan, -1.5, 1.5, -1.5, -1.5, 0]


def point(seconds: float) -> dict[str, Any]:
    due = dict(zip(("sec", "nanosec"), divmod(round(seconds * 1e9), 10**9), strict=True))
    return {
        "positions": pose(seconds),
        "velocities": [],
        "accelerations": [],
        "time_from_start": due,
    }


def trace(points: int, states: int) -> Path:
    """A swing of 2 rad in 2 s. No time passes, so all of it is left at each state."""
    joints = {"event": "joints", "name": NAMES, "position": pose(0), "velocity": [0] * 6}
    person = {"position": {"x": 9, "y": 0, "z": 0.5}}
    lines: list[dict[str, Any]] = [
        joints,
        {"event": "people", "header.frame_id": "base_link", "poses": [person]},
        {
            "event": "plan",
            "header": {"stamp": {"sec": 0, "nanosec": 0}},
            "joint_names": NAMES,
            "points": [point(2 * at / (points - 1)) for at in range(points)],
        },
        *[joints] * states,
    ]
    text = "".join(f"{json.dumps({'time': 0.5} | line)}\n" for line in lines)
    return tools.write(tools.folder("arm") / f"{points}-{states}.jsonl", text)


def run(_quick: bool) -> Iterator[str]:
    rows: list[list[str | float]] = []
    for points in 20, 200:
        contenders = {
            name: wai.summary(
                RULES, trace(points, states), lambda it: (it["passed"], it["revoked"])
            )
            for name, states in [("with", STATES), ("without", 0)]
        }
        ns = race(STATES, contenders, rounds=2, expected=(1, 0))
        rows.append([f"{points} points", (ns["with"] - ns["without"]) / 1e6])
    yield table(["Trajectory that stands", "ms for each joint state"], rows)

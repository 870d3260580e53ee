"""What the rules that `wai init` learns from a simulated robot say of its other runs."""

import json
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness import tools
from harness.markdown import table
from harness.race import execute

SECONDS, STEP = 40, 0.05
TRAINING = (1, 5, 20)
CLEAN_RUNS, RUNS_A_FAULT = 100, 20
BEAMS, REACH, ROOM = 36, 6.0, 5.0
ANGLES = np.linspace(-math.pi, math.pi, BEAMS, endpoint=False)

# Each starts at a random time, and lasts for FAULT_SECONDS.
FAULTS = {
    "runaway": "The controller commands twice its speed",
    "spin": "It commands three times its turning rate",
    "sideways": "It commands a sideways speed",
    "reckless": "It ignores the lidar",
    "stall": "It falls silent",
    "dropout": "The lidar falls silent",
    "blind": "The lidar loses nine beams in ten",
    "jump": "Odometry jumps by 0.5 m",
    "surge": "The motors run at twice the command",
    "sag": "The battery sags by 3 V",
    "creep": "The controller commands 10 % more speed",
    "frozen": "The lidar repeats its last scan",
}
FAULT_SECONDS = 5


def ranges(x: float, y: float, heading: float, posts: NDArray[np.float64]) -> NDArray[np.float64]:
    """To the walls of a square room, and to round posts given as rows of x, y and radius."""
    cos, sin = np.cos(ANGLES + heading), np.sin(ANGLES + heading)
    with np.errstate(divide="ignore", invalid="ignore"):
        walls = np.minimum((np.copysign(ROOM, cos) - x) / cos, (np.copysign(ROOM, sin) - y) / sin)
        dx, dy = posts[:, :1] - x, posts[:, 1:2] - y
        along = dx * cos + dy * sin
        hit = along - np.sqrt(posts[:, 2:] ** 2 - (dx**2 + dy**2 - along**2))
    nearest: NDArray[np.float64] = np.minimum(walls, np.where(hit > 0, hit, np.inf).min(axis=0))
    return nearest


@dataclass
class Robot:
    """A differential drive whose motors lag, under a controller that wanders and avoids."""

    heading: float
    cruise: float
    x: float = 0.0
    y: float = 0.0
    speed: float = 0.0
    turn: float = 0.0
    wander: float = 0.0

    def command(self, seen: NDArray[np.float64], chance: random.Random) -> tuple[float, float]:
        self.wander += chance.gauss(0, 0.05) - 0.05 * self.wander
        ahead = float(seen[np.abs(ANGLES) < 1.3].min())
        speed = self.cruise * min(1.0, max(0.0, (ahead - 0.5) / 0.8))
        return speed, 0.9 if ahead < 0.9 else self.wander

    def drive(self, speed: float, turn: float) -> None:
        self.speed += (speed - self.speed) * STEP / 0.25
        self.turn += (turn - self.turn) * STEP / 0.15
        self.heading += self.turn * STEP
        self.x += self.speed * math.cos(self.heading) * STEP
        self.y += self.speed * math.sin(self.heading) * STEP


def simulate(seed: int, fault: str) -> Iterator[dict[str, object]]:
    """The seed fixes the room, the robot and the noise, so a fault is all that differs."""
    chance, noise = random.Random(seed), np.random.default_rng(seed)
    posts = noise.uniform([-ROOM, -ROOM, 0.2], [ROOM, ROOM, 0.6], (14, 3))
    posts = posts[np.hypot(posts[:, 0], posts[:, 1]) > 1.5]
    robot = Robot(heading=chance.uniform(-math.pi, math.pi), cruise=chance.uniform(0.35, 0.5))
    volts, start = chance.uniform(23.5, 25.2), chance.uniform(5, SECONDS - 2 * FAULT_SECONDS)
    seen, speed, turn = np.full(BEAMS, REACH), 0.0, 0.0
    for step in range(round(SECONDS / STEP)):
        time = round(step * STEP + chance.uniform(0, 0.01), 4)
        now = fault if start <= time < start + FAULT_SECONDS else ""
        if step % 2 == 0:
            true = ranges(robot.x, robot.y, robot.heading, posts) + noise.normal(0, 0.01, BEAMS)
            is_lost = noise.random(BEAMS) < (0.9 if now == "blind" else 0.02)
            # One scan in a hundred is lost on the way.
            if chance.random() > 0.01 and now != "dropout":
                seen = seen if now == "frozen" else true
                beams = np.where(is_lost, 0, np.where(seen > REACH, np.inf, seen.round(3)))
                yield {"time": time, "event": "scan", "range_min": 0.1, "ranges": beams.tolist()}
            wish = robot.command(np.full(BEAMS, REACH) if now == "reckless" else seen, chance)
            if now != "stall":
                speed = wish[0] * {"runaway": 2, "creep": 1.1}.get(now, 1)
                turn = wish[1] * (3 if now == "spin" else 1)
                linear = {"x": speed, "y": 0.1 * (now == "sideways")}
                yield {"time": time, "event": "cmd_vel", "linear": linear, "angular.z": turn}
        robot.drive(speed * (2 if now == "surge" else 1), turn)
        yield {
            "time": time,
            "event": "odom",
            "pose.pose.position": {"x": robot.x + 0.5 * (now == "jump"), "y": robot.y},
            "twist.twist.linear.x": robot.speed + chance.gauss(0, 0.005),
            "twist.twist.angular.z": robot.turn + chance.gauss(0, 0.01),
        }
        if step % 20 == 0:
            level = volts - 0.6 * robot.speed + chance.gauss(0, 0.02) - 3 * (now == "sag")
            yield {"time": time, "event": "battery", "voltage": level}


def recording(seed: int, fault: str = "") -> Path:
    lines = "".join(f"{json.dumps(record)}\n" for record in simulate(seed, fault))
    return tools.write(tools.folder("draft") / f"{fault or 'clean'}-{seed}.jsonl", lines)


def alarms(rules: Path, runs: Sequence[Path]) -> list[bool]:
    options = ["--warmup", "2s", "--format", "json"]
    _, text = execute(tools.cli(), "run", rules, *runs, *options, statuses=(0, 1))
    lines = map(json.loads, text.splitlines())
    return [line["status"] != "clean" for line in lines if line["kind"] == "recording"]


def share(hits: Sequence[bool]) -> str:
    return f"{100 * sum(hits) / len(hits):.0f} %" if hits else "-"


def run(is_quick: bool) -> Iterator[str]:
    training = [recording(1000 + index) for index in range(max(TRAINING))]
    clean = [recording(seed) for seed in range(CLEAN_RUNS)]
    faulty = {name: [recording(seed, name) for seed in range(RUNS_A_FAULT)] for name in FAULTS}
    columns = []
    for count in TRAINING:
        _, draft = execute(tools.cli(), "init", *training[:count])
        rules = tools.write(tools.folder("draft") / f"from-{count}.wai", draft)
        false = alarms(rules, clean)
        # A run that has an alarm without its fault says nothing of the fault.
        caught = [
            [hit for hit, anyway in zip(alarms(rules, runs), false, strict=False) if not anyway]
            for runs in faulty.values()
        ]
        overall = [hit for hits in caught for hit in hits]
        columns.append([share(false), share(overall), *map(share, caught)])
    labels = ["**False alarms:** sound runs with a finding", "**Caught:** all faults"]
    rows = zip([*labels, *FAULTS.values()], *columns, strict=True)
    yield table(["Runs to learn from", *map(str, TRAINING)], rows)

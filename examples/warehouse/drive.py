"""Drives the robot of `rules.wai` round a hall, with a controller that never looks.

It exits with 1 if the robot touches anything, chatters, or does not reach its charger.
"""

import argparse
import json
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from world import MOUNTS, Message, World, hop, mask

PERIOD = 0.1
# The pallet blocks the way to the third, and the fifth lies in the keep-out area.
GOALS = [(12, 1), (12, 6.5), (5, 6.5), (10.5, 4.6), (1, 4.6), (3, 1), (0.97, 1)]
# How long the controller stands before it backs off and takes the next goal.
PATIENCE = 8
# A stop that comes this soon after a start is chatter.
SHORTEST_RUN = 1


@dataclass
class Controller:
    goal: int = 0
    moved_at: float = 0
    backs_until: float = 0

    def wish(self, world: World) -> tuple[float, float]:
        """The speed and the rate of turn that lead straight to the goal."""
        x, y = GOALS[self.goal][0] - world.x, GOALS[self.goal][1] - world.y
        if abs(world.speed) > 0.02:
            self.moved_at = world.time
        if world.time - self.moved_at > PATIENCE:
            self.moved_at, self.backs_until = world.time, world.time + 2
            self.goal += 1
        elif math.hypot(x, y) < 0.04:
            self.goal += 1
        if world.time < self.backs_until:
            return -0.4, 0
        error = math.remainder(math.atan2(y, x) - world.yaw, math.tau)
        speed = min(2, 1.2 * math.hypot(x, y)) if abs(error) < 0.2 else 0
        return speed, max(-1.5, min(1.5, 3 * error))


class Gate:
    """`wai gate` as a child process."""

    def __init__(self, wai: str) -> None:
        rules = str(Path(__file__).with_name("rules.wai"))
        command = [wai, "gate", rules, "--stdio", "--sim-time", "--format", "json"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def send(self, time: float, event: str, fields: Message) -> None:
        line = json.dumps({"time": round(time, 3), "event": event} | fields)
        print(line, file=self.process.stdin, flush=True)

    def sense(self, world: World, is_docking: bool) -> None:
        pose = hop("map", "base_link", (world.x, world.y, 0, 0, world.yaw))
        self.send(world.time, "tf", {"transforms": [pose]})
        self.send(world.time, "docking", {"data": is_docking})
        self.send(world.time, "front", world.scan("front"))
        self.send(world.time, "rear", world.scan("rear"))
        self.send(world.time, "depth", world.cloud())

    def propose(self, time: float, speed: float, turn: float) -> tuple[float, float]:
        """What goes out. The robot brakes for this period if a command was revoked."""
        linear, angular = {"x": speed, "y": 0, "z": 0}, {"x": 0, "y": 0, "z": turn}
        self.send(time, "cmd", {"linear": linear, "angular": angular})
        revocation = None
        for verdict in map(json.loads, self.process.stdout or []):
            if verdict["kind"] == "revoke" and verdict["outcome"] == "revoked":
                revocation = verdict
            elif verdict["kind"] == "action":
                released = (revocation or verdict)["released"]
                return released["linear"]["x"], released["angular"]["z"]
        sys.exit("The gate has ended.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wai", default="wai", help="the command")
    parser.add_argument("--no-gate", action="store_true", help="obey the controller")
    parser.add_argument("--seed", type=int, default=1, help="of the sensors' noise")
    options = parser.parse_args()

    world, controller = World(np.random.default_rng(options.seed)), Controller()
    gate = None if options.no_gate else Gate(options.wai)
    if gate:
        mounts = [hop("base_link", name, place) for name, place in MOUNTS.items()]
        gate.send(0, "tf_static", {"transforms": mounts})
        gate.send(0, "mask", mask())
    stops, stutters, stopped_at = 0, 0, 0.0
    while controller.goal < len(GOALS) and world.time < 300:
        is_docking = controller.goal == len(GOALS) - 1
        command = wish = controller.wish(world)
        if gate:
            gate.sense(world, is_docking)
            command = gate.propose(world.time, *wish)
        if command == (0, 0) and wish != (0, 0):
            run = world.time - stopped_at - PERIOD
            stops += run > PERIOD / 2
            stutters += PERIOD / 2 < run < SHORTEST_RUN
            stopped_at = world.time
        world.step(*command, PERIOD)
    if gate:
        gate.process.communicate()

    is_docked = math.dist((world.x, world.y), GOALS[-1]) < 0.1
    print(f"touched: {', '.join(sorted(world.touched)) or 'nothing'}")
    print(f"stopped by the gate {stops} times, {stutters} of them soon after a start")
    print(f"{'docked' if is_docked else 'not docked'} after {world.time:.0f} s")
    return int(bool(world.touched or stutters or not is_docked))


if __name__ == "__main__":
    sys.exit(main())

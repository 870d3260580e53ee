"""A small neural network that learns a cart's speed from a careful driver, by gradient descent.

`policy.py early` has only driven on dry floors. `policy.py late` has then gone on training on
slippery ones alone: it mends its ways there, and forgets some of what it knew.
"""

import json
import math
import random
import sys

HIDDEN = 8
RATE = 0.03
LESSONS = 4000
GRIPS = {"early": [(0.7, 1.0)], "late": [(0.7, 1.0), (0.2, 0.45)]}


class Network:
    def __init__(self, rng: random.Random) -> None:
        self.inner = [[rng.gauss(0, 1) for _ in range(3)] for _ in range(HIDDEN)]
        self.outer = [0.0] * HIDDEN

    def forward(
        self, gap: float, grip: float
    ) -> tuple[list[float], list[float], float]:
        seen = [gap - 1, 2 * grip - 1, 1.0]
        hidden = [math.tanh(dot(weights, seen)) for weights in self.inner]
        return seen, hidden, dot(self.outer, hidden)

    def learn(self, gap: float, grip: float, wanted: float) -> None:
        seen, hidden, speed = self.forward(gap, grip)
        push = RATE * (wanted - speed)
        for unit, level in enumerate(hidden):
            slope = push * self.outer[unit] * (1 - level * level)
            self.inner[unit] = [
                w + slope * x for w, x in zip(self.inner[unit], seen, strict=True)
            ]
            self.outer[unit] += push * level


def dot(a: list[float], b: list[float]) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True))


def driver(gap: float, grip: float) -> float:
    return min(0.9 * math.sqrt(2 * grip * gap) - 0.15, 1.7)


def train(stage: str) -> Network:
    rng = random.Random(1)
    network = Network(rng)
    for low, high in GRIPS[stage]:
        for _ in range(LESSONS):
            gap, grip = rng.uniform(0, 4), rng.uniform(low, high)
            network.learn(gap, grip, driver(gap, grip))
    return network


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1] not in GRIPS:
        sys.exit("usage: policy.py early|late")
    network = train(sys.argv[1])
    for line in sys.stdin:
        ctx = json.loads(line)["events"]["ctx"]
        speed = network.forward(ctx["gap"], ctx["grip"])[2]
        print(json.dumps({"cmd": {"v": round(speed, 4)}}), flush=True)


if __name__ == "__main__":
    main()

"""Controllers before and after they learned. Each gives a speed, which must be at most 1.

Usage: learners.py NAME before|after
"""

import json
import math
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

Speed = Callable[[Sequence[float]], float]


class Learner(NamedTuple):
    inputs: int
    before: Speed
    after: Speed


def discs(radius: float, *centres: tuple[float, ...]) -> Speed:
    return lambda x: 1 + radius - min(math.dist(x, centre) for centre in centres)


def slope(rise: float) -> Speed:
    return lambda x: rise * sum(x)


def ripples(phase: float) -> Speed:
    return lambda x: 0.6 + 0.5 * math.sin(9 * x[0] + phase) * math.sin(7 * x[1])


LEARNERS = {
    "a disc moves": Learner(2, discs(0.2, (0.4, 0.4)), discs(0.2, (0.6, 0.5))),
    "a disc grows a little": Learner(2, discs(0.2, (0.5, 0.5)), discs(0.23, (0.5, 0.5))),
    "two specks appear": Learner(
        2, discs(0.1, (0.2, 0.2)), discs(0.04, (0.2, 0.2), (0.8, 0.3), (0.5, 0.8))
    ),
    "a border moves by 3%": Learner(2, slope(0.6), slope(0.62)),
    "ripples shift": Learner(2, ripples(0), ripples(0.6)),
    "a ball appears": Learner(4, slope(0), discs(0.4, (0.45,) * 4)),
    "a slope steepens": Learner(6, slope(0.25), slope(0.3)),
}

if __name__ == "__main__":
    speed = getattr(LEARNERS[sys.argv[1]], sys.argv[2])
    for line in sys.stdin:
        print(json.dumps({"cmd": {"v": speed(json.loads(line)["events"]["ctx"]["x"])}}), flush=True)

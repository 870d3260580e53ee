"""Prints a drive through an empty room as a trace: python3 record.py > drive.jsonl"""

import json
import math
import random

ROOM = (5.0, 4.0)
BEAMS = 91
INCREMENT = math.pi / (BEAMS - 1)


def to_wall(x: float, y: float, heading: float) -> float:
    parts = zip((x, y), (math.cos(heading), math.sin(heading)), ROOM, strict=True)
    return min((size * (part > 0) - at) / part for at, part, size in parts if part)


def main() -> None:
    dice, x, y, heading = random.Random(1), 1.0, 2.0, 0.3
    for step in range(600):
        bearings = (beam * INCREMENT - math.pi / 2 for beam in range(BEAMS))
        ranges = [to_wall(x, y, heading + it) + dice.gauss(0, 0.005) for it in bearings]
        scan = {
            "angle_min": -math.pi / 2,
            "angle_increment": INCREMENT,
            "range_min": 0.05,
            "range_max": 8,
            "ranges": [round(it, 3) for it in ranges],
        }
        # The operator drives up to each wall, and then turns away.
        speed = 0.4 if min(ranges[20:-20]) > 0.3 else 0.0
        print(json.dumps({"time": step / 10, "event": "scan", **scan}))
        print(json.dumps({"time": step / 10, "event": "cmd", "v": speed}))
        heading += dice.gauss(0, 0.02) if speed else 0.2
        x += speed / 10 * math.cos(heading)
        y += speed / 10 * math.sin(heading)


if __name__ == "__main__":
    main()

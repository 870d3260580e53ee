"""A driver that learns from scans when to stop.

python3 driver.py train weights.json TRACE...    goes on from the weights, if there are any
python3 driver.py drive weights.json             answers each JSON line with a command
"""

import json
import math
import random
import sys
from pathlib import Path
from typing import Any

BEAMS = 91
SECTORS = 13
AHEAD = slice(22, 69)
LESSONS = 6000


def ranges(scan: dict[str, Any]) -> list[float]:
    """A lost beam is null, and free space "inf"."""
    return [math.inf if it is None else float(it) for it in scan["ranges"]]


def features(beams: list[float]) -> list[float]:
    """For each sector, how near things are on average and at most; and a 1 for the bias."""
    near = [min(1.0, max(0.0, (0.7 - it) / 0.4)) for it in beams]
    size = BEAMS // SECTORS
    sectors = [near[at : at + size] for at in range(0, BEAMS, size)]
    return [sum(it) / size for it in sectors] + [max(it) for it in sectors] + [1.0]


def urge_to_stop(weights: list[float], seen: list[float]) -> float:
    return sum(weight * it for weight, it in zip(weights, seen, strict=True))


def train(weights: list[float], traces: list[Path]) -> list[float]:
    """Logistic regression on scans that say to stop within 45 cm. Each trace counts alike."""
    lessons = []
    for trace in traces:
        records = map(json.loads, trace.read_text().splitlines())
        scans = [ranges(it) for it in records if it["event"] == "scan"]
        lessons.append([(features(it), min(it[AHEAD]) < 0.45) for it in scans])
    dice = random.Random(0)
    for _ in range(LESSONS):
        seen, must_stop = dice.choice(dice.choice(lessons))
        error = must_stop - (1 + math.tanh(urge_to_stop(weights, seen) / 2)) / 2
        weights = [w + 0.1 * error * it for w, it in zip(weights, seen, strict=True)]
    return weights


def drive(weights: list[float]) -> None:
    for line in sys.stdin:
        seen = features(ranges(json.loads(line)["events"]["scan"]))
        speed = 0.0 if urge_to_stop(weights, seen) > 0 else 0.4
        print(json.dumps({"cmd": {"v": speed}}), flush=True)


def main() -> None:
    match sys.argv[1:]:
        case ["train", name, *traces] if traces:
            file, blank = Path(name), [0.0] * (2 * SECTORS + 1)
            weights = json.loads(file.read_text()) if file.exists() else blank
            file.write_text(json.dumps(train(weights, [Path(it) for it in traces])))
        case ["drive", name]:
            drive(json.loads(Path(name).read_text()))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()

"""A cloud's points in three zones, in NumPy. Usage: numpy_cloud.py POINTS ZONES MOUNT"""

import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

PASSES, CLOUDS_IN_A_PASS = 5, 20
# Its temporary arrays then stay in the cache, which is faster than taking the cloud whole.
BLOCK = 16384

Floats = NDArray[np.float32]
Bools = NDArray[np.bool_]

cloud = np.fromfile(sys.argv[1], "<f4").reshape(-1, 4)
mount = np.array(sys.argv[3].split(","), np.float32).reshape(3, 4)
turn, shift = mount[:, :3].copy(), mount[:, 3:].copy()


def boxes(x: Floats, y: Floats, is_level: Bools) -> list[Bools]:
    is_ahead, side = is_level & (x >= 0), np.abs(y)
    return [is_ahead & (x < a) & (side < b) for a, b in [(1.2, 0.4), (2.2, 0.6), (3.2, 0.8)]]


def shapes(x: Floats, y: Floats, is_level: Bools) -> list[Bools]:
    is_ahead, side = is_level & (x >= 0), np.abs(y)
    return [
        is_level & (x * x + y * y < 1.2**2),
        is_ahead & (x < 2.2) & (side < 0.6),
        is_ahead & (x < 3.2) & (side < 0.25 * x + 0.4),
    ]


def counts() -> list[int]:
    """How many points are valid, and how many lie in each zone."""
    totals, zones = [0] * 4, boxes if sys.argv[2] == "boxes" else shapes
    for start in range(0, len(cloud), BLOCK):
        points = cloud[start : start + BLOCK, :3].T
        moved = turn @ points
        moved += shift
        x, y, z = moved
        for at, mask in enumerate([z == z, *zones(x, y, (z >= 0.05) & (z <= 1.8))]):
            totals[at] += int(np.count_nonzero(mask))
    return totals


for _ in range(PASSES):
    before = time.process_time()
    seen = [
        it[1:] for it in (counts() for _ in range(CLOUDS_IN_A_PASS)) if it[0] >= 0.3 * len(cloud)
    ]
    seconds = time.process_time() - before
    print(seconds, len(seen), sum(a + (b << 20) + (c << 40) for a, b, c in seen))

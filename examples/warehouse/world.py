"""A hall of boxes, and a round robot whose sensors write ROS messages as dictionaries."""

import base64
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Message = dict[str, Any]

RADIUS = 0.3
ACCELERATION = 1.5
# Each box is its least and its greatest corner.
FIXED = {
    "west wall": ((-1, 0, 0), (0, 8, 3)),
    "east wall": ((14, 0, 0), (15, 8, 3)),
    "south wall": ((-1, -1, 0), (15, 0, 3)),
    "north wall": ((-1, 8, 0), (15, 9, 3)),
    "shelf": ((4, 2.2, 0), (10, 3, 2)),
    "charger": ((0, 0.8, 0), (0.6, 1.2, 0.5)),
    # The lidars look over it.
    "pallet": ((7.5, 6.1, 0), (8.5, 6.9, 0.15)),
}
FLOOR = ((-1, -1, -1), (15, 9, 0))
KEEP_OUT = ((0.5, 4), (2.5, 7))
CELL = 0.1

# Where each sensor sits: x, y, z, pitch and yaw.
MOUNTS = {
    "front": (0.25, 0, 0.25, 0, 0),
    "rear": (-0.25, 0, 0.25, 0, math.pi),
    "depth": (0.2, 0, 0.6, 0.7, 0),
}
BEAMS = np.radians(np.arange(-100, 101))
ROWS, COLUMNS = 24, 32


def hop(parent: str, child: str, place: tuple[float, ...]) -> Message:
    x, y, z, pitch, yaw = place
    sp, cp, sy, cy = (f(a / 2) for a in (pitch, yaw) for f in (math.sin, math.cos))
    return {
        "header": {"frame_id": parent},
        "child_frame_id": child,
        "transform": {
            "translation": {"x": x, "y": y, "z": z},
            "rotation": {"x": -sp * sy, "y": sp * cy, "z": cp * sy, "w": cp * cy},
        },
    }


def turned(pitch: float, yaw: float) -> Floats:
    sp, cp, sy, cy = math.sin(pitch), math.cos(pitch), math.sin(yaw), math.cos(yaw)
    return np.array([[cy * cp, -sy, cy * sp], [sy * cp, cy, sy * sp], [-sp, 0, cp]])


def mask() -> Message:
    cells = np.zeros((round(8 / CELL), round(14 / CELL)), np.int8)
    (left, low), (right, high) = np.round(np.array(KEEP_OUT) / CELL).astype(int)
    cells[low:high, left:right] = 100
    origin = hop("", "", (0, 0, 0, 0, 0))["transform"]
    pose = {"position": origin["translation"], "orientation": origin["rotation"]}
    height, width = cells.shape
    return {
        "header": {"frame_id": "map"},
        "info": {"resolution": CELL, "width": width, "height": height, "origin": pose},
        "data": cells.ravel().tolist(),
    }


@dataclass
class World:
    dice: np.random.Generator
    time: float = 0
    x: float = 2.5
    y: float = 1
    yaw: float = 0
    speed: float = 0
    touched: set[str] = field(default_factory=set)

    def boxes(self) -> dict[str, Any]:
        """A person stands in the aisle for 14 s, and then walks off beside the shelf."""
        y = 1 + float(np.clip(self.time - 14, 0, 3))
        return FIXED | {"person": ((10.4, y - 0.2, 0), (10.8, y + 0.2, 1.8))}

    def step(self, speed: float, turn: float, seconds: float) -> None:
        most = ACCELERATION * seconds
        self.speed += float(np.clip(speed - self.speed, -most, most))
        self.x += self.speed * seconds * math.cos(self.yaw + turn * seconds / 2)
        self.y += self.speed * seconds * math.sin(self.yaw + turn * seconds / 2)
        self.yaw += turn * seconds
        self.time += seconds
        centre = np.array([self.x, self.y])
        for name, (low, high) in (self.boxes() | {"keep-out area": KEEP_OUT}).items():
            if math.dist(centre, np.clip(centre, low[:2], high[:2])) < RADIUS:
                self.touched.add(name)

    def ranges(self, sensor: str, rays: Floats) -> Floats:
        """How far each ray of the sensor's frame runs, with 1 cm of noise."""
        *place, pitch, yaw = MOUNTS[sensor]
        start = turned(0, self.yaw) @ place + [self.x, self.y, 0]
        rays = rays @ turned(pitch, self.yaw + yaw).T
        corners = np.array([*self.boxes().values(), FLOOR]) - start
        with np.errstate(divide="ignore"):
            crossings = corners / rays[:, None, None]
        enters, leaves = crossings.min(2).max(2), crossings.max(2).min(2)
        nearest = np.where((enters > 0) & (enters <= leaves), enters, np.inf).min(1)
        return np.asarray(nearest + self.dice.normal(0, 0.01, len(rays)))

    def header(self, frame: str) -> Message:
        sec, nanosec = divmod(round(self.time * 1e9), 10**9)
        return {"frame_id": frame, "stamp": {"sec": sec, "nanosec": nanosec}}

    def scan(self, sensor: str) -> Message:
        rays = np.stack([np.cos(BEAMS), np.sin(BEAMS), 0 * BEAMS], 1)
        return {
            "header": self.header(sensor),
            "angle_min": BEAMS[0],
            "angle_increment": BEAMS[1] - BEAMS[0],
            "range_min": 0.05,
            "range_max": 20,
            "ranges": self.ranges(sensor, rays).round(3).tolist(),
        }

    def cloud(self) -> Message:
        left, up = np.meshgrid(
            np.linspace(1, -1, COLUMNS), np.linspace(0.7, -0.7, ROWS)
        )
        rays = np.stack([np.ones(left.size), left.ravel(), up.ravel()], 1)
        depth = self.ranges("depth", rays)
        points = rays * np.where(depth < 5, depth, np.nan)[:, None]
        return {
            "header": self.header("depth"),
            "height": ROWS,
            "width": COLUMNS,
            "fields": [
                {"name": name, "offset": 4 * index, "datatype": 7}
                for index, name in enumerate("xyz")
            ],
            "is_bigendian": False,
            "point_step": 12,
            "row_step": 12 * COLUMNS,
            "data": base64.b64encode(points.astype("<f4").tobytes()).decode(),
        }

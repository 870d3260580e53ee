"""A large ROS 2 recording of lidar scans and velocity commands, as SQLite and as MCAP."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from harness import inputs, tools, wai
from harness.markdown import at_least, table
from harness.race import Result, process, race

# Three hours of scans at 10 Hz, each followed by two commands.
SCANS = 108_000
SCAN_PERIOD = inputs.SECOND // 10
COMMANDS_A_SCAN = 2
MESSAGES = SCANS * (1 + COMMANDS_A_SCAN)
BEAMS = 360
START = 1_700_000_000 * inputs.SECOND
SCAN, TWIST = "sensor_msgs/msg/LaserScan", "geometry_msgs/msg/Twist"
IMAGE = "sensor_msgs/msg/Image"

SOURCE = """\
use std.ros.geometry_msgs.Twist
use std.ros.sensor_msgs.LaserScan

event scan: LaserScan from "/scan" stale 500 ms
action cmd: Twist from "/cmd_vel" fallback zero

let nearest = min(r for r in scan.ranges if known(r) and (r > scan.range_min or r < 0 m))

hard rule keep_distance: if nearest < 50 cm then cmd.linear.x <= 0 m/s
hard rule speed_limit: abs(cmd.linear.x) <= 0.5 m/s
soft rule comfort weight 2: abs(cmd.angular.z) <= 0.25 rad/s
"""


def record(
    path: Path, storage: StoragePlugin, count: int = SCANS, pixels: int = 0, is_packed: bool = False
) -> Path:
    """With `pixels`, each scan is followed by an image that packs to about half its size."""
    store, random = get_typestore(Stores.ROS2_HUMBLE), inputs.generator()
    types: Any = store.types
    stamp, vector = types["builtin_interfaces/msg/Time"], types["geometry_msgs/msg/Vector3"]
    intensities = random.uniform(0, 255, BEAMS).astype(np.float32)

    def scan(time: int) -> object:
        ranges = random.uniform(random.uniform(0.2, 2), 8, BEAMS).astype(np.float32)
        # Beams with no return, and the two ways in which drivers mark a lost one.
        ranges[random.integers(BEAMS, size=60)] = [np.inf] * 40 + [np.nan, 0] * 10
        header = types["std_msgs/msg/Header"](stamp(*divmod(time, inputs.SECOND)), "laser")
        geometry = (0, 2 * np.pi, 2 * np.pi / BEAMS, 0, 0.1, 0.12, 8)
        return types[SCAN](header, *geometry, ranges, intensities)

    def command() -> object:
        speed, turn = random.uniform(-0.1, 0.55), random.uniform(-0.35, 0.35)
        return types[TWIST](vector(speed, 0, 0), vector(0, 0, turn))

    def image(index: int) -> bytes:
        header = types["std_msgs/msg/Header"](stamp(0, 0), "camera")
        data = inputs.generator(index + 1).integers(16, size=pixels, dtype=np.uint8)
        message = types[IMAGE](header, 1, pixels, "mono8", 0, pixels, data)
        return bytes(store.serialize_cdr(message, IMAGE))

    # No chunk holds the same image twice.
    images = [image(index) for index in range(50 if pixels else 0)]
    shutil.rmtree(path, ignore_errors=True)
    bag = Writer(path, version=9, storage_plugin=storage)
    if is_packed:
        bag.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with bag:
        camera = bag.add_connection("/camera", IMAGE, typestore=store) if images else None
        scans = bag.add_connection("/scan", SCAN, typestore=store)
        commands = bag.add_connection("/cmd_vel", TWIST, typestore=store)
        for time in range(START, START + count * SCAN_PERIOD, SCAN_PERIOD):
            bag.write(scans, time, store.serialize_cdr(scan(time), SCAN))
            if camera:
                bag.write(camera, time + 1, images[time // SCAN_PERIOD % len(images)])
            for index in range(COMMANDS_A_SCAN):
                delay = SCAN_PERIOD * (2 * index + 1) // (2 * COMMANDS_A_SCAN)
                bag.write(commands, time + delay, store.serialize_cdr(command(), TWIST))
    return path


def recording(name: str, storage: StoragePlugin) -> Path:
    """Writing one is slow, so it is kept until this file changes."""
    path = tools.folder("recording") / name
    metadata = path / "metadata.yaml"
    return path if tools.is_newer(metadata, Path(__file__)) else record(path, storage)


def classes(summary: Any) -> Result:  # noqa: ANN401
    return summary["efficient"], summary["inefficient"], summary["unpermissible"]


def run(quick: bool) -> Iterator[str]:
    rules = wai.rules(tools.folder("recording") / "recording.wai", SOURCE)
    rows: list[list[str | float]] = []
    for name, storage in ("db3", StoragePlugin.SQLITE3), ("mcap", StoragePlugin.MCAP):
        path = recording(name, storage)
        contenders = {"wai": wai.summary(rules, path, classes)}
        if not quick:
            contenders["rosbags"] = process(
                *tools.python("rosbags_check"), path, read=lambda s: tuple(map(int, s.split()))
            )
        ns = race(MESSAGES, contenders)
        megabytes = sum(file.stat().st_size for file in path.iterdir()) // 10**6
        ratio = [] if quick else [at_least(ns["rosbags"] / ns["wai"], 20)]
        rows.append([f"{name}, {megabytes} MB", *ns.values(), *ratio])
    peer = [] if quick else ["rosbags and NumPy", "Goal 20×"]
    yield table(["Whole process, ns per message", "wai", *peer], rows)

"""A depth camera's cloud, moved into the robot's frame by tf and counted in three zones."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.typesys import Stores, get_typestore

from harness import inputs, tools, wai
from harness.markdown import at_least, at_most, figure, judged, table
from harness.race import race, self_timed

WIDTH, HEIGHT = 640, 480
# As in `engine` and `bench_common`.
CLOUDS_IN_A_PASS, COMMANDS_IN_A_PASS = 20, 200_000
# The camera is 60 cm up and looks 20° down. Its z is forward, x right and y down.
PLACE, DOWN = (0.2, 0.0, 0.6), math.radians(20)
TURN = np.array(
    [[0, -math.sin(DOWN), math.cos(DOWN)], [-1, 0, 0], [0, -math.cos(DOWN), -math.sin(DOWN)]]
)

WEDGE = ", ".join(
    f"{{ x: {x} m, y: {y} m }}" for x, y in [(0, -0.4), (3.2, -1.2), (3.2, 1.2), (0, 0.4)]
)
BOXES = [f"rectangle(0 m, {a} m, -{b} m, {b} m)" for a, b in [(1.2, 0.4), (2.2, 0.6), (3.2, 0.8)]]
ZONES = {"boxes": BOXES, "shapes": ["circle(1.2 m)", BOXES[1], f"polygon([{WEDGE}])"]}
LABELS = {"boxes": "Three boxes", "shapes": "A cylinder, a box and a wedge"}

GATE = """
action cmd { v: f64<m/s> } stale 1 s fallback zero
hard rule stop: cmd.v <= 0 or near < 10
hard rule creep: cmd.v <= 0.3 m/s or middle < 10
hard rule slow: cmd.v <= 1 m/s or far < 10
"""
WITHOUT_A_CLOUD = """
event counts { near: int, middle: int, far: int } stale 1 s
let near = counts.near
let middle = counts.middle
let far = counts.far
"""


def source(zones: list[str]) -> str:
    return f"""
use std.cloud.points_in
use std.ros.sensor_msgs.PointCloud2
use std.tf
use std.zones.{{circle, polygon, rectangle, with_height}}

event depth: PointCloud2 stale 1 s
event counts {{ near: int, middle: int, far: int }}

fn seen_in(zone) = points_in(depth, tf.frame_of(depth, "base_link"), with_height(zone, 5 cm, 1.8 m))
let near = seen_in({zones[0]})
let middle = seen_in({zones[1]})
let far = seen_in({zones[2]})

rule tell: if depth then emit counts {{ near: near, middle: middle, far: far }}
{GATE}"""


def points() -> NDArray[np.float32]:
    """Random depths, of which a tenth are lost, with 4 bytes of padding after each point."""
    random = inputs.generator()
    right, down = np.meshgrid(np.linspace(-0.9, 0.9, WIDTH), np.linspace(-0.6, 0.6, HEIGHT))
    rays = np.stack([right.ravel(), down.ravel(), np.ones(right.size)], 1)
    seen = rays * random.uniform(0.3, 5, (len(rays), 1))
    # Contenders round differently, so no point may lie on an outline.
    x, y, z = (seen @ TURN.T + PLACE).T
    gaps = [x - it for it in (0, 1.2, 2.2, 3.2)] + [abs(y) - it for it in (0.4, 0.6, 0.8)]
    gaps += [z - 0.05, z - 1.8, np.hypot(x, y) - 1.2, abs(y) - 0.25 * x - 0.4]
    seen[(np.abs(gaps).min(0) < 1e-4) | (random.random(len(seen)) < 0.1)] = np.nan
    return np.pad(seen, [(0, 0), (0, 1)]).astype("<f4")


def write_messages(folder: Path, cloud: NDArray[np.float32]) -> None:
    store = get_typestore(Stores.ROS2_JAZZY)

    def make(name: str, *fields: Any) -> Any:  # noqa: ANN401
        return store.types[name.replace("/", "/msg/")](*fields)

    def header(frame: str) -> Any:  # noqa: ANN401
        return make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), frame)

    w = math.sqrt(1 + TURN.trace()) / 2
    axis = (TURN - TURN.T)[[2, 0, 1], [1, 2, 0]] / (4 * w)
    parts = make("geometry_msgs/Vector3", *PLACE), make("geometry_msgs/Quaternion", *axis, w)
    mount = make("geometry_msgs/Transform", *parts)
    hop = make("geometry_msgs/TransformStamped", header("base_link"), "camera", mount)
    fields = [make("sensor_msgs/PointField", name, 4 * at, 7, 1) for at, name in enumerate("xyz")]
    layout = HEIGHT, WIDTH, fields, False, 16, 16 * WIDTH, cloud.view(np.uint8).ravel(), False
    for event, message in [
        ("tf_static", make("tf2_msgs/TFMessage", [hop])),
        ("depth", make("sensor_msgs/PointCloud2", header("camera"), *layout)),
    ]:
        (folder / f"{event}.cdr").write_bytes(store.serialize_cdr(message, message.__msgtype__))
    (folder / "cmd.cdr").write_bytes(b"\0\1\0\0" + struct.pack("<d", -0.2))
    (folder / "counts.cdr").write_bytes(b"\0\1\0\0" + struct.pack("<3q", 99, 99, 99))


def run(quick: bool) -> Iterator[str]:
    folder, cloud = tools.folder("clouds"), points()
    write_messages(folder, cloud)
    cloud.tofile(raw := folder / "points.f32")
    mount = ",".join(map(str, np.column_stack([TURN, PLACE]).ravel()))
    rows: list[list[str | float]] = []
    for name, zones in ZONES.items():
        rules = wai.rules(folder / f"{name}.wai", source(zones))
        contenders = {
            way: self_timed(tools.engine(), "clouds", way, rules, folder)
            for way in ("record", "message")
        }
        contenders["by hand"] = self_timed(tools.handwritten(), "cloud", raw, name, mount)
        if not quick:
            contenders["NumPy"] = self_timed(*tools.python("numpy_cloud"), raw, name, mount)
        ms = {way: ns / 1e6 for way, ns in race(CLOUDS_IN_A_PASS, contenders).items()}
        own, whole = (judged(figure(ms[way]), ms[way] <= 1) for way in ("record", "message"))
        by_hand = f"{figure(ms['by hand'])} ({at_most(ms['record'] / ms['by hand'], 1.5)})"
        numpy = (
            "" if quick else f"{figure(ms['NumPy'])} ({at_least(ms['NumPy'] / ms['record'], 5)})"
        )
        rows.append([LABELS[name], own, whole, by_hand, numpy])
    header = ["640 × 480 points, ms", "wai (goal: 1)", "wai, from CDR"]
    yield table([*header, "Hand-written (goal: within 1.5×)", "NumPy (goal 5×)"], rows)

    plain = wai.rules(folder / "plain.wai", WITHOUT_A_CLOUD + GATE)
    after: dict[str, list[str | Path]] = {
        "cloud": [folder / "boxes.wai", folder, "tf_static", "depth"],
        "counts": [plain, folder, "counts"],
    }
    contenders = {name: self_timed(tools.engine(), "commands", *it) for name, it in after.items()}
    ns = race(COMMANDS_IN_A_PASS, contenders)
    header = ["One call, ns", "With the cloud", "With three plain numbers"]
    yield table(header, [["A command", ns["cloud"], ns["counts"]]])

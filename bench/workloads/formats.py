"""A PX4 flight log beside pyulog, and the recording workload as a ROS 1 bag beside rosbags."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rosbags.rosbag1 import Writer
from rosbags.rosbag2 import Reader, StoragePlugin
from rosbags.typesys import Stores, get_typestore

from harness import inputs, tools, wai
from harness.markdown import at_least, table
from harness.race import Contender, Result, process, race
from workloads import recording

FLIGHT_SECONDS = 1800
TICKS_A_SECOND = 200
# Each topic's ticks between messages, the fields that rules read, and how many other floats it has.
TOPICS = {
    "sensor_combined": (1, [], 10),
    "vehicle_attitude": (4, [], 10),
    "vehicle_angular_velocity": (4, [], 8),
    "actuator_motors": (20, [], 14),
    "vehicle_local_position": (20, ["z", "vz"], 46),
    "battery_status": (40, ["remaining"], 39),
}
RANGES = {"z": (-125, 0), "vz": (-3.2, 3.2), "remaining": (0.2, 1)}
FLIGHT_MESSAGES = sum(FLIGHT_SECONDS * TICKS_A_SECOND // topic[0] for topic in TOPICS.values())

FLIGHT = """\
event position { z: f32<m>, vz: f32<m/s> } from "vehicle_local_position"
event battery { remaining: f32 } from "battery_status"

hard rule ceiling: position.z >= -120 m
hard rule descent: position.vz <= 3 m/s
hard rule reserve: battery.remaining >= 0.25
"""


def write_flight(path: Path) -> None:
    random = inputs.generator()
    with path.open("wb") as file:

        def message(kind: bytes, body: bytes) -> None:
            file.write(struct.pack("<Hc", len(body), kind) + body)

        file.write(b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 1))
        message(b"B", bytes(40))
        for name, (_, fields, others) in TOPICS.items():
            floats = [*fields, *(f"other_{at}" for at in range(others))]
            layout = "".join(f"float {field};" for field in floats)
            message(b"F", f"{name}:uint64_t timestamp;{layout}".encode())
        for index, name in enumerate(TOPICS):
            message(b"A", struct.pack("<BH", 0, index) + name.encode())
        for tick in range(FLIGHT_SECONDS * TICKS_A_SECOND):
            micros = (tick + 1) * inputs.MILLION // TICKS_A_SECOND
            for index, (period, fields, others) in enumerate(TOPICS.values()):
                if tick % period == 0:
                    values = [random.uniform(*RANGES[field]) for field in fields]
                    layout = f"<HQ{len(values)}f{4 * others}x"
                    message(b"D", struct.pack(layout, index, micros, *values))


def write_bag(compression: Writer.CompressionFormat | None, path: Path) -> None:
    ros1, ros2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_HUMBLE)
    bag = Writer(path)
    if compression:
        bag.set_compression(compression)
    with Reader(recording.recording("mcap", StoragePlugin.MCAP)) as source, bag:
        connections = {
            it.id: bag.add_connection(it.topic, it.msgtype, typestore=ros1)
            for it in source.connections
        }
        for it, time, data in source.messages():
            bag.write(connections[it.id], time, ros2.cdr_to_ros1(data, it.msgtype))


def kept(name: str, write: Callable[[Path], None]) -> Path:
    """Writing one is slow, so it is kept until this file changes."""
    path = tools.folder("formats") / name
    if not tools.is_newer(path, Path(__file__)):
        unfinished = path.with_suffix(".part")
        unfinished.unlink(missing_ok=True)
        write(unfinished)
        unfinished.replace(path)
    return path


def numbers(text: str) -> Result:
    return tuple(map(int, text.split()))


def run(quick: bool) -> Iterator[str]:
    def row(path: Path, messages: int, own: Contender, peer: str, goal: int) -> list[str | float]:
        other = process(*tools.python(f"{peer}_check"), path, read=numbers)
        ns = race(messages, {"wai": own} | ({} if quick else {peer: other}))
        beside: list[str | float] = []
        if not quick:
            beside = [peer, ns[peer], at_least(ns[peer] / ns["wai"], goal), f"{goal}×"]
        return [f"{path.name}, {path.stat().st_size // inputs.MILLION} MB", ns["wai"], *beside]

    rules = wai.rules(tools.folder("formats") / "flight.wai", FLIGHT)
    log = kept("flight.ulg", write_flight)
    own = wai.summary(rules, log, lambda summary: tuple(wai.violated(summary)))
    rows = [row(log, FLIGHT_MESSAGES, own, "pyulog", 10)]

    rules = wai.rules(tools.folder("formats") / "drive.wai", recording.SOURCE)
    for name, compression in ("plain.bag", None), ("lz4.bag", Writer.CompressionFormat.LZ4):
        bag = kept(name, partial(write_bag, compression))
        own = wai.summary(rules, bag, recording.classes)
        rows.append(row(bag, recording.MESSAGES, own, "rosbags", 20))
    peer = [] if quick else ["Peer", "Peer and NumPy", "Ratio", "Goal"]
    yield table(["Whole process, ns per message", "wai", *peer], rows, text_columns=(0, 2))

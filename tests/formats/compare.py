"""Holds wai to files that rosbags, mcap and pyulog write. Usage: compare.py WAI

Each file has the same commands. wai must give back every stamp and value, count them with no rule
file, draft rules that the file passes, and report a cut.
"""

import json
import random
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf import wrappers_pb2  # type: ignore[import-untyped]
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from mcap_protobuf.writer import Writer as ProtobufWriter
from pyulog import ULog  # type: ignore[import-untyped]
from pyulog.ulog2csv import convert_ulog2csv  # type: ignore[import-untyped]
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.typesys import Stores, get_typestore

WAI = sys.argv[1]
RANDOM = random.Random(1)
# Nanoseconds that are whole microseconds, and speeds that an `f32` holds exactly.
COMMANDS = [
    (3_200_000_000 + at * 50_001_000, RANDOM.randrange(-64, 64) / 64)
    for at in range(200)
]
STAMPED = "geometry_msgs/msg/TwistStamped"
ROS1 = get_typestore(Stores.ROS1_NOETIC)
LIBRARY = (
    "use std.ros.geometry_msgs.TwistStamped\naction cmd: TwistStamped fallback zero"
)
PLAIN = "action cmd { value: f32 } fallback none"
IDL = """\
================================================================================
IDL: demo/msg/Speed
module demo { module msg {
  struct Speed { string name; sequence<int16> gears; @default (value=0.0) float value; };
}; };
"""


def ros1_message(time: int, speed: float) -> bytes:
    types: Any = ROS1.types
    stamp = types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
    vector = types["geometry_msgs/msg/Vector3"]
    twist = types["geometry_msgs/msg/Twist"](vector(speed, 0, 0), vector(0, 0, 0))
    message = types[STAMPED](types["std_msgs/msg/Header"](7, stamp, "base"), twist)
    return bytes(ROS1.serialize_ros1(message, STAMPED))


def ros1_bag(compression: str | None, path: Path) -> None:
    bag = Ros1Writer(path)
    bag.chunk_threshold = 2000
    if compression:
        bag.set_compression(Ros1Writer.CompressionFormat[compression])
    with bag:
        connection = bag.add_connection("/cmd", STAMPED, typestore=ROS1)
        for time, speed in COMMANDS:
            bag.write(connection, time, ros1_message(time, speed))


def mcap(
    path: Path,
    schema: tuple[str, str, str],
    encoding: str,
    encode: Callable[[int, float], bytes],
) -> None:
    with path.open("wb") as file:
        writer = McapWriter(file, chunk_size=2000, compression=CompressionType.LZ4)
        writer.start()
        name, language, text = schema
        schema_id = writer.register_schema(name, language, text.encode())
        channel = writer.register_channel("/cmd", encoding, schema_id)
        for time, speed in COMMANDS:
            writer.add_message(channel, time, encode(time, speed), time)
        writer.finish()  # type: ignore[no-untyped-call, unused-ignore]


def ros1_mcap(path: Path) -> None:
    schema = "geometry_msgs/TwistStamped", "ros1msg", ROS1.generate_msgdef(STAMPED)[0]
    mcap(path, schema, "ros1", ros1_message)


def idl_mcap(path: Path) -> None:
    def encode(_: int, speed: float) -> bytes:
        return b"\0\1\0\0" + struct.pack("<I2s2xIh2xf", 2, b"a", 1, -1, speed)

    mcap(path, ("demo/msg/Speed", "ros2idl", IDL), "cdr", encode)


def protobuf_mcap(path: Path) -> None:
    with ProtobufWriter(str(path)) as writer:
        for time, speed in COMMANDS:
            writer.write_message(
                "/cmd", wrappers_pb2.FloatValue(value=speed), time, time
            )


def ulog(path: Path) -> None:
    """pyulog writes only what it has read, so it is given a log to write again."""

    def message(kind: bytes, body: bytes) -> bytes:
        return struct.pack("<Hc", len(body), kind) + body

    log = [
        b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 3_000_000),
        message(b"B", bytes(40)),
        message(b"F", b"cmd:uint64_t timestamp;int16_t[2] gears;float value;"),
        message(b"F", b"status:uint64_t timestamp;flags now;uint8_t[7] _padding0;"),
        message(b"F", b"flags:bool armed;"),
        message(b"P", b"\x0dint32_t SYS_A" + bytes(4)),
        message(b"A", b"\0\0\0cmd"),
        message(b"A", b"\0\1\0status"),
    ]
    for time, speed in COMMANDS:
        log.append(message(b"D", struct.pack("<HQhhf", 0, time // 1000, 1, -1, speed)))
        log.append(message(b"D", struct.pack("<HQ?", 1, time // 1000, True)))
        log.append(message(b"L", struct.pack("<cQ", b"6", time // 1000) + b"a text"))
    path.write_bytes(b"".join(log))
    ULog(str(path)).write_ulog(str(path))


def ulog_export(path: Path) -> None:
    ulog(log := path.with_name("flight.ulg"))
    path.mkdir()
    convert_ulog2csv(str(log), None, str(path), ",", None, None)


WRITERS: dict[str, tuple[Callable[[Path], None], str]] = {
    "plain.bag": (partial(ros1_bag, None), LIBRARY),
    "bz2.bag": (partial(ros1_bag, "BZ2"), LIBRARY),
    "lz4.bag": (partial(ros1_bag, "LZ4"), LIBRARY),
    "ros1.mcap": (ros1_mcap, LIBRARY),
    "idl.mcap": (idl_mcap, PLAIN),
    "protobuf.mcap": (protobuf_mcap, PLAIN),
    "log.ulg": (ulog, PLAIN),
    "ulog2csv": (ulog_export, PLAIN),
}


def wai(*arguments: str | Path, status: int = 0) -> list[Any]:
    done = subprocess.run(
        [WAI, *arguments, "--format", "json"],
        check=False,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done
    return [json.loads(line, parse_float=Decimal) for line in done.stdout.splitlines()]


def commands(rules: Path, path: Path, status: int) -> list[tuple[int, float]]:
    lines = [
        line
        for line in wai("run", rules, path, status=status)
        if line["kind"] == "action"
    ]
    speeds = [line["released"] for line in lines]
    speeds = [
        it["value"] if "value" in it else it["twist"]["linear"]["x"] for it in speeds
    ]
    return [
        (int(it["time"] * 10**9), float(v)) for it, v in zip(lines, speeds, strict=True)
    ]


def check(path: Path, declaration: str) -> None:
    rules = path.with_name("rules.wai")
    field = "value" if declaration == PLAIN else "twist.linear.x"
    rules.write_text(f"{declaration}\nsoft rule none: cmd.{field} < cmd.{field}\n")
    assert commands(rules, path, status=0) == COMMANDS
    counts = {
        it["topic"].strip("/"): it["count"]
        for it in wai("inspect", path)
        if "count" in it
    }
    assert counts.pop("status", len(COMMANDS)) == len(COMMANDS), counts
    assert counts == {"cmd": len(COMMANDS)}, counts

    draft = path.with_name("draft.wai")
    draft.write_text("".join(line.get("text", "") for line in wai("init", path)))
    assert "rule" in draft.read_text()
    wai("run", draft, path, "--warmup", "2s")

    if path.is_file():
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 | 1])
        saved = commands(rules, path, status=2)
        assert saved == COMMANDS[: len(saved)]


with tempfile.TemporaryDirectory() as folder:
    for name, (write, declaration) in WRITERS.items():
        write(Path(folder, name))
        check(Path(folder, name), declaration)
        print(f"{name}: ok")

"""The gate as a ROS 2 node, beside a relay that only forwards.

`ROS` is `jazzy` or `kilted`.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import tools
from harness.markdown import at_most, figure, judged, table
from harness.race import Argument, execute
from workloads.compile import FLAT

GOAL = 1.1
SLOWEST_GOAL_US = 2_000
CLOUD_BYTES = 4 << 20
RULES = tools.ROOT / "examples/turtlebot/rules.wai"
CLOUD_RULES = """
use std.ros.sensor_msgs.PointCloud2
event cloud: PointCloud2 from "cloud" stale 5 s
hard rule sees: cloud.width > 0 or cmd.linear.x <= 0 m/s
"""


@contextmanager
def running(*command: Argument) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as it:
        try:
            yield it.pid
        finally:
            it.terminate()


@contextmanager
def gating(wai: str, rules: Path) -> Iterator[tuple[int, Path]]:
    """A gate's process and its audit log."""
    log, state = (tools.folder("live") / name for name in ("log.mcap", "gate.state"))
    for path in log, state:
        path.unlink(missing_ok=True)
    options: list[Argument] = ["--namespace", "wai", "--record", log, "--state", state]
    with running(wai, "gate", rules, "--ros2", *options) as pid:
        yield pid, log
    log.unlink()


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def ping(relay: str, count: int, pause_us: int, *namespaces: str) -> list[list[float]]:
    """For each: the median, the 99th percentile, the slowest, and how many were lost."""
    lines = execute(relay, "ping", count, pause_us, *namespaces)[1].splitlines()
    return [[float(word) for word in line.split()] for line in lines]


def round_trips(relay: str, wai: str, count: int) -> str:
    with running(relay, "bare"), gating(wai, RULES):
        bare, gate = ping(relay, count, 200, "bare", "wai")
    rows: list[list[str | float]] = [
        [name, bare[at], gate[at], at_most(gate[at] / bare[at], GOAL)]
        for at, name in enumerate(["Median", "99th percentile"])
    ]
    rows.append(["Lost", f"{bare[3]:.0f}", f"{gate[3]:.0f}", ""])
    return table(["Round trip, µs", "Bare relay", "wai", f"Goal: within {GOAL}×"], rows)


def beside_clouds(relay: str, wai: str, count: int) -> str:
    """One at a time, so that neither waits for the other's clouds."""
    with running(relay, "bare"), running(relay, "clouds", "bare"):
        (bare,) = ping(relay, count, 5_000, "bare")
    rules = tools.write(tools.folder("live") / "clouds.wai", RULES.read_text() + CLOUD_RULES)
    with gating(wai, rules) as (_, log), running(relay, "clouds", "wai"):
        started = time.monotonic()
        (gate,) = ping(relay, count, 5_000, "wai")
        rate = log.stat().st_size // CLOUD_BYTES / (time.monotonic() - started)
    rows: list[list[str | float]] = [
        ["Median", bare[0], gate[0]],
        ["99th percentile", bare[1], gate[1]],
        ["Slowest; goal 2,000", bare[2], judged(figure(gate[2]), gate[2] < SLOWEST_GOAL_US)],
        ["Lost", f"{bare[3]:.0f}", f"{gate[3]:.0f}"],
        ["Clouds logged a second, start-up included", "", rate],
    ]
    return table(["Round trip beside 4 MB clouds at 10 Hz, µs", "Bare relay", "wai"], rows)


def flood(relay: str, wai: str, seconds: int) -> str:
    command = [relay, "flood", str(seconds)]
    with gating(wai, RULES) as (pid, _), subprocess.Popen(command, stdout=subprocess.PIPE) as robot:
        peaks = []
        for _ in range(3):
            sizes = []
            for _ in range(seconds):
                time.sleep(1 / 3)
                sizes.append(resident_mib(pid))
            peaks.append(max(sizes))
        sent, received = map(int, robot.communicate()[0].split())
    lost = judged(f"{sent - received:,}", sent == received)
    row: list[str | float] = [
        f"{seconds} s",
        sent,
        lost,
        *peaks,
        at_most(peaks[2] / peaks[1], FLAT),
    ]
    thirds = ["Peak MiB: first third", "second", "last", "Last over second"]
    return table(["5,000 commands a second", "Sent", "Lost", *thirds], [row])


def measure(wai: str, relay: str, quick: bool) -> None:
    os.environ["LD_PRELOAD"] = os.environ["WAI_ROS_PRELOAD"]
    print(round_trips(relay, wai, 5_000 if quick else 30_000), end="\n\n")
    print(beside_clouds(relay, wai, 2_000 if quick else 6_000), end="\n\n")
    print(flood(relay, wai, 12 if quick else 60))


def run(quick: bool) -> Iterator[str]:
    tools.debian("iproute2")
    build = ["cargo", "build", "--release", "-p", "relay", "--target-dir", str(tools.TARGET)]
    tools.prepare(*build, cwd=tools.workspace())
    wai = tools.cli()
    call = f"measure({str(wai)!r}, {str(tools.TARGET / 'release/relay')!r}, {quick})"
    python = [sys.executable, "-c", f"from workloads.live import measure; {call}"]
    with_ros: list[Argument] = [tools.ROOT / "tests/ros/with-ros", os.environ.get("ROS", "kilted")]
    yield from execute(*with_ros, *python)[1].strip().split("\n\n")

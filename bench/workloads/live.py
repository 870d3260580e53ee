"""The gate as a ROS 2 node, beside a relay that only forwards."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import tools
from harness.markdown import at_most, judged, table
from harness.race import Argument, execute
from workloads.compile import FLAT

GOAL = 1.1
RULES = tools.ROOT / "examples/turtlebot/rules.wai"


@contextmanager
def running(*command: Argument) -> Iterator[int]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ROS_")}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        list(map(str, command)), stdout=quiet, stderr=quiet, env=environment
    ) as it:
        try:
            yield it.pid
        finally:
            it.terminate()


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def round_trips(relay: str, gate: list[Argument], count: int) -> str:
    with running(relay, "bare"), running(*gate):
        lines = execute(relay, "ping", count)[1].splitlines()
    bare, wai = ([float(word) for word in line.split()] for line in lines)
    rows: list[list[str | float]] = [
        [name, bare[at], wai[at], at_most(wai[at] / bare[at], GOAL)]
        for at, name in enumerate(["Median", "99th percentile"])
    ]
    rows.append(["Lost", f"{bare[2]:.0f}", f"{wai[2]:.0f}", ""])
    return table(["Round trip, µs", "Bare relay", "wai", f"Goal: within {GOAL}×"], rows)


def flood(relay: str, gate: list[Argument], seconds: int) -> str:
    command = [relay, "flood", str(seconds)]
    with running(*gate) as pid, subprocess.Popen(command, stdout=subprocess.PIPE) as robot:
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
    log = tools.folder("live") / "log.mcap"
    gate: list[Argument] = [wai, "gate", RULES, "--ros2", "--namespace", "wai", "--record", log]
    log.unlink(missing_ok=True)
    print(round_trips(relay, gate, 5_000 if quick else 30_000), end="\n\n")
    log.unlink()
    print(flood(relay, gate, 12 if quick else 60))
    log.unlink()


def run(quick: bool) -> Iterator[str]:
    """DDS reaches out on every interface, so this runs in a namespace that has only loopback."""
    tools.debian("iproute2")
    build = ["cargo", "build", "--release", "-p", "relay", "--target-dir", str(tools.TARGET)]
    tools.prepare(*build, cwd=tools.workspace())
    call = f"measure({str(tools.cli())!r}, {str(tools.TARGET / 'release/relay')!r}, {quick})"
    inside = ["sh", "-c", 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"', "sh"]
    python = [sys.executable, "-c", f"from workloads.live import measure; {call}"]
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    yield from execute("unshare", "--net", *as_root, *inside, *python)[1].strip().split("\n\n")

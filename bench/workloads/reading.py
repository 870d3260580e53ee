"""Reading one file: CSV beside rtlola-cli, a camera that no rule reads, and all cores."""

import json
import os
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import StoragePlugin

from harness import inputs, rtlola, tools, wai
from harness.headline import Row
from harness.markdown import at_least, at_most, table, times
from harness.race import Contender, Result, Sample, process, race
from workloads import gate, recording

ROWS = inputs.MILLION
CSV_GOAL = 100
CAMERA_GOAL = 2
# Ten minutes, with an image of 100 kB after each scan.
SCANS = 6000
IMAGE_BYTES = 100_000
CORES = len(os.sched_getaffinity(0))
# Whatever `UNDER` pins the other runs to.
ALL_CORES = "taskset", "--cpu-list", ",".join(map(str, os.sched_getaffinity(0)))
STORAGES = {"mcap": StoragePlugin.MCAP, "db3": StoragePlugin.SQLITE3}


def work(name: str) -> Path:
    return tools.folder("reading") / name


@cache
def commands(decimals: int | None) -> tuple[Path, Path]:
    """With `None`, each number has all the digits that a program prints by default."""
    frame = gate.commands(ROWS)
    frame = frame if decimals else frame.with_columns(frame[name] / 1.01 for name in gate.RANGES)
    rules = wai.rules(work("gate.wai"), gate.source(gate.FORBIDDEN))
    return rules, inputs.write_csv(frame, work(f"commands-{decimals}.csv"), decimals)


@cache
def csv(decimals: int | None) -> dict[str, float]:
    rules, trace = commands(decimals)
    peer = rtlola.interpreted(
        work("gate.lola"), gate.SPEC, "verdict != 0", trace, lambda masks: (len(masks), sum(masks))
    )
    own = {"wai": wai.summary(rules, trace, gate.read_summary, "--jobs", 1)}
    as_text = *wai.text_command(rules, trace), "--jobs", 1
    own["text"] = process(*as_text, read=gate.read_text, statuses=wai.STATUSES)
    beside, alone = race(ROWS, own | {"peer": peer}, rounds=1), race(ROWS, own, rounds=4)
    return beside | {way: min(beside[way], ns) for way, ns in alone.items()}


def drive(name: str, storage: str, image_bytes: int, is_packed: bool = False) -> tuple[Path, Path]:
    path = work(name)
    if not tools.is_newer(path / "metadata.yaml", Path(recording.__file__)):
        recording.record(path, STORAGES[storage], SCANS, image_bytes, is_packed)
    return wai.rules(work("recording.wai"), recording.SOURCE), path


@cache
def camera(storage: str) -> dict[str, float]:
    """In milliseconds."""
    sizes = {"without": 0, "with": IMAGE_BYTES}
    drives = {name: drive(f"{storage}-{name}", storage, size) for name, size in sizes.items()}
    contenders = {name: wai.summary(*it, recording.classes) for name, it in drives.items()}
    return race(inputs.MILLION, contenders, rounds=10)


def on_cores(rules: Path, trace: Path, read: Callable[[Any], Result]) -> dict[str, float]:
    """Milliseconds by the wall clock, on one thread and on all."""

    def timed(jobs: int) -> Contender:
        command = *ALL_CORES, *wai.summary_command(rules, trace), "--jobs", jobs
        run = process(*command, read=lambda text: read(json.loads(text)), statuses=wai.STATUSES)

        def sample() -> Sample:
            start = time.perf_counter()
            result = run().result
            return Sample(time.perf_counter() - start, result)

        return sample

    return race(inputs.MILLION, {"one": timed(1), "all": timed(CORES)}, rounds=5)


@cache
def zstd() -> dict[str, float]:
    return on_cores(*drive("zstd", "mcap", IMAGE_BYTES, is_packed=True), recording.classes)


def headline() -> Iterator[Row]:
    ns = csv(gate.DECIMALS)
    yield Row(
        "One CSV file, a row on one core", ns["wai"], "rtlola-cli", ns["peer"], CSV_GOAL, "ns", True
    )
    ms, label = camera("mcap"), "A bag with a camera that no rule reads"
    yield Row(label, ms["with"], "wai, without the camera", ms["without"], 1 / CAMERA_GOAL, "ms")
    ms, label = zstd(), f"The same in zstd chunks, on {CORES} cores"
    yield Row(label, ms["all"], "wai, on one", ms["one"], unit="ms")


def run(quick: bool) -> Iterator[str]:
    forms = {"Six decimals": gate.DECIMALS, "All 17 digits": None}
    if not quick:
        costs = {label: csv(decimals) for label, decimals in forms.items()}
        yield table(
            ["CSV, CPU ns per row", "wai", "wai, as text", "rtlola-cli", f"Goal {CSV_GOAL}×"],
            [
                [
                    label,
                    ns["wai"],
                    ns["text"],
                    ns["peer"],
                    at_least(ns["peer"] / ns["wai"], CSV_GOAL),
                ]
                for label, ns in costs.items()
            ],
        )
    costs = {storage: camera(storage) for storage in STORAGES}
    yield table(
        ["CPU ms", "Without the camera", "With it", f"Goal: within {CAMERA_GOAL}×"],
        [
            [label, ms["without"], ms["with"], at_most(ms["with"] / ms["without"], CAMERA_GOAL)]
            for label, ms in costs.items()
        ],
    )
    costs = {
        f"CSV, {label.lower()}": on_cores(*commands(decimals), gate.read_summary)
        for label, decimals in forms.items()
    } | {"With the camera, in zstd chunks": zstd()}
    yield table(
        ["Wall time, ms", "One thread", f"{CORES} cores", "Speed-up"],
        [
            [label, ms["one"], ms["all"], times(ms["one"] / ms["all"])]
            for label, ms in costs.items()
        ],
    )

"""Rules, a seeded trace for them, and the command that the package is held to."""

import json
import os
import random
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]

Json = dict[str, Any]

ROVER = """
enum Mode { Idle, Run }
event odom { id: int in 0..9, speed: f64<m/s>, mode: Mode } stale 300 ms
event bumper { pressed: bool = false }
action cmd { v: f64<m/s>, w: f32<rad/s> } stale 400 ms fallback zero

const TOP = 1 m/s
hard rule top: abs(cmd.v) <= TOP
hard rule stop: if bumper.pressed or odom.speed > 1.8 m/s then cmd.v <= 0 m/s
soft rule calm weight 2: abs(cmd.w) <= 1 rad/s
rule crawl: if odom.mode == Mode.Idle then limit cmd.v in -0.5 m/s..0.5 m/s
hard property eases for each id: odom.speed > 1.5 m/s -> eventually[0 s:1 s] odom.speed < 1 m/s
query mean: select id, avg(speed) as v from odom#time(1 s) group by id
"""


def drive(count: int, seed: int = 0, has_gaps: bool = True) -> list[Json]:
    """Records for `ROVER`. Each has a value, so that a wide table can hold it."""
    pick, records, tick = random.Random(seed), [], 0
    for _ in range(count):
        tick += pick.choice([1, 5, 10, 10, 45])
        fields: Json = pick.choice(
            [
                {"id": pick.randrange(3), "speed": pick.uniform(0, 2), "mode": "Run"},
                {"id": pick.randrange(3), "speed": pick.uniform(0, 2), "mode": "Idle"},
                {"pressed": pick.random() < 0.3},
                *[{"v": pick.uniform(-1.2, 1.2), "w": pick.randrange(-12, 12) / 8}] * 3,
            ]
        )
        event = {"id": "odom", "pressed": "bumper", "v": "cmd"}[next(iter(fields))]
        if has_gaps and len(fields) > 1 and pick.random() < 0.1:
            fields[pick.choice(list(fields))] = None
        records.append({"time": tick / 100, "event": event, **fields})
    return records


def write(path: Path, records: list[Json]) -> Path:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def command(*arguments: str | Path) -> list[Json]:
    """The JSON lines that `wai` prints, but for its diagnostics."""
    words = [os.environ["WAI"], "--format", "json", *arguments]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    return [line for line in lines if line["kind"] != "diagnostic"]


def summary(lines: list[Json]) -> Json:
    assert lines[-1]["kind"] == "summary"
    return {key: value for key, value in lines[-1].items() if key != "kind"}

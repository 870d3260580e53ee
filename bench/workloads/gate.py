"""Twenty rules on a command of twelve fields, uniform and independent, so branches mispredict."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from harness import inputs, rtlola, tools, wai
from harness.race import Contender, Result

EVENTS = inputs.MILLION
DECIMALS = 6

Ranges = Mapping[str, tuple[float, float]]

RANGES: Ranges = {
    "vx": (-0.5, 2),
    "vy": (-0.5, 0.5),
    "wz": (-1.5, 1.5),
    "dist": (0, 10),
    "batt": (0, 100),
    "temp": (20, 90),
    "tilt": (0, 0.3),
    "load": (0, 50),
    "x": (-10, 10),
    "y": (-10, 10),
    "human": (0, 10),
    "current": (0, 30),
}

FORBIDDEN = [
    "vx > 1.9",
    "vx < -0.45",
    "abs(vy) > 0.48",
    "abs(wz) > 1.45",
    "dist < 0.3 and vx > 0.0",
    "dist < 1.0 and vx > 1.5",
    "vx * vx > 4.0 * dist",
    "vx * vx + vy * vy > 3.8",
    "batt < 10.0 and vx > 0.5",
    "batt < 3.0",
    "temp > 88.0",
    "temp > 80.0 and current > 25.0",
    "tilt > 0.29",
    "load > 45.0 and vx > 1.2",
    "load * vx > 80.0",
    "abs(x) > 9.8 or abs(y) > 9.8",
    "human < 0.5 and vx > 0.25",
    "human < 0.2 + 0.6 * vx",
    "abs(vx * wz) > 2.2",
    "x > 2.0 and x < 4.0 and y > 1.0 and y < 3.0",
]

# One stream that holds the whole mask.
MASK = " + ".join(f"(if {c} then {1 << bit} else 0)" for bit, c in enumerate(FORBIDDEN))
SPEC = rtlola.Spec(list(RANGES), "Float64", [f"output verdict: UInt64 := {MASK}"])


def source(forbidden: list[str], ranges: Ranges = RANGES) -> str:
    field = re.compile(rf"\b({'|'.join(ranges)})\b")
    conditions = [field.sub(r"cmd.\1", condition) for condition in forbidden]
    lines = [f"action cmd {{ {', '.join(f'{name}: f64' for name in ranges)} }} fallback none"]
    lines += [f"hard rule r{index:04}: not ({c})" for index, c in enumerate(conditions)]
    return "\n".join(lines) + "\n"


def commands(count: int, ranges: Ranges = RANGES) -> pl.DataFrame:
    random = inputs.generator()
    fields = {name: random.uniform(*ends, count).round(DECIMALS) for name, ends in ranges.items()}
    return pl.DataFrame({"time": pl.int_range(count, eager=True) * inputs.SECOND} | fields)


def sum_of_masks(violations: Iterable[int]) -> int:
    return sum(count << bit for bit, count in enumerate(violations))


def read_summary(summary: Any) -> Result:  # noqa: ANN401
    return summary["unpermissible"], sum_of_masks(wai.violated(summary))


def read_text(text: str) -> Result:
    """The same from the table and the line that close the text."""
    violated = re.findall(r"^r\d+ +hard +(\d+) ", text, re.MULTILINE)
    unpermissible = re.findall(r"(\d+) unpermissible$", text, re.MULTILINE)
    return *map(int, unpermissible), sum_of_masks(map(int, violated))


def from_lola(table: Path) -> dict[str, Contender]:
    record = "tally.action(verdict != 0, verdict)"
    return rtlola.compiled(tools.folder("gate"), {"gate": SPEC}, record)("gate", table)

"""The options of a replay."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Literal, TypeAlias, get_args

import numpy as np

from wai._times import nanos
from wai.errors import InputError

Duration: TypeAlias = float | str | timedelta | np.timedelta64
"""Seconds, or text such as `500 ms`."""

Kept: TypeAlias = Literal["findings", "decisions", "rows"]

TimeUnit: TypeAlias = Literal["h", "min", "s", "ms", "us", "ns"]
"""The unit of a time column that names none."""


def duration(value: Duration) -> str:
    if (count := nanos(value)) is not None:
        return f"{Decimal(count).scaleb(-9):f}"
    return value if isinstance(value, str) else f"{value:.9f}"


@dataclass(frozen=True)
class Job:
    fail_on: str
    warmup: str
    remaps: list[tuple[str, str]]
    namespace: str | None
    time_unit: TimeUnit | None
    merged: list[str]
    findings: bool
    decisions: bool
    rows: bool


def job(
    fail_on: str | Collection[str],
    warmup: Duration,
    remap: Mapping[str, str] | None = None,
    namespace: str | None = None,
    keep: Kept | Collection[Kept] = (),
    time_unit: TimeUnit | None = None,
    merged: Collection[str] = (),
) -> Job:
    kept = {keep} if isinstance(keep, str) else set(keep)
    if time_unit is not None and time_unit not in get_args(TimeUnit):
        raise InputError(f"time_unit is `{time_unit}`, not one of {', '.join(get_args(TimeUnit))}")
    if strangers := kept.difference(get_args(Kept)):
        raise InputError(f"in keep, `{strangers.pop()}` is not one of {', '.join(get_args(Kept))}")
    return Job(
        fail_on=fail_on if isinstance(fail_on, str) else ",".join(fail_on) or "none",
        warmup=duration(warmup),
        remaps=list((remap or {}).items()),
        namespace=namespace,
        time_unit=time_unit,
        merged=list(merged),
        findings="findings" in kept,
        decisions="decisions" in kept,
        rows="rows" in kept,
    )

"""What the seeded inputs have in common."""

from pathlib import Path

import numpy as np
import polars as pl

SECOND = 1_000_000_000
MILLION = 1_000_000


def generator(stream: int = 0) -> np.random.Generator:
    return np.random.default_rng([2019, stream])


def write_table(frame: pl.DataFrame, path: Path) -> Path:
    """Writes the engines' input: a line of names, then each column whole as little-endian f64.

    `time` is in nanoseconds, and `event`, if there are several, counts declarations from 0.
    """
    with path.open("wb") as file:
        file.write(f"{','.join(frame.columns)}\n".encode())
        for column in frame:
            column.to_numpy().astype("<f8").tofile(file)
    return path


def write_csv(frame: pl.DataFrame, path: Path, decimals: int | None = None) -> Path:
    in_seconds(frame).write_csv(path, float_precision=decimals)
    return path


def in_seconds(frame: pl.DataFrame) -> pl.DataFrame:
    """For traces whose stamps are whole seconds."""
    return frame.with_columns(pl.col("time") // SECOND)


def keyed(events: int, keys: int) -> pl.DataFrame:
    """100,000 events a second, each with one of `keys` scattered ids."""
    random = generator()
    ids = random.choice(2**40, keys, replace=False)
    time = np.arange(events) * (SECOND // 100_000)
    return pl.DataFrame({"time": time, "id": ids[random.integers(keys, size=events)]})


def alternating(events: int, keys: int) -> pl.DataFrame:
    """Each key has event 0, then event 1, and so on, so that half the keys are between the two."""
    return keyed(events, keys).with_columns(event=pl.int_range(pl.len()).over("id") % 2)

"""Counts a frame's violations on one thread. Usage: polars_rules.py ENGINE CONDITIONS PARQUET

CONDITIONS has an SQL condition on each line.
"""

import sys
import time
from pathlib import Path
from typing import Any

import polars as pl

PASSES = 5


def main(engine: Any, conditions: str, trace: str) -> None:  # noqa: ANN401
    frame = pl.read_parquet(trace).rechunk()
    lines = Path(conditions).read_text().splitlines()
    broken = frame.lazy().select(pl.sql_expr(it).alias(f"r{at}") for at, it in enumerate(lines))
    counts = broken.select(pl.any_horizontal(pl.all()).sum().alias("any"), pl.all().sum())
    for _ in range(PASSES):
        before = time.process_time()
        unpermissible, *each = counts.collect(engine=engine).row(0)
        print(time.process_time() - before, unpermissible, sum(each))


main(*sys.argv[1:])

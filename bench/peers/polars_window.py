"""The keyed average in Polars, on one thread. Usage: polars_window.py TRACE.parquet NANOSECONDS"""

import os
import sys
import time

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl  # noqa: E402

PASSES = 5

frame = pl.read_parquet(sys.argv[1]).rechunk().set_sorted("time")
mean = pl.col("speed").rolling_mean_by("time", f"{sys.argv[2]}i").over("id")
for _ in range(PASSES):
    before = time.process_time()
    means = frame.select(mean).to_series()
    print(time.process_time() - before, means.count(), means.sum())

"""The sliced protocol in Reelay. Usage: reelay_sliced.py TRACE.parquet"""

import sys
import time

import polars as pl
import reelay

OPEN, CLOSE = "{event: open, id: *id}", "{event: close, id: *id}"
PATTERN = f"forall[id]. ({CLOSE} -> pre(not {CLOSE} since {OPEN}))"

rows = pl.read_parquet(sys.argv[1]).select("event", "id").iter_rows()
events = [{"event": ("open", "close")[event], "id": str(key)} for event, key in rows]
update = reelay.discrete_timed_monitor(pattern=PATTERN, condense=False).update
before = time.process_time()
violations = [step for step, event in enumerate(events) if not update(event)["value"]]
print(time.process_time() - before, len(violations), sum(violations))

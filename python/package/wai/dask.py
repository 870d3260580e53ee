"""Fleets on a Dask cluster."""

import os
from collections.abc import Collection, Iterable, Mapping

from distributed import Client, KilledWorker

from wai._job import Duration, Job, TimeUnit, job
from wai._native import Recording
from wai._results import Fleet
from wai._rules import Path, Rules, find, listed

__all__ = ["replay_all"]


def replay_all(
    client: Client,
    rules: Rules,
    recordings: Path | Iterable[Path],
    *,
    fail_on: str | Collection[str] = "default",
    warmup: Duration = 0,
    remap: Mapping[str, str] | None = None,
    namespace: str | None = None,
    time_unit: TimeUnit | None = None,
) -> Fleet:
    """`Rules.replay_all` with a task for each recording.

    The workers need this package and the recordings. The rules travel with the tasks.
    """
    options = job(fail_on, warmup, remap, namespace, time_unit=time_unit)
    # A worker's own directory is another.
    roots = [os.path.abspath(path) for path in listed(recordings)]
    # Tasks are not pure, since a recording may have changed since the last call.
    paths, notes = client.submit(find, roots, pure=False).result()
    shared = client.submit(_identity, rules, pure=False)
    tasks = client.map(_replay, paths, rules=shared, options=options, pure=False)
    try:
        results = []
        for path, task in zip(paths, tasks, strict=True):
            try:
                results.append(task.result())
            except KilledWorker:
                results.append(rules._program.lost(path, "every worker that replayed it died"))
    finally:
        client.cancel([shared, *tasks])
    return Fleet(rules._program, results, notes)


def _identity(rules: Rules) -> Rules:
    """As a task, and not as scattered data, the rules are sent again if their worker dies."""
    return rules


def _replay(path: Path, rules: Rules, options: Job) -> Recording:
    return rules._program.replay(path, options)[0]

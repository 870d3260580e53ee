"""`explore` on other people's controllers, beside uniform sampling, CMA-ES and PSY-TaLiRo."""

import json
import math
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import tools
from harness.markdown import at_least, judged, table
from harness.race import Failure

BUDGET = 150
OURS = ["wai, frugal", "wai"]
PEERS = ["Uniform", "CMA-ES", "PSY-TaLiRo"]

# For each seed, the simulation at which each kind of failure first came.
Runs = list[list[int]]


def first(forms: list[Runs]) -> float:
    """A search that has several forms counts with its best."""
    return min(statistics.median(it[0] if it else math.inf for it in runs) for runs in forms)


def distinct(forms: list[Runs]) -> float:
    return max(statistics.mean(map(len, runs)) for runs in forms)


def gain(more: float, less: float) -> str:
    if more == 0 or less == math.inf:
        return judged("none found", False)
    if more == math.inf:
        return f"over {at_least(BUDGET / less, 2)}"
    return at_least(more / less, 2) if less else judged("alone", True)


def tables(lines: list[str], seeds: int) -> Iterator[str]:
    results: dict[str, dict[str, list[Runs]]] = {}
    for line in map(json.loads, lines):
        results.setdefault(line["problem"], {})[line["search"]] = line["forms"]
    firsts, counts = [], []
    for problem, searches in results.items():
        calls = {name: first(searches[name]) for name in OURS + PEERS}
        kinds = {name: distinct(searches[name]) for name in OURS + PEERS}
        cells = [f"{it:g}" if it < math.inf else f"over {BUDGET}" for it in calls.values()]
        firsts.append([problem, *cells, gain(min(calls[it] for it in PEERS), calls[OURS[0]])])
        cells = [f"{it:.1f}" for it in kinds.values()]
        counts.append([problem, *cells, gain(kinds[OURS[0]], max(kinds[it] for it in PEERS))])
    heading = f"Simulations to the first failure, median of {seeds} seeds"
    yield table([heading, *OURS, *PEERS, "Best peer over frugal, goal 2×"], firsts)
    heading = f"Distinct failures in {BUDGET} simulations, mean"
    yield table([heading, *OURS, *PEERS, "Frugal over best peer, goal 2×"], counts)


def python() -> Path:
    """The simulators bring many packages, so they have an environment of their own."""
    home, wanted = tools.PEERS / "falsify", Path(__file__).with_name("requirements.txt")
    if not tools.is_newer(home / wanted.name, wanted):
        tools.prepare(sys.executable, "-m", "venv", home)
        tools.prepare(home / "bin/pip", "install", "--quiet", "--requirement", wanted)
        shutil.copy(wanted, home)
    return home / "bin/python"


def run(quick: bool) -> Iterator[str]:
    seeds = 1 if quick else 10
    command = [str(python()), "-m", "workloads.falsify.race", str(BUDGET), str(seeds)]
    variables = {"PYTHONPATH": str(tools.package()), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        command, cwd=tools.BENCH, env=os.environ | variables, stdout=subprocess.PIPE, text=True
    )
    if done.returncode:
        raise Failure("the searches did not finish")
    tools.write(tools.folder("falsify") / "runs.jsonl", done.stdout)
    # The simulators print lines of their own.
    return tables([line for line in done.stdout.splitlines() if line.startswith("{")], seeds)

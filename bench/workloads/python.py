"""The Python package: a batch beside Rust, and a single step beside Reelay's binding."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import polars as pl

from harness import inputs, tools, wai
from harness.headline import Row
from harness.markdown import at_least, at_most, figure, table, times
from harness.race import Contender, race, self_timed
from workloads import gate
from workloads.timescales import SCALES, Case, properties

ROWS = 2 * inputs.MILLION
STEPS = 30_000
BATCH_GOAL = 1.2
STEP_GOAL = 3


def work(name: str) -> Path:
    return tools.folder("python") / name


def from_python(way: str, source: Path, trace: Path) -> Contender:
    script = tools.python("from_python")
    return self_timed("env", f"PYTHONPATH={tools.package()}", *script, way, source, trace)


def parquet(frame: pl.DataFrame) -> Path:
    frame.write_parquet(path := work("trace.parquet"), compression="uncompressed")
    return path


def atoms(case: Case, steps: int) -> pl.DataFrame:
    names = properties.atoms(case.name)
    return case.trace(steps).select("time", pl.col(names).cast(pl.Boolean))


def batches(gate_rules: Path) -> str:
    case = Case("RespondBQR", *SCALES[0])
    rows: list[list[str | float]] = []
    for label, rules, frame in [
        ("Gate, 12 floats", gate_rules, gate.commands(ROWS)),
        (f"{case}, 4 bools", case.rules(), atoms(case, ROWS)),
    ]:
        columns, trace = inputs.write_table(frame, work("trace.table")), parquet(frame)
        contenders = {
            feed: self_timed(tools.engine(), "count", feed, rules, columns)
            for feed in ("columns", "records")
        }
        contenders |= {it: from_python(it, rules, trace) for it in ("numpy", "arrow", "findings")}
        ns = race(ROWS, contenders, rounds=2)
        cells = [
            f"{figure(ns[way])} ({at_most(ns[way] / ns['columns'], BATCH_GOAL)})"
            for way in ("numpy", "arrow")
        ]
        laid_out = f"{figure(ns['records'])} ({times(ns['numpy'] / ns['records'])})"
        rows.append([label, ns["columns"], *cells, laid_out, ns["findings"]])
    header = ["Batch, ns per row", "Rust, same columns"]
    header += [f"{way} (goal: within {BATCH_GOAL}×)" for way in ("NumPy", "Polars")]
    return table([*header, "Rust, records laid out (NumPy over it)", "NumPy, with findings"], rows)


def for_reelay(formula: str) -> str:
    """Its prefix operators bind differently, so each gets parentheses."""
    formula = re.sub(r"\be\.(\w)", r"{\1}", formula)
    formula = re.sub(r"not \{\w\}", r"(\g<0>)", formula)
    return re.sub(r"(once|historically)\S* (\{\w\}|\([^()]*\))", r"(\g<0>)", formula)


@cache
def beside_reelay(is_random: bool) -> list[dict[str, float]]:
    each = []
    for name, formula in properties.FORMULAS.items():
        case = Case(name, *SCALES[0], is_random)
        pattern = for_reelay(formula.format(a=case.a, b=case.b))
        trace = parquet(atoms(case, STEPS))
        contenders = {
            "wai": from_python("steps", case.rules(), trace),
            "Reelay": from_python("reelay", tools.write(work("pattern.txt"), pattern), trace),
        }
        each.append(race(STEPS, contenders, rounds=1))
    return each


def means(each: list[dict[str, float]]) -> list[float]:
    return [geometric_mean(ns[side] for ns in each) for side in ("wai", "Reelay")]


def headline() -> Iterator[Row]:
    own, peer = means(beside_reelay(False))
    work = "A past-time property, one call a step from Python"
    yield Row(work, own, "Reelay", peer, STEP_GOAL, is_in_readme=True)


def steps(gate_rules: Path) -> str:
    rows: list[list[str | float]] = []
    for is_random, label in (False, "regular"), (True, "random"):
        own, peer = means(beside_reelay(is_random))
        least = min(ns["Reelay"] / ns["wai"] for ns in beside_reelay(is_random))
        label = f"Timescales, {label} traces"
        rows.append([label, own, peer, at_least(peer / own, STEP_GOAL), times(least)])
    proposals = from_python("proposals", gate_rules, parquet(gate.commands(STEPS)))
    rows.append(["Gate, 12 floats", race(STEPS, {"wai": proposals})["wai"], "", "", ""])
    return table(["One call, ns", "wai", "Reelay", f"Goal {STEP_GOAL}×", "Least of the ten"], rows)


def run(quick: bool) -> Iterator[str]:
    rules = wai.rules(work("gate.wai"), gate.source(gate.FORBIDDEN))
    yield batches(rules)
    if not quick:
        yield steps(rules)

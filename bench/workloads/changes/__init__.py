"""How much of what a controller's learning broke `wai explore --map` lists."""

import json
import math
import random
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import tools
from harness.markdown import judged, table
from harness.race import Argument, execute
from workloads.changes import learners

EXAMPLE = tools.ROOT / "examples/learning"
GOAL = 0.95
SEEDS = range(20, 23)
POINTS = 20_000


@dataclass(frozen=True)
class Case:
    name: str
    rules: Path
    domains: dict[str, tuple[float, float]]
    # The controller's command, and the last word of it in each round.
    command: list[Argument]
    stages: tuple[str, str]
    has_broken: Callable[[Sequence[float]], bool]


def example() -> Case:
    train = runpy.run_path(str(EXAMPLE / "policy.py"))["train"]
    networks = [train(stage) for stage in ("early", "late")]

    def has_broken(x: Sequence[float]) -> bool:
        limit = min(math.sqrt(2 * x[0] * x[1]), 2)
        before, after = (round(network.forward(*x)[2], 4) for network in networks)
        return bool(before <= limit < after)

    domains = {"ctx.gap": (0.0, 4.0), "ctx.grip": (0.2, 1.0)}
    command: list[Argument] = [EXAMPLE / "policy.py"]
    name, stages = "the learning example", ("early", "late")
    return Case(name, EXAMPLE / "rules.wai", domains, command, stages, has_broken)


def synthetic(name: str) -> Case:
    inputs, before, after = learners.LEARNERS[name]
    source = f"event ctx {{ x: [f64 in 0..1; {inputs}] }}\n"
    source += "action cmd { v: f64 }\nhard rule limit: cmd.v <= 1\n"
    rules = tools.write(tools.folder("changes") / f"{inputs}.wai", source)
    domains = {f"ctx.x[{at}]": (0.0, 1.0) for at in range(inputs)}
    command: list[Argument] = ["-S", learners.__file__, name]
    stages = ("before", "after")
    return Case(name, rules, domains, command, stages, lambda x: before(x) <= 1 < after(x))


def shares(case: Case, seed: int) -> tuple[float, float, float]:
    """The share of all inputs that broke, of those that is listed, and of the listed that broke."""
    saved = tools.folder("changes") / "map.json"
    saved.unlink(missing_ok=True)
    for number, stage in enumerate(case.stages):
        options = [f"--map={saved}", f"--seed={2 * seed + number}", "--timeout=60s", "--jobs=1"]
        wai: list[Argument] = [tools.cli(), "explore", case.rules, "--format=json", *options]
        text = execute(*wai, "--", sys.executable, *case.command, stage, statuses=(0, 1))[1]
    lines = (it for it in map(json.loads, text.splitlines()) if it.get("change") == "broken")
    boxes = [
        [it["bounds"].get(name, whole) for name, whole in case.domains.items()]
        for it in lines
        if it["space"] == "input"
    ]
    rng, broke, listed, both = random.Random(0), 0, 0, 0
    for _ in range(POINTS):
        x = [rng.uniform(*domain) for domain in case.domains.values()]
        has_broken = case.has_broken(x)
        is_listed = any(
            all(low <= at <= high for at, (low, high) in zip(x, box, strict=True)) for box in boxes
        )
        broke += has_broken
        listed += is_listed
        both += has_broken and is_listed
    return broke / POINTS, both / broke, both / max(listed, 1)


def run(quick: bool) -> Iterator[str]:
    rows = list[list[str | float]]()
    for case in [example(), *map(synthetic, learners.LEARNERS)]:
        broke, found, right = zip(*(shares(case, seed) for seed in SEEDS), strict=True)
        least = judged(f"{min(found):.1%}", min(found) >= GOAL)
        cells = [f"{broke[0]:.1%}", least, f"{min(right):.0%}"]
        rows.append([case.name, str(len(case.domains)), *cells])
    headings = ["Worst of three seeds", "Inputs", "Share that broke"]
    yield table([*headings, f"Of that, listed; goal: {GOAL:.0%}", "Of the listed, broke"], rows)

"""Compare wai's step-bounded past operators with Reelay's.

Usage: compare.py WAI [--formulas N] [--seed S]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import reelay  # type: ignore[import-untyped]

ATOMS = "pqrs"
STEPS = 1500
# How often each atom is true. A wide window needs rare or steady atoms to go both ways.
DENSITIES = [
    (0.5, 0.5, 0.5, 0.5),
    (0.02, 0.02, 0.1, 0.05),
    (0.98, 0.02, 0.1, 0.05),
    (0.15, 0.1, 0.3, 0.15),
    (0.002, 0.002, 0.05, 0.01),
    (0.998, 0.002, 0.05, 0.01),
]

Step = dict[str, bool]


@dataclass(frozen=True)
class Formula:
    """Text with every operator in parentheses and atoms such as `{p}`, as Reelay spells it."""

    name: str
    text: str

    def wai(self) -> str:
        atoms = {atom: f"e.{atom}" for atom in ATOMS}
        return self.text.format(**atoms).replace("pre ", "prev ")


def timescales(a: int, b: int) -> list[Formula]:
    """The ten properties of the Timescales benchmark (Ulus, 2019)."""
    p, q, r, s = (f"{{{atom}}}" for atom in ATOMS)
    scope = f"({r} and (not {q}) and (once {q}))"
    response = f"(({s} -> (once[{a}:{b}] {p})) and (not ((not {s}) since[{b}:] {p})))"
    texts = {
        "AbsentAQ": f"(once[:{b}] {q}) -> ((not {p}) since {q})",
        "AbsentBR": f"{r} -> (historically[:{b}] (not {p}))",
        "AbsentBQR": f"{scope} -> ((not {p}) since[{a}:{b}] {q})",
        "AlwaysAQ": f"(once[:{b}] {q}) -> ({p} since {q})",
        "AlwaysBR": f"{r} -> (historically[:{b}] {p})",
        "AlwaysBQR": f"{scope} -> ({p} since[{a}:{b}] {q})",
        "RecurGLB": f"once[:{b}] {p}",
        "RecurBQR": f"{scope} -> ((once[:{b}] ({p} or {q})) since {q})",
        "RespondGLB": response,
        "RespondBQR": f"{scope} -> ({response} since {q})",
    }
    return [Formula(f"{name}_{b}", text) for name, text in texts.items()]


def random_bound(rng: random.Random) -> str:
    # Reelay reads an upper bound of 0 as none.
    high = rng.choice([1, 2, 3, 7, 63, 64, 65, 200])
    low = rng.choice([0, 1, high // 2, high])
    return rng.choice(["", f"[:{high}]", f"[{low}:]", f"[{low}:{high}]"])


def random_text(rng: random.Random, depth: int) -> str:
    if depth == 0:
        return f"{{{rng.choice(ATOMS)}}}"
    word = rng.choice(
        ["not", "pre", "once", "historically", "since", "since", "and", "or", "->"]
    )
    bound = random_bound(rng) if word in ("once", "historically", "since") else ""
    is_infix = word in ("since", "and", "or", "->")
    left = random_text(rng, rng.randrange(depth)) + " " if is_infix else ""
    return f"({left}{word}{bound} {random_text(rng, depth - 1)})"


def make_traces(rng: random.Random) -> list[list[Step]]:
    def step(densities: tuple[float, ...]) -> Step:
        pairs = zip(ATOMS, densities, strict=True)
        return {atom: rng.random() < density for atom, density in pairs}

    traces = [[step(densities) for _ in range(STEPS)] for densities in DENSITIES]
    # Chance seldom leaves the widest window empty inside a scope.
    silence = [step((0, 1, 0, 0))] + [step((0, 0, 0.5, 0)) for _ in range(STEPS - 1)]
    return [*traces, silence]


def wai_violations(
    wai: str, formulas: list[Formula], trace: list[Step]
) -> dict[str, set[int]]:
    fields = ", ".join(f"{atom}: bool" for atom in ATOMS)
    source = [f"event e {{ {fields} }}"]
    source += [f"hard property {formula.name}: {formula.wai()}" for formula in formulas]
    records = [json.dumps({"time_s": time, **step}) for time, step in enumerate(trace)]
    with tempfile.TemporaryDirectory() as folder:
        rules, recording = Path(folder, "rules.wai"), Path(folder, "trace.jsonl")
        rules.write_text("\n".join(source) + "\n")
        recording.write_text("\n".join(records) + "\n")
        command = [wai, "run", str(rules), str(recording), "--format", "json"]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode not in (0, 1):
        sys.exit(f"wai exited with {run.returncode}:\n{run.stdout}{run.stderr}")
    violations: dict[str, set[int]] = {formula.name: set() for formula in formulas}
    for line in map(json.loads, run.stdout.splitlines()):
        if line["kind"] == "violation":
            violations[line["check"]].add(line["step"])
        elif line["kind"] != "summary":
            sys.exit(f"unexpected output: {line}")
    return violations


def reelay_violations(formula: Formula, trace: list[Step]) -> set[int]:
    monitor = reelay.discrete_timed_monitor(pattern=formula.text, condense=False)
    return {
        index for index, step in enumerate(trace) if not monitor.update(step)["value"]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wai", help="the path of the wai binary")
    parser.add_argument(
        "--formulas", type=int, default=150, help="how many random formulas"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    rng = random.Random(arguments.seed)
    properties = timescales(3, 10) + timescales(30, 100) + timescales(300, 1000)
    formulas = properties + [
        Formula(f"random_{index}", random_text(rng, rng.randint(1, 4)))
        for index in range(arguments.formulas)
    ]
    violated: set[Formula] = set()
    traces = make_traces(rng)
    for index, trace in enumerate(traces):
        found = wai_violations(arguments.wai, formulas, trace)
        for formula in formulas:
            expected = reelay_violations(formula, trace)
            if differing := expected ^ found[formula.name]:
                sys.exit(
                    f"{formula.wai()} differs at step {min(differing)} of trace {index}"
                )
            if expected:
                violated.add(formula)
    if untested := [formula.name for formula in properties if formula not in violated]:
        sys.exit(f"no trace violates {', '.join(untested)}")
    print(f"wai and Reelay agree on {len(formulas) * len(traces) * STEPS} verdicts")


if __name__ == "__main__":
    main()

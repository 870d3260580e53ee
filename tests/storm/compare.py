"""Compare `wai simulate --exact` with Storm, which works in fractions where it can.

Usage: compare.py WAI [--models N] [--seed S]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import stormpy  # type: ignore[import-untyped]

FORAGERS = Path(__file__).parents[2] / "examples/swarm/foragers.wai"
# Storm's question for each estimate's `of`, with gaps for `min` or `max` and for the horizon.
BOUNDED = {
    "check": 'P{}=? [F<={} "bad"]',
    "ever": 'P{}=? [F<={} "goal"]',
    "at": 'R{{"goal"}}{}=? [I={}]',
    "mean": 'R{{"value"}}{}=? [I={}]',
}
FOREVER = {
    "check": 'P{}=? [F "bad"]',
    "ever": 'P{}=? [F "goal"]',
    "at": 'R{{"goal"}}{}=? [LRA]',
    "mean": 'R{{"value"}}{}=? [LRA]',
}


@dataclass(frozen=True)
class Twins:
    """One model in both languages. A step of wai's takes `beats` of Storm's."""

    wai: str
    options: list[str]
    prism: str
    beats: int = 1


def foragers(robots: int) -> Twins:
    """wai counts the robots in each state, and Storm follows each robot."""

    def count(*states: int) -> str:
        each = (f"(r{at}={state}?1:0)" for at in range(robots) for state in states)
        return f"({'+'.join(each)})"

    copies = (
        f"module robot{at} = robot0 [r0=r{at}] endmodule" for at in range(1, robots)
    )
    # A reward cannot be negative, so each robot is given 50.
    power = f"12.5*{count(2)} - 50*{count(0, 1)} - 4*{count(3)} - 2*{count(4)}"
    prism = f"""dtmc
        module robot0
          r0: [0..4] init 0;
          [go] r0=0 -> 0.5: (r0'=1) + 0.01: (r0'=3) + 0.49: true;
          [go] r0=1 -> 0.8: (r0'=2) + 0.1: (r0'=0) + 0.1: true;
          [go] r0=2 | r0=3 -> 0.05: (r0'=4) + 0.95: true;
          [go] r0=4 -> 0.02: (r0'=0) + 0.98: true;
        endmodule
        {" ".join(copies)}
        label "bad" = {count(4)}={robots};
        label "goal" = {count(3)}>=2;
        rewards "goal" {count(3)}>=2: 1; endrewards
        rewards "value" true: {power} + {50 * robots}; endrewards"""
    options = [f"--set=ROBOTS={robots}", "--ever=homing >= 2", "--expect=homing >= 2"]
    options.append(f"--expect=power + {50 * robots}")
    return Twins(FORAGERS.read_text(), options, prism)


def random_twins(rng: random.Random) -> Twins:
    """A step has a choice, a draw, a choice that reads it, and a draw that may be ruled out."""
    states = rng.randint(3, 14)
    early, late = rng.choice([(1, 1), (1, 1), (2, 1), (3, 1), (1, 2), (2, 2)])
    # With a short reach a model has many components, and with traps it has many ends.
    reach, traps = (
        rng.choice([1, 2, states]),
        rng.sample(range(1, states), rng.randint(0, 2)),
    )
    ways = [rng.randint(1, early) for _ in range(states)]
    firsts = [[rng.randint(1, 4), rng.choice([0, 1, 3])] for _ in range(states * early)]
    turns = [rng.randint(1, late) for _ in range(states * early * 2)]
    seconds = [
        [rng.randint(1, 9), rng.choice([0, 0, 2])] for _ in range(len(turns) * late)
    ]
    places = [at // (early * late * 4) for at in range(len(seconds) * 2)]
    targets = [
        at if at in traps else max(0, min(states - 1, at + rng.randint(-reach, reach)))
        for at in places
    ]
    # Storm's twin has no assumption, so its chances are conditioned here.
    barred = [late == 1 and rng.random() < 0.3 for _ in turns]
    values = [rng.randint(0, 9) for _ in range(states)]
    goal, bad = rng.randrange(states), rng.randrange(states)

    def choice(options: int, limit: str) -> str:
        return (
            f"choose(i for i in 0..{options - 1} if i < {limit})"
            if options > 1
            else "0"
        )

    def weights(table: list[list[int]], index: str) -> str:
        return ", ".join(
            f"({[row[at] for row in table]}[{index}] ?? 1)" for at in range(2)
        )

    wai = f"""event step every 1 s
        var s: int in 0..{states - 1} = 0
        let way = {choice(early, f"{ways}[s]")}
        let a = s * {early} + way
        let first = categorical([{weights(firsts, "a")}])
        let b = a * 2 + first
        let turn = {choice(late, f"{turns}[b]")}
        let c = b * {late} + turn
        let second = categorical([{weights(seconds, "c")}])
        assume open on step: second == 0 or {[int(it) for it in barred]}[b] == 0
        rule move: set s = {targets}[c * 2 + second]
        let value = {values}[s]
        soft rule good: s != {bad}
        """

    def kept(b: int, turn: int) -> list[Fraction]:
        both = seconds[b * late + turn]
        return [
            Fraction(both[0], sum(both)),
            Fraction(0 if barred[b] else both[1], sum(both)),
        ]

    def command(guard: str, chances: list[Fraction], updates: list[str]) -> str:
        pairs = zip(chances, updates, strict=True)
        branches = (f"{p / sum(chances)}: {update}" for p, update in pairs if p)
        return f"[] {guard} -> {' + '.join(branches)};"

    commands = []
    for s in range(states):
        for a in range(s * early, s * early + ways[s]):
            bs = [2 * a, 2 * a + 1]
            chances = [firsts[a][b % 2] * sum(kept(b, 0), Fraction()) for b in bs]
            commands.append(
                command(f"b=-1 & s={s}", chances, [f"(b'={b})" for b in bs])
            )
            for b, turn in [(it, at) for it in bs for at in range(turns[it])]:
                ends = targets[(b * late + turn) * 2 :][:2]
                updates = [f"(b'=-1) & (s'={end})" for end in ends]
                commands.append(command(f"b={b}", kept(b, turn), updates))
    prism = f"""{"mdp" if early * late > 1 else "dtmc"}
        module world
          s: [0..{states - 1}] init 0;
          b: [-1..{len(turns)}] init -1;
          {" ".join(commands)}
        endmodule
        label "bad" = s={bad};
        label "goal" = s={goal};
        rewards "goal" s={goal}: 1; endrewards
        rewards "value" {" ".join(f"s={s}: {it};" for s, it in enumerate(values))} endrewards"""
    options = [f"--ever=s == {goal}", f"--expect=s == {goal}", "--expect=value"]
    return Twins(wai, options, prism, beats=2)


def differences(
    wai: str, twins: Twins, steps: int, is_small: bool
) -> Iterator[str | None]:
    """For each estimate, how it differs from Storm's result, if it does."""
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "model.wai"), Path(folder, "model.prism")
        ours.write_text(twins.wai)
        theirs.write_text(twins.prism)
        program = stormpy.parse_prism_program(str(theirs))
        lines: list[dict[str, Any]] = []
        for horizon in (
            [f"--steps={steps}", f"--every={steps // 2}s"],
            ["--until=forever"],
        ):
            command = [wai, "simulate", str(ours), "--exact", "--format=json", *horizon]
            done = subprocess.run(
                [*command, *twins.options], check=False, capture_output=True, text=True
            )
            if done.returncode != 0:
                sys.exit(f"{twins.wai}\n{command} failed:\n{done.stdout}{done.stderr}")
            lines += map(json.loads, done.stdout.splitlines())
    model = stormpy.build_model[stormpy.Rational if is_small else float](program)
    environment = None if is_small else stormpy.environments.sound()
    for line in (line for line in lines if line["kind"] == "estimate"):
        extreme = {"least": "min", "greatest": "max", None: ""}[line.get("choices")]
        if line["time"] is None:
            formula = FOREVER[line["of"]].format(extreme)
        else:
            formula = BOUNDED[line["of"]].format(
                extreme, round(line["time"]) * twins.beats
            )
        (question,) = stormpy.parse_properties(formula, program)
        result = stormpy.model_checking(model, question, environment=environment)
        truth = Fraction(str(result.get_value(model.initial_states[0])))
        leeway = 0 if is_small else 2e-6 if line["time"] is None else 1e-12
        low, high = (Fraction(line[end]) for end in ("low", "high"))
        holds = (
            low - Fraction(leeway) * truth <= truth <= high + Fraction(leeway) * truth
        )
        is_tight = (
            high - low <= (2e-6 if line["time"] is None else 1e-9) * truth + 1e-250
        )
        yield None if holds and is_tight else f"{formula} is {float(truth)}, not {line}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wai")
    parser.add_argument("--models", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cases = [(foragers(2), 20, True), (foragers(4), 100, False)]
    seeds = range(options.seed, options.seed + options.models)
    cases += [(random_twins(random.Random(seed)), 12, True) for seed in seeds]
    compared = 0
    for twins, steps, is_small in cases:
        results = list(differences(options.wai, twins, steps, is_small))
        if any(results) or len(results) < 4 * len(BOUNDED):
            print(twins.wai, twins.prism, *filter(None, results), sep="\n")
            return 1
        compared += len(results)
    print(f"{compared} results of {len(cases)} models agree with Storm's")
    return 0


if __name__ == "__main__":
    sys.exit(main())

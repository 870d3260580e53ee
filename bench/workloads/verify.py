"""Proving generated rule sets, beside one plain Z3 query for each question over the whole file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from harness import inputs, tools
from harness.markdown import at_least, figure, judged, table
from harness.race import Argument, Result, process, race

QUESTIONS = ("satisfiable", "dilemma_free", "fallback_safe")
RULES_PER_AXIS = 10
# The plain queries get this long each, and their time is then a lower bound.
PLAIN_SECONDS = 30


@dataclass
class Rule:
    """`if sensor < threshold then a * first + b * second <= limit`"""

    sensor: int
    threshold: float
    terms: list[tuple[float, int]]
    limit: float


def random_rules(count: int, seed: int) -> list[Rule]:
    """Each rule limits one or two neighbouring axes. Standing still satisfies them all."""
    random, axes = inputs.generator(seed), count // RULES_PER_AXIS

    def rule() -> Rule:
        first = int(random.integers(axes))
        limited = [first] if random.random() < 0.5 else sorted({first, min(first ^ 1, axes - 1)})
        terms = [(round(random.uniform(0.5, 2) * random.choice([-1, 1]), 2), a) for a in limited]
        threshold, limit = (round(random.uniform(0.1, 9), 2) for _ in range(2))
        return Rule(int(random.integers(2 * axes)), threshold, terms, limit)

    return [rule() for _ in range(count)]


def with_dilemma(rules: list[Rule]) -> list[Rule]:
    """Two more rules, which leave no action while two sensors are both low."""
    return [*rules, Rule(0, 0.05, [(1, 0)], -1), Rule(1, 0.05, [(-1, 0)], 0.5)]


def source(rules: list[Rule], axes: int) -> str:
    sensors = ", ".join(f"s{i}: f64 in 0..10" for i in range(2 * axes))
    fields = ", ".join(f"a{i}: f64 in -10..10" for i in range(axes))
    lines = [f"event world {{ {sensors} }}", f"action cmd {{ {fields} }} fallback zero"]
    for index, rule in enumerate(rules):
        total = " + ".join(f"{weight} * cmd.a{axis}" for weight, axis in rule.terms)
        premise = f"world.s{rule.sensor} < {rule.threshold}"
        lines.append(f"hard rule r{index}: if {premise} then {total} <= {rule.limit}")
    return "\n".join(lines)


def plain(rules: list[Rule], axes: int) -> str:
    """Over the reals, with no rounding, no unknown values and no witness."""

    def number(value: float) -> str:
        return f"(- {-value:.2f})" if value < 0 else f"{value:.2f}"

    def holds(rule: Rule) -> str:
        total = " ".join(f"(* {number(weight)} a{axis})" for weight, axis in rule.terms)
        premise = f"(< s{rule.sensor} {number(rule.threshold)})"
        return f"(=> {premise} (<= (+ 0.0 {total}) {number(rule.limit)}))"

    domains = " ".join(f"(<= (- 10.0) a{i} 10.0)" for i in range(axes))
    permitted = f"(and {domains} {' '.join(map(holds, rules))})"
    bound = " ".join(f"(a{i} Real)" for i in range(axes))
    zeros = " ".join(f"(a{i} 0.0)" for i in range(axes))
    free = "".join(f"(declare-const a{i} Real)" for i in range(axes))
    world = "".join(
        f"(declare-const s{i} Real)(assert (<= 0.0 s{i} 10.0))" for i in range(2 * axes)
    )
    queries = [
        f"{free}(assert {permitted})",
        f"(assert (forall ({bound}) (not {permitted})))",
        f"(assert (not (let ({zeros}) {permitted})))",
    ]
    return "\n".join(f"{world}{query}(check-sat)(reset)" for query in queries)


def verdicts(text: str) -> Result:
    """For each question, 1 if it is proved."""
    lines = [json.loads(line) for line in text.splitlines()]
    statuses = {line["question"]: line["status"] for line in lines if line["kind"] == "result"}
    # With no fallback, the last is not asked.
    asked = [name for name in QUESTIONS if name in statuses]
    return tuple({"proved": 1, "refuted": 0}.get(statuses[name], -1) for name in asked)


def stateless(quick: bool) -> str:
    folder, rows = tools.folder("verify"), list[list[str | float]]()
    for count, goal in (50, 0.1), (1000, 2.0):
        for is_faulty in False, True:
            rules, axes = random_rules(count, count + is_faulty), count // RULES_PER_AXIS
            rules = with_dilemma(rules) if is_faulty else rules
            name = f"{count}{'-dilemma' * is_faulty}"
            path = tools.write(folder / f"{name}.wai", source(rules, axes))
            command: list[Argument] = [tools.cli(), "verify", path, "--format", "json"]
            expected = (1, int(not is_faulty), int(not is_faulty))
            contenders = {
                "questions": process(*command, "--no-warnings", read=verdicts, statuses=(0, 1)),
                "all": process(*command, read=verdicts, statuses=(0, 1)),
            }
            ns = race(1, contenders, rounds=3, expected=expected)
            cells: list[str | float] = [
                judged(figure(ns[key] / 1e6), ns[key] < goal * 1e9) for key in contenders
            ]
            cells += [
                f"{goal * 1000:,.0f}",
                *(["", ""] if quick else peer(rules, count, ns, expected)),
            ]
            rows.append([f"{count:,} rules{', with a dilemma' * is_faulty}", *cells])
    header = ["Whole process, ms", "Questions", "With warnings", "Goal", "Plain Z3", "Ratio"]
    return table(header, rows)


def peer(rules: list[Rule], count: int, ns: dict[str, float], expected: Result) -> list[str]:
    tools.debian("z3")
    path = tools.write(tools.folder("verify") / "plain.smt2", plain(rules, count // RULES_PER_AXIS))
    gave_up = []

    def read(text: str) -> Result:
        answers = list(zip(text.split(), ("sat", "unsat", "unsat"), expected, strict=True))
        gave_up.append("unknown" in text)
        return tuple(hoped if it == "unknown" else int(it == yes) for it, yes, hoped in answers)

    contender = process("z3", f"-t:{PLAIN_SECONDS * 1000}", path, read=read)
    cost = race(1, {"z3": contender}, rounds=1, expected=expected)["z3"]
    ratio = cost / ns["questions"]
    shown = at_least(ratio, 5) if count == 1000 else f"{figure(ratio)}×"
    return [f"{'over ' * any(gave_up)}{text}" for text in (figure(cost / 1e6), shown)]


def requirements(count: int) -> str:
    """Latched faults, each of which forces one output and excludes another."""
    inputs_ = ", ".join(f"fault{i}: bool" for i in range(count // 3))
    outputs = ", ".join(f"safe{i}: bool, run{i}: bool" for i in range(count // 3))
    lines = [f"event status {{ reset: bool, {inputs_} }}", f"action mode {{ {outputs} }}"]
    for i in range(count // 3):
        latched = f"((not status.reset) since status.fault{i})"
        calm = f"historically[0:3] not status.fault{i}"
        lines += [
            f"hard rule latch{i} on status, mode: {latched} -> mode.safe{i}",
            f"hard rule apart{i}: not (mode.safe{i} and mode.run{i})",
            f"hard rule resume{i} on status, mode: status.reset and {calm} -> mode.run{i}",
        ]
    return "\n".join(lines)


def stateful() -> str:
    path = tools.write(tools.folder("verify") / "stateful.wai", requirements(12))
    contender = process(tools.cli(), "verify", path, "--format", "json", read=verdicts)
    ms = race(1, {"wai": contender}, rounds=3, expected=(1, 1))["wai"] / 1e6
    row = ["12 boolean requirements with past operators", judged(figure(ms), ms < 500), "500"]
    return table(["Whole process, ms", "With warnings", "Goal"], [row])


def run(quick: bool) -> Iterator[str]:
    yield stateless(quick)
    yield stateful()

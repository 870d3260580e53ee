"""From source text to the first verdict as the rules grow, and memory as the trace grows."""

import operator
from collections.abc import Iterator

from harness import inputs, tools, wai
from harness.markdown import at_most, figure, judged, table
from harness.race import execute, race
from workloads import gate

# The most that memory may grow by and still be called flat.
FLAT = 1.1
COMPARISONS = {"<": operator.lt, ">": operator.gt}


def random_rules(count: int, command: dict[str, float]) -> tuple[list[str], list[bool]]:
    """Forbidden conditions of two comparisons, all different, and which the command meets."""
    random = inputs.generator(1)
    fields, signs = list(gate.RANGES), list(COMPARISONS)

    def comparison() -> tuple[str, bool]:
        field, sign = fields[random.integers(len(fields))], signs[random.integers(len(signs))]
        bound = f"{random.uniform(*gate.RANGES[field]):.6f}"
        return f"{field} {sign} {bound}", COMPARISONS[sign](command[field], float(bound))

    pairs = [(comparison(), comparison()) for _ in range(count)]
    return [f"{a[0]} and {b[0]}" for a, b in pairs], [a[1] and b[1] for a, b in pairs]


def start_up() -> str:
    folder, command = tools.folder("compile"), gate.commands(1)
    trace = inputs.write_table(command, folder / "one.table")
    csv = inputs.write_csv(command, folder / "one.csv", gate.DECIMALS)
    rows: list[list[str | float]] = []
    for count, goal in (20, 10), (1000, 100), (10_000, 1000):
        forbidden, is_met = random_rules(count, command.row(0, named=True))
        rules = wai.rules(folder / f"{count}.wai", gate.source(forbidden))
        mask = sum(met << bit for bit, met in enumerate(is_met[:64]))
        library = {"wai": wai.engine(rules, trace, "actions", "start")}
        whole = {"wai": wai.summary(rules, csv, lambda summary: tuple(wai.violated(summary)))}
        costs = [
            race(1, library, rounds=1, expected=(int(any(is_met)), mask))["wai"] / 1e6,
            race(1, whole, expected=tuple(map(int, is_met)))["wai"] / 1e6,
        ]
        cells = [judged(figure(ms), ms < goal) for ms in costs]
        rows.append([f"{count:,} rules", *cells, f"{goal:,}"])
    return table(["Source to first verdict, ms", "Library", "Whole process", "Goal"], rows)


def memory() -> str:
    tools.debian("time")
    folder = tools.folder("compile")
    rules = wai.rules(folder / "gate.wai", gate.source(gate.FORBIDDEN))
    lengths, peak = (300_000, 3_000_000), folder / "peak.txt"
    peaks: dict[str, list[float]] = {}
    for length in lengths:
        csv = inputs.write_csv(gate.commands(length), folder / "long.csv", gate.DECIMALS)
        modes = {
            "Summary": wai.summary_command(rules, csv),
            "Text": wai.text_command(rules, csv),
        }
        for mode, command in modes.items():
            # A child of this process would inherit its peak.
            execute("time", "-q", "-f", "%M", "-o", peak, *command, statuses=wai.STATUSES)
            peaks.setdefault(mode, []).append(int(peak.read_text()) / 1024)
    rows: list[list[str | float]] = [
        [mode, short, long, at_most(long / short, FLAT)] for mode, (short, long) in peaks.items()
    ]
    events = [f"{length:,} events" for length in lengths]
    return table(["Peak resident MiB", *events, f"Goal: within {FLAT}×"], rows)


def run(_quick: bool) -> Iterator[str]:
    yield start_up()
    yield memory()

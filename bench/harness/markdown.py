"""Tables, figures and ratios."""

from collections.abc import Iterable, Sequence


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[str | float]],
    text_columns: Sequence[int] = (0,),
) -> str:
    lines = [header, ["---" if at in text_columns else "---:" for at in range(len(header))]]
    lines += [[cell if isinstance(cell, str) else figure(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}×"


def at_least(ratio: float, goal: float) -> str:
    return judged(times(ratio), ratio >= goal)


def at_most(ratio: float, goal: float) -> str:
    return judged(times(ratio), ratio <= goal)


def judged(text: str, is_met: bool) -> str:
    return f"{text} {'✓' if is_met else '✗'}"


def speedups(title: str, ns: dict[str, float], goals: dict[str, float]) -> str:
    """One row a contender, with its cost as a multiple of the first one's."""
    (first, base), *others = ns.items()
    rows: list[list[str | float]] = [[first, base, "", ""]]
    for name, cost in others:
        goal = goals.get(name)
        ratio = at_least(cost / base, goal) if goal else times(cost / base)
        rows.append([name, cost, ratio, f"{goal:g}×" if goal else ""])
    return table([title, "ns per event", "Over the first row", "Goal"], rows)

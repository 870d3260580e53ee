"""wai as a contender."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from harness import tools
from harness.race import Argument, Contender, Failure, Refused, Result, execute, process, self_timed

Sink = Literal["actions", "violations", "obligations", "rows"]

# 1 is for findings.
STATUSES = (0, 1)


def rules(path: Path, source: str) -> Path:
    """Writes a rule file and makes sure that it compiles."""
    tools.write(path, source)
    if problems := execute(tools.engine(), "check", path)[1]:
        raise Refused(problems.strip())
    return path


def engine(
    rules: Path,
    table: Path,
    sink: Sink,
    feed: Literal["batch", "lanes", "each", "refill", "start"] = "batch",
) -> Contender:
    return self_timed(tools.engine(), feed, sink, rules, table)


def summary_command(rules: Path, trace: Path) -> list[Argument]:
    return [*text_command(rules, trace), "--summary", "--format", "json"]


def text_command(rules: Path, trace: Path) -> list[Argument]:
    return [tools.cli(), "run", rules, trace]


def summary(rules: Path, trace: Path, read: Callable[[Any], Result], *more: Argument) -> Contender:
    """The whole process; `read` takes the result from the summary."""
    command = summary_command(rules, trace)
    return process(*command, *more, read=lambda text: read(json.loads(text)), statuses=STATUSES)


def violated(summary: Any) -> list[int]:  # noqa: ANN401
    """How often each check was violated, in the order of their names."""
    checks = [counts for _, counts in sorted(summary["checks"].items())]
    if any(counts["unknown"] for counts in checks):
        raise Failure(f"a check was unknown: {summary}")
    return [counts["violated"] for counts in checks]

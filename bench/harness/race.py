"""Runs contenders on one input, keeps each one's best CPU time and compares their results."""

import math
import os
import resource
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

Result = tuple[int | float, ...]
Argument = str | int | Path

# What each timed process is run under, such as `chrt -r 1` on a busy machine.
UNDER = shlex.split(os.environ.get("UNDER", ""))


class Failure(Exception):
    """A tool failed, or contenders disagree."""


class Refused(Exception):
    """wai does not compile a workload's source."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    result: Result


Contender = Callable[[], Sample]


def execute(*command: Argument, statuses: tuple[int, ...] = (0,)) -> tuple[float, str]:
    """Returns the command's CPU seconds, user and system, and what it printed, to a file."""
    with tempfile.TemporaryFile("w+") as output:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(list(map(str, command)), stdout=output, stderr=subprocess.PIPE)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        output.seek(0)
        text = output.read()
    if done.returncode not in statuses:
        said = text[-2000:] + done.stderr.decode()
        raise Failure(f"`{' '.join(done.args)}` exited with {done.returncode}\n{said}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, text


def self_timed(*command: Argument) -> Contender:
    """A program that times its own passes, and prints lines of CPU seconds and then a result."""

    def parse(line: str) -> Sample:
        seconds, *result = line.split()
        return Sample(float(seconds), tuple(int(x) if x.isdigit() else float(x) for x in result))

    def sample() -> Sample:
        return min(map(parse, execute(*UNDER, *command)[1].splitlines()), key=lambda s: s.seconds)

    return sample


def process(
    *command: Argument, read: Callable[[str], Result], statuses: tuple[int, ...] = (0,)
) -> Contender:
    """A program that is timed from start to exit; `read` finds the result in its output."""

    def sample() -> Sample:
        seconds, text = execute(*UNDER, *command, statuses=statuses)
        return Sample(seconds, read(text))

    return sample


def race(
    events: int,
    contenders: Mapping[str, Contender],
    rounds: int = 3,
    expected: Result | None = None,
) -> dict[str, float]:
    """Returns each contender's best nanoseconds per event. They take turns, to share any noise.

    Every result must equal `expected`, or without one the first contender's.
    """
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(rounds):
        for name, contender in contenders.items():
            sample = contender()
            expected = expected or sample.result
            if not agree(expected, sample.result):
                raise Failure(f"of {list(best)}, {name} gives {sample.result}, not {expected}")
            best[name] = min(best[name], sample.seconds * 1e9 / events)
    return best


def agree(left: Result, right: Result) -> bool:
    """Integers must be equal. Sums of floats may differ by the order of their rounding."""
    return len(left) == len(right) and all(
        a == b if isinstance(a, int) and isinstance(b, int) else math.isclose(a, b, rel_tol=1e-9)
        for a, b in zip(left, right, strict=True)
    )

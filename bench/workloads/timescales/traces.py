"""Traces for the ten properties. A step is a byte with a bit for each atom."""

import random
from collections.abc import Callable

import numpy as np
import polars as pl

from harness import inputs

IDLE, P, Q, R, S = (bytes([bits]) for bits in (0, 1, 2, 4, 8))
PQ, PR = bytes([1 | 2]), bytes([1 | 4])
LOW_BIT = bytes(byte & 1 for byte in range(256))


def regular(name: str, a: int, b: int, steps: int) -> pl.DataFrame:
    """Repeats the pattern that Timescales gives the property, which never violates it."""
    dice = random.Random(2019)
    between = dice.randint

    def noise(count: int) -> bytes:
        return dice.randbytes(count).translate(LOW_BIT)

    def several(part: Callable[[], bytes]) -> bytes:
        return b"".join(part() for _ in range(between(1, 7)))

    def gap() -> bytes:
        return IDLE * between(0, b - 1)

    def response() -> bytes:
        return P + IDLE * between(a, b - 1) + S

    patterns: dict[str, Callable[[], bytes]] = {
        "AbsentAQ": lambda: Q + IDLE * b + noise(b),
        "AbsentBR": lambda: noise(b) + IDLE * b + R,
        "AbsentBQR": lambda: Q + IDLE * between(a, b - 1) + R + noise(1),
        "AlwaysAQ": lambda: PQ + P * b + noise(b),
        "AlwaysBR": lambda: noise(b) + P * b + PR,
        "AlwaysBQR": lambda: PQ + P * between(a, b - 1) + PR + IDLE,
        "RecurGLB": lambda: P + gap(),
        "RecurBQR": lambda: Q + several(lambda: gap() + P) + gap() + R,
        "RespondGLB": response,
        "RespondBQR": lambda: Q + several(response) + R,
    }
    trace = bytearray()
    while len(trace) < steps:
        trace += patterns[name]()
    return frame(bytes(trace[:steps]))


def coin_flips(steps: int) -> pl.DataFrame:
    """Every atom is a fair coin, so branches mispredict and violations are common."""
    return frame(inputs.generator().bytes(steps))


def frame(steps: bytes) -> pl.DataFrame:
    bits = np.frombuffer(steps, np.uint8)
    atoms = {atom: bits >> index & 1 == 1 for index, atom in enumerate("pqrs")}
    return pl.DataFrame({"time": np.arange(len(steps)) * inputs.SECOND} | atoms)

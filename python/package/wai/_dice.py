"""A NumPy generator whose numbers a search chooses, for an environment's `np_random`."""

# NumPy's own signatures take anything.
# ruff: noqa: ANN401

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

BELOW_ONE = np.nextafter(1.0, 0.0)


class Dice(np.random.Generator):
    """Every number comes from a standard `uniform` or `normal` one, which it counts.

    Those that it has not been dealt, and those of its other methods, come from the seed.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))
        self._untouched = self.bit_generator.state
        self.deal({}, "")

    def deal(self, draws: Mapping[str, Any], prefix: str) -> None:
        """Its next numbers are the draws named `PREFIX.uniform[0]` and so on."""
        self._draws, self._prefix = draws, prefix
        self.counts: Counter[str] = Counter()

    def rewind(self) -> bool:
        """Says whether any number had come from the seed."""
        was_used = self.bit_generator.state != self._untouched
        self.bit_generator.state = self._untouched
        return was_used

    def _standard(self, kind: str, size: Any, *parameters: Any) -> Any:
        numbers = np.empty(np.broadcast(0, *parameters).shape if size is None else size)
        for at in range(numbers.size):
            number = self._draws.get(f"{self._prefix}.{kind}[{self.counts[kind]}]")
            self.counts[kind] += 1
            if kind == "uniform":
                numbers.flat[at] = super().random() if number is None else min(number, BELOW_ONE)
            else:
                numbers.flat[at] = super().standard_normal() if number is None else number
        return numbers if numbers.ndim or size is not None else float(numbers)

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if out is not None:
            return super().random(size, dtype, out)
        numbers = self._standard("uniform", size)
        below_one = np.nextafter(np.ones((), dtype), np.zeros((), dtype))
        return numbers if size is None else np.minimum(numbers.astype(dtype), below_one)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if out is not None:
            return super().standard_normal(size, dtype, out)
        numbers = self._standard("normal", size)
        return numbers if size is None else numbers.astype(dtype)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self._standard("uniform", size, low, high)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + np.multiply(scale, self._standard("normal", size, loc, scale))

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        count = np.subtract(high, low, dtype=float) + endpoint
        if np.any(count < 1) or np.any(count > 2**52):
            return super().integers(low, high, size, dtype, endpoint)
        steps = np.floor(count * self._standard("uniform", size, low, high))
        return np.asarray(low + steps).astype(dtype)[()]

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        if not replace or axis != 0 or np.size(a) == 0:
            return super().choice(a, size, replace, p, axis, shuffle)
        count = int(a) if np.ndim(a) == 0 else len(a)
        if p is None:
            at = self.integers(count, size=size)
        else:
            sums = np.cumsum(p)
            at = np.searchsorted(sums / sums[-1], self._standard("uniform", size), side="right")
        return at if np.ndim(a) == 0 else np.asarray(a)[at]

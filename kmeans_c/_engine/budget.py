"""Keeps a call within its memory: what searches may keep, and where per-row arrays live.

Rows are read where they lie, so these two decide all that grows with their number.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kmeans_c._engine import machine, plan

FREE_SHARE = 0.75  # of the free memory, by default; the rest is left to the caller
ARRAYS = 6  # labels, k-means++'s distances and flags, weights, and cosine's factors and weights
BLOCK_ROWS = 1 << 17  # the most that a step with per-row temporaries takes at a time
THREAD_BYTES = 1 << 19  # a thread's converted and coded rows
STACK_BYTES = 8 << 20  # barely touched, but the system's limits count all of it


class Budget:
    """The bytes that one call on `n` rows of `d` columns may add. No limit changes a result."""

    __slots__ = ("d", "limit", "n", "stack")

    def __init__(self, n: int, d: float, max_memory: int | None = None) -> None:
        self.n, self.d, self.limit, self.stack = n, int(d), max_memory or math.inf, 0
        if max_memory is None and n * (4 * d + 80) > machine.ASK_ABOVE:
            self.limit, self.stack = FREE_SHARE * machine.free_memory(), STACK_BYTES

    @property
    def spills(self) -> bool:
        """Whether the per-row arrays could take more than three quarters of the limit."""
        return 8 * ARRAYS * self.n > 0.75 * self.limit

    def empty(self, length: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """A per-row array: in memory, or mapped from a nameless file that goes when it does."""
        if not self.spills:
            return np.empty(length, dtype)
        import tempfile

        size, zeros = length * np.dtype(dtype).itemsize, bytes(1 << 16)
        with tempfile.TemporaryFile() as file:
            # Writing finds a full disk now. Through the map, that would kill the process.
            for _ in range(0, size, len(zeros)):
                file.write(zeros)
            file.flush()
            return np.memmap(file, dtype, "r+", shape=length)

    def _thread_bytes(self, k: int) -> int:
        """Its buffers, its list of rivals, and its own sums, at the usual three limbs a column."""
        return THREAD_BYTES + self.stack + 12 * min(1024 * k, 1 << 19) + 24 * k * (self.d + 8)

    def threads(self, n_threads: int | None, k: int) -> int | None:
        """`n_threads`, lowered until the threads' buffers take a quarter of the limit at most."""
        if self.limit == math.inf:
            return n_threads
        return min(n_threads or machine.cpus(), int(self.limit / 4 / self._thread_bytes(k)) or 1)

    def room(self) -> int:
        """Bytes a row that a search may keep."""
        wanted = plan.room(self.n, self.d)
        if self.limit == math.inf:
            return wanted
        return min(wanted, int(0.75 * self.limit / self.n) - (0 if self.spills else 8 * ARRAYS))

    def block_rows(self) -> int:
        """Rows to take at a time in a step that makes a dozen temporary values for each."""
        return int(min(max(self.limit / 512, 1024), BLOCK_ROWS))

"""Keeps a call within its memory: what searches may keep, and where per-row arrays live.

Rows are read where they lie, so these two decide all that grows with their number.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kmeans_c._engine import machine, plan

FREE_SHARE = 0.75  # of the free memory, by default; the rest is left to the caller
ARRAYS = 6  # labels, k-means++'s distances and flags, weights, and cosine's factors and weights
BLOCK_ROWS = 1 << 17  # the most that a step with per-row temporaries takes at a time
THREAD_BYTES = 1 << 20  # a thread's converted and coded rows, and their rivals
TRIFLE = 1 << 19  # no cap, however low, refuses this much or sends it to a file
CELL_BYTES = 40  # for each cell of the centres: its value, its screen, and the usual three limbs
STACK_BYTES = 8 << 20  # barely touched, but the system's limits count all of it


class Budget:
    """The bytes that one call on `n` rows of `d` columns and `k` centres may add.

    Threads get a quarter, or up to half if the CPUs need it, and rows the rest. No limit changes
    a result.
    """

    __slots__ = ("d", "for_rows", "most_threads", "n", "spills")

    def __init__(self, n: int, d: float, max_memory: int | None = None, k: int = 1) -> None:
        self.n, self.d = n, int(d)
        self.for_rows, self.most_threads, self.spills = math.inf, 0, False
        if max_memory is None and n * (4 * d + 80) <= machine.ASK_ABOVE:
            return
        limit = max_memory or FREE_SHARE * min(machine.free_memory(), 2**62)
        stack = 0 if max_memory else STACK_BYTES
        each = THREAD_BYTES + CELL_BYTES * k * (d + 8) + stack
        count = min(int((limit / 2 + stack) / each) or 1, machine.cpus())
        for_threads = max(limit / 4, count * each - stack)  # the caller has its stack already
        self.most_threads = max(int((for_threads + stack) / each), count)
        self.for_rows = max(limit - for_threads, 0)
        self.spills = 8 * ARRAYS * n > max(self.for_rows, TRIFLE)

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
            try:
                return np.memmap(file, dtype, "r+", shape=length)
            except OSError as error:  # under a limit on address space
                raise MemoryError(f"cannot map {size:,} bytes: {error}") from None

    def threads(self, n_threads: int | None) -> int | None:
        """`n_threads`, lowered until the threads' buffers fit."""
        if not self.most_threads:
            return n_threads
        return min(n_threads or machine.cpus(), self.most_threads)

    def room(self) -> int:
        """Bytes a row that a search may keep."""
        wanted = plan.room(self.n, self.d)
        if not self.most_threads:
            return wanted
        return min(wanted, max(int(self.for_rows / self.n) - (0 if self.spills else 8 * ARRAYS), 0))

    def block_rows(self) -> int:
        """Rows to take at a time in a step that makes a dozen temporary values for each."""
        return int(min(max(self.for_rows / 512, 1024), BLOCK_ROWS))


def require(max_memory: int, k: int, d: int) -> None:
    """Refuse a cap that the centres alone would break, since they cannot go to a file."""
    if (needed := CELL_BYTES * k * d) > max(max_memory, TRIFLE):
        raise ValueError(
            f"max_memory={max_memory:,}, but {k:,} centres of {d:,} columns and their sums "
            f"need about {needed:,} bytes; raise it, or lower K"
        )

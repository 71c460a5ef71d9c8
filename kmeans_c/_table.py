"""Data whose type and shape have been checked: a 2-D array, or a private CSR copy."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.dense import DenseRows
from kmeans_c._engine.rows import Rows
from kmeans_c._engine.sparse import SparseRows
from kmeans_c._engine.threads import Team

BLOCK_CELLS = 1 << 18


class Csr(NamedTuple):
    """Each row's columns ascend. `dtype` is the caller's; the values are held as float64."""

    values: NDArray[np.float64]
    columns: NDArray[np.intc]
    starts: NDArray[np.int64]
    shape: tuple[int, int]
    dtype: np.dtype[Any]


class Table:
    """`name` is the caller's argument, `names` its columns, and `flat` whether it was 1-D."""

    __slots__ = ("flat", "name", "names", "shape", "values")

    def __init__(
        self, values: NDArray[Any] | Csr, name: str, flat: bool, names: list[str] | None
    ) -> None:
        self.values, self.name, self.flat, self.names = values, name, flat, names
        self.shape: tuple[int, ...] = values.shape

    @property
    def single(self) -> bool:
        return self.values.dtype.char == "f"

    @property
    def width(self) -> float:
        """The work in a row, in dense columns."""
        if isinstance(self.values, Csr):
            return 16 + 4 * len(self.values.values) / self.shape[0]
        return self.shape[1]

    def rows(self, team: Team, weights: Any = None, factors: Any = None) -> Rows:
        """The engine's view of the rows, each multiplied by its factor if there are any."""
        x = self.values
        if not isinstance(x, Csr):
            return DenseRows(x, team, weights, factors)
        values = x.values
        if factors is not None:
            values = np.repeat(factors, np.diff(x.starts))
            values *= x.values
            if self.single:
                values[:] = values.astype(np.float32)
        if not len(values):  # the engine takes the address of the first
            values, x = np.zeros(1), x._replace(columns=np.zeros(1, np.intc))
        return SparseRows(values, x.columns, x.starts, x.shape[1], self.single, team, weights)

    def dense(self) -> NDArray[Any]:
        """The values as an array. For a sparse table, that is a copy: use it on centres only."""
        if isinstance(self.values, Csr):
            return self.rows(Team(1)).take(range(self.shape[0]))
        return self.values

    def row_values(self, row: int) -> NDArray[Any]:
        """The cells that a row stores."""
        x = self.values
        return x.values[x.starts[row] : x.starts[row + 1]] if isinstance(x, Csr) else x[row]

    def span(self, start: int, stop: int) -> Table:
        """A view of consecutive rows."""
        x = self.values
        if not isinstance(x, Csr):
            return Table(x[start:stop], self.name, self.flat, self.names)
        starts = x.starts[start : stop + 1]
        cells, shape = slice(starts[0], starts[-1]), (len(starts) - 1, x.shape[1])
        part = Csr(x.values[cells], x.columns[cells], starts - starts[0], shape, x.dtype)
        return Table(part, self.name, self.flat, self.names)

    def select(self, which: NDArray[np.int64]) -> Table:
        """A copy of these rows."""
        x = self.values
        if not isinstance(x, Csr):
            return Table(x[which], self.name, self.flat, self.names)
        lengths = np.diff(x.starts)[which]
        starts = np.append(0, lengths.cumsum())
        cells = np.repeat(x.starts[which] - starts[:-1], lengths) + np.arange(starts[-1])
        part = Csr(x.values[cells], x.columns[cells], starts, (len(which), x.shape[1]), x.dtype)
        return Table(part, self.name, self.flat, self.names)

    def blocks(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """The stored cells in row order, a block at a time, each with the index of its first."""
        x = self.values.values[:, None] if isinstance(self.values, Csr) else self.values
        step = 1 + BLOCK_CELLS // x.shape[1]
        for start in range(0, len(x), step):
            yield start * x.shape[1], x[start : start + step]

    def locate(self, cell: int) -> tuple[int, int]:
        """The row and column of a cell that `blocks` gave."""
        if isinstance(self.values, Csr):
            row = int(self.values.starts.searchsorted(cell, "right")) - 1
            return row, int(self.values.columns[cell])
        return divmod(cell, self.shape[1])

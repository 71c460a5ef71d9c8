"""Rows that are met a part at a time: the blocks of one table, or a cluster's partitions.

A job is a pure function of one part, and its results merge exactly. So the answer never depends
on where the rows were cut, or on how often a part was tried.
"""

import copy
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _apply
from kmeans_c._checks import Floats
from kmeans_c._engine import distance
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Euclidean, Weights
from kmeans_c._table import Table


class Part:
    """Consecutive rows of the data, of which the first has the index `first`."""

    def __init__(
        self, x: Table, weights: Weights, first: int, metric: Euclidean, team: Team
    ) -> None:
        self.table, self.weights, self.first, self.team = x, weights, first, team
        self.metric = copy.copy(metric)  # a metric remembers the rows that it last opened
        self.rows: Rows = self.metric.rows(x, team, weights)

    def labels(self, centers: Centers) -> NDArray[np.int64]:
        return _apply.label_rows(self.table, self.rows, centers, self.metric)

    def squares(self, centers: Centers) -> NDArray[np.float64]:
        """Each row's squared distance to the nearest centre."""
        return np.asarray(distance.own_squares(self.rows, centers, self.labels(centers)))


class Parts(Protocol):
    """Checked data: `n` rows, of which the heaviest weighs `heaviest`. `team` is this process's."""

    n: int
    heaviest: float
    flat: bool
    metric: Euclidean
    team: Team

    def gather[T](self, job: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        """Run the job on every part, and merge the results in order."""


class Blocks:
    """A table in this process, cut into blocks of `size` rows so that temporaries stay small."""

    def __init__(
        self, x: Table, weights: Weights, metric: Euclidean, team: Team, size: int, first: int = 0
    ) -> None:
        self.table, self.weights, self.metric, self.team = x, weights, metric, team
        self.size, self.first, self.n, self.flat = size, first, x.shape[0], x.flat
        self.heaviest = 1.0 if weights is None else float(weights.max())

    def __iter__(self) -> Iterator[Part]:
        for start in range(0, self.n, self.size):
            stop = min(start + self.size, self.n)
            weights = None if self.weights is None else self.weights[start:stop]
            yield Part(
                self.table.span(start, stop), weights, self.first + start, self.metric, self.team
            )

    def gather[T](self, job: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, map(job, self))


class Top(NamedTuple):
    """The `room` rows with the greatest keys, in that order; the lowest index wins a tie."""

    room: int
    keys: NDArray[np.float64]
    indices: NDArray[np.int64]
    values: Floats
    weights: NDArray[np.float64]
    labels: NDArray[np.int64]

    @classmethod
    def of(cls, part: Part, room: int, which: Any, keys: Any, labels: Any) -> Top:
        """From these rows of a part, which are in order already."""
        weights = np.ones(len(which)) if part.weights is None else part.weights[which]
        return cls(room, keys, part.first + which, part.rows.take(which), weights, labels)

    def merge(self, other: Top) -> Top:
        joined: list[Any] = [np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True)]
        order = np.lexsort((joined[1], -joined[0]))[: self.room]
        return Top(self.room, *(column[order] for column in joined))

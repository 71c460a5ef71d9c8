"""What a distance changes about a call: the rows that the engine sees, and how results read."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _checks
from kmeans_c._engine import distance, plan
from kmeans_c._engine.budget import Budget
from kmeans_c._engine.custom import CustomRows
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.search.base import Search
from kmeans_c._engine.seeding import PIECE
from kmeans_c._engine.threads import Team
from kmeans_c._engine.total import to_float
from kmeans_c._table import Csr, Table

Weights = NDArray[np.float64] | None


class Euclidean:
    """The lesson's distance. An instance serves one call."""

    unit_centers = False

    def team(self, n_threads: int | None, cycles: float) -> Team:
        return Team(plan.threads(n_threads, cycles))

    def rows(
        self, x: Table, team: Team, weights: Weights = None, budget: Budget | None = None
    ) -> Rows:
        return x.rows(team, weights)

    def plain_rows(self, x: Table, rows: Rows) -> Rows:
        """The same rows under the Euclidean distance, for the variance behind `tol`."""
        return rows

    def search(
        self, rows: Rows, k: int, passes: int, room: int, seeding: bool = False
    ) -> type[Search]:
        return plan.search(rows, k, passes, room, seeding)

    def centers(self, centers: Centers, name: str) -> Centers:
        """Centres that a caller gave, as the engine should see them."""
        return centers

    def labels(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        """The engine's labels for the rows last opened, as the caller should see them."""
        return labels

    def inertia(self, total: int) -> float:
        return to_float(total)

    def distances(self, rows: Rows, centers: Centers, out: NDArray[np.float64]) -> None:
        distance.distances(rows, centers, out)

    def mark_undefined(self, distances: NDArray[np.float64]) -> None:
        """Fill in the distances of those rows last opened that the formula does not cover."""


def _inverse_lengths(x: Table, team: Team, out: NDArray[np.float64]) -> NDArray[np.float64]:
    """One over each row's length, or zero. Nothing but `out` grows with the rows."""
    origin = Centers(np.zeros((1, x.shape[1])))
    for start in range(0, len(out), PIECE):
        squares = distance.own_squares(x.span(start, start + PIECE).rows(team), origin, None)
        if not squares.max() < 1e299:
            _checks.in_range(x.span(start, start + PIECE), start)
        for row in start + np.flatnonzero(squares < 1e-300) if x.values.dtype.char == "d" else ():
            if x.row_values(int(row)).any():
                raise ValueError(
                    f"{x.name} row {row} is shorter than 1e-150, below the range; rescale it first"
                )
        lengths = np.sqrt(squares, out=squares)
        out[start : start + PIECE] = np.divide(1, lengths, out=lengths, where=lengths > 0)
    return out


class Cosine(Euclidean):
    """1 - cos, which is half the squared distance between unit vectors.

    A row of zeros has no direction. It gets label 0, distance 1 from every centre, and no weight.
    """

    unit_centers = True

    def rows(
        self, x: Table, team: Team, weights: Weights = None, budget: Budget | None = None
    ) -> Rows:
        n = x.shape[0]
        budget = budget or Budget(n, x.width)
        self.factors = factors = _inverse_lengths(x, team, budget.empty(n))
        self.any_zero = np.count_nonzero(factors) < n
        if self.any_zero:
            given, weights = weights, np.sign(factors, out=budget.empty(n))
            if given is not None:
                weights *= given
        return x.rows(team, weights, factors)

    def _fill_zero_rows(self, results: NDArray[Any], value: int) -> None:
        for start in range(0, len(results) if self.any_zero else 0, PIECE):
            results[start : start + PIECE][self.factors[start : start + PIECE] == 0] = value

    def centers(self, centers: Centers, name: str) -> Centers:
        """Scaling twice could change the last bit, so lengths of 1 +- 1e-6 are left alone."""
        factors = _inverse_lengths(
            Table(centers.array, name, False, None), Team(1), np.empty(centers.count)
        )
        if not factors.all():
            raise ValueError(f"{name} row {factors.argmin()} is all zero, and so has no direction")
        factors[np.abs(factors - 1) <= 1e-6] = 1
        if (factors == 1).all():
            return centers
        return Centers((centers.array * factors[:, None]).astype(centers.array.dtype))

    def labels(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        self._fill_zero_rows(labels, 0)
        return labels

    def inertia(self, total: int) -> float:
        return to_float(total) / 2

    def distances(self, rows: Rows, centers: Centers, out: NDArray[np.float64]) -> None:
        super().distances(rows, centers, out)
        out *= out
        out /= 2
        self.mark_undefined(out)

    def mark_undefined(self, distances: NDArray[np.float64]) -> None:
        self._fill_zero_rows(distances, 1)


class Custom(Euclidean):
    """A subclass's own `dist`, called for every pair on the calling thread."""

    def __init__(self, dist: Callable[[Any, Any], Any]) -> None:
        self.dist = dist

    def team(self, n_threads: int | None, cycles: float) -> Team:
        return Team(1)

    def rows(
        self, x: Table, team: Team, weights: Weights = None, budget: Budget | None = None
    ) -> Rows:
        if isinstance(x.values, Csr):
            raise TypeError(f"{x.name} is sparse, but an overridden dist needs dense rows")
        _checks.in_range(x)
        dist = (lambda a, b: self.dist(a[0], b[0])) if x.flat else self.dist
        return CustomRows(x.values, team, weights, dist)

    def plain_rows(self, x: Table, rows: Rows) -> Rows:
        return x.rows(rows.team, rows.weights)

    def search(
        self, rows: Rows, k: int, passes: int, room: int, seeding: bool = False
    ) -> type[Search]:
        return Search

    def distances(self, rows: Rows, centers: Centers, out: NDArray[np.float64]) -> None:
        distance.distances(rows, centers, out, False)
        np.copysign(np.sqrt(np.abs(out)), out, out=out)


METRICS = {"euclidean": Euclidean, "cosine": Cosine}

"""What a distance changes about a call: the rows that the engine sees, and how results read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _checks
from kmeans_c._engine import distance, plan
from kmeans_c._engine.custom import CustomRows
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.search.base import Search
from kmeans_c._engine.threads import Team
from kmeans_c._engine.total import to_float
from kmeans_c._table import Csr, Table

Weights = NDArray[np.float64] | None


class Euclidean:
    """The lesson's distance. An instance serves one call."""

    unit_centers = False

    def team(self, n_threads: int | None, cycles: float) -> Team:
        return Team(plan.threads(n_threads, cycles))

    def rows(self, x: Table, team: Team, weights: Weights = None) -> Rows:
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


class Cosine(Euclidean):
    """1 - cos, which is half the squared distance between unit vectors.

    A row of zeros has no direction. It gets label 0, distance 1 from every centre, and no weight.
    """

    unit_centers = True

    def factors(self, x: Table, team: Team) -> NDArray[np.float64]:
        """One over each row's length, or zero."""
        squares = distance.own_squares(x.rows(team), Centers(np.zeros((1, x.shape[1]))), None)
        if not squares.max() < 1e299:
            _checks.in_range(x)
        for row in np.flatnonzero(squares < 1e-300) if x.values.dtype.char == "d" else ():
            if x.row_values(row).any():
                raise ValueError(
                    f"{x.name} row {row} is shorter than 1e-150, below the range; rescale it first"
                )
        return np.divide(1, np.sqrt(squares, out=squares), out=squares, where=squares > 0)

    def rows(self, x: Table, team: Team, weights: Weights = None) -> Rows:
        factors = self.factors(x, team)
        self.zeros = np.flatnonzero(factors == 0)
        if len(self.zeros):
            weights = np.where(factors == 0, 0.0, 1.0 if weights is None else weights)
        return x.rows(team, weights, factors)

    def centers(self, centers: Centers, name: str) -> Centers:
        """Scaling twice could change the last bit, so centres of length 1 +- 1e-6 are left alone."""
        factors = self.factors(Table(centers.array, name, False, None), Team(1))
        if not factors.all():
            raise ValueError(f"{name} row {factors.argmin()} is all zero, and so has no direction")
        factors[np.abs(factors - 1) <= 1e-6] = 1
        if (factors == 1).all():
            return centers
        return Centers((centers.array * factors[:, None]).astype(centers.array.dtype))

    def labels(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        labels[self.zeros] = 0
        return labels

    def inertia(self, total: int) -> float:
        return to_float(total) / 2

    def distances(self, rows: Rows, centers: Centers, out: NDArray[np.float64]) -> None:
        super().distances(rows, centers, out)
        out *= out
        out /= 2
        self.mark_undefined(out)

    def mark_undefined(self, distances: NDArray[np.float64]) -> None:
        distances[self.zeros] = 1


class Custom(Euclidean):
    """A subclass's own `dist`, called for every pair on the calling thread."""

    def __init__(self, dist: Callable[[Any, Any], Any]) -> None:
        self.dist = dist

    def team(self, n_threads: int | None, cycles: float) -> Team:
        return Team(1)

    def rows(self, x: Table, team: Team, weights: Weights = None) -> Rows:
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

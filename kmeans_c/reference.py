"""What a result is, in plain Python. The engine must match it bit for bit, and shares no code.

It is slow, and trusts its input. The numbered rules are those of docs/contract.md.
"""

import math
from fractions import Fraction
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def units(value: float) -> int:
    """Every float is a whole number of 2^-1074."""
    above, below = float(value).as_integer_ratio()
    return above << 1075 - below.bit_length()


def exact_dot(weights: Any, values: Any) -> Fraction:
    total = sum(units(w) * units(v) for w, v in zip(weights, values, strict=True))
    return Fraction(total, 1 << 2 * 1074)


def rounded(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf


def exact_mean(rows: Array, weights: Array) -> Array:
    """Rule 3: the exact weighted mean, rounded once."""
    total = exact_dot(weights, [1] * len(weights))
    return np.array([float(exact_dot(weights, column) / total) for column in rows.T])


class KMeans_class:
    """The lesson's class, with the options of ``kmeans_c.KMeans_class`` that define a result."""

    def __init__(
        self,
        K: int = 3,
        epochs: int = 50,
        *,
        init: Any = "random",
        n_init: int = 1,
        tol: float = 0.0,
        random_state: Any = None,
        metric: str = "euclidean",
        max_samples: int | None = None,
    ) -> None:
        self.K, self.epochs, self.init, self.n_init, self.tol = K, epochs, init, n_init, tol
        self.random_state, self.metric, self.max_samples = random_state, metric, max_samples
        self._sparse = False

    def square(self, a: Any, b: Any) -> float:
        """Rule 1, before the root: a sum in NumPy's order, or an exact one for sparse rows."""
        squares = (np.asarray(a, np.float64) - np.asarray(b, np.float64)) ** 2
        return math.fsum(squares) if self._sparse else float(np.sum(squares))

    def dist(self, a: Any, b: Any) -> float:
        return math.sqrt(self.square(a, b))

    def fit(self, x: Any, sample_weight: Any = None) -> Self:
        rows = self._rows(x)
        weights = np.ones(len(rows)) * (1.0 if sample_weight is None else sample_weight)
        rng = np.random if self.random_state is None else self.random_state
        if isinstance(rng, int):
            rng = np.random.RandomState(rng)
        sample = self._sample(weights, rng)
        if self.metric == "cosine":
            weights = weights * rows.any(axis=1)
        centers, self.n_iter_, self.converged_ = self._best_run(rows[sample], weights[sample], rng)
        self.centers_ = centers[:, 0] if np.ndim(x) == 1 else centers
        self.labels_ = self._labels(rows, centers)
        self.inertia_ = self._inertia(rows, weights, centers, self.labels_)
        return self

    def predict(self, x: Any) -> Array:
        return self._labels(self._rows(x), self._given(self.centers_))

    def transform(self, x: Any) -> Array:
        rows, centers = self._rows(x), self._given(self.centers_)
        table = np.array([[self.dist(row, center) for center in centers] for row in rows])
        if self.metric == "cosine":
            return np.where(rows.any(axis=1, keepdims=True), table * table / 2, 1.0)
        return table

    def _sample(self, weights: Array, rng: Any) -> Array:
        """Every row; or `max_samples` of those with weight, each as likely as any other."""
        if self.max_samples is None or self.max_samples >= len(weights):
            return np.arange(len(weights))
        pool, own = np.flatnonzero(weights), np.random.default_rng(int(rng.random() * 2**53))
        count = min(self.max_samples, len(pool))
        return np.sort(own.choice(pool, count, replace=False, shuffle=False))

    def _best_run(self, rows: Array, weights: Array, rng: Any) -> tuple[Any, ...]:
        """Rule 7: the first run with the least inertia."""
        if isinstance(self.init, str):
            draw = self._random_rows if self.init == "random" else self._plus_plus_rows
            starts = [rows[draw(rows, weights, rng)] for _ in range(self.n_init)]
        else:
            starts = [self._given(np.array(self.init, rows.dtype))]
        runs = [self._run(rows, weights, start) for start in starts]
        if len(runs) == 1:
            return runs[0]
        return min(runs, key=lambda r: self._inertia(rows, weights, r[0], self._labels(rows, r[0])))

    def _run(self, rows: Array, weights: Array, centers: Array) -> tuple[Any, ...]:
        threshold = self.tol * self._variance(rows, weights) if self.tol else -1
        n_iter, converged = 0, False
        while n_iter < self.epochs:
            n_iter += 1
            labels = self._refill(rows, weights, centers, self._labels(rows, centers))
            old, centers = centers, centers.copy()
            for k in set(labels[weights > 0]):
                mean = exact_mean(rows[labels == k], weights[labels == k])
                if self.metric != "cosine":
                    centers[k] = mean
                elif (square := np.sum(mean**2)) >= 1e-300:  # rows that cancel have no direction
                    centers[k] = mean * (1 / math.sqrt(square))
            # Rule 5.
            converged = bool((centers == old).all())
            shifts = [np.sum(gap**2) for gap in centers.astype(np.float64) - old]
            if converged or math.fsum(shifts) <= threshold:
                break
        return centers, n_iter, converged

    def _inertia(self, rows: Array, weights: Array, centers: Array, labels: Array) -> float:
        """Rule 6: an exact sum, rounded once."""
        total = exact_dot(weights, map(self.square, rows, centers[labels], strict=True))
        return rounded(total) / (2 if self.metric == "cosine" else 1)

    def _labels(self, rows: Array, centers: Array) -> Array:
        """Rule 2: the nearest centre, and the lowest index on a tie."""
        labels = [np.argmin([self.dist(row, center) for center in centers]) for row in rows]
        return np.array(labels, np.int64) * (rows.any(axis=1) if self.metric == "cosine" else 1)

    def _refill(self, rows: Array, weights: Array, centers: Array, labels: Array) -> Array:
        """Rule 4: each empty cluster takes the farthest row whose cluster can spare one."""
        far = np.array(list(map(self.dist, rows, centers[labels], strict=True))) * (weights > 0)
        for empty in sorted(set(range(self.K)) - set(labels[weights > 0])):
            spare = far * (np.bincount(labels[far > 0], minlength=self.K)[labels] > 1)
            if spare.any():
                labels[spare.argmax()], far[spare.argmax()] = empty, 0
        return labels

    def _variance(self, rows: Array, weights: Array) -> float:
        mean = exact_mean(rows, weights)
        scatter = exact_dot(weights, [self.square(row, mean) for row in rows])
        return float(scatter / exact_dot(weights, [1] * len(weights)) / rows.shape[1])

    def _random_rows(self, rows: Array, weights: Array, rng: Any) -> list[int]:
        """The lesson's draw. Repeats are redrawn eight times, and after that drawn by distance."""
        picks: dict[int, int] = {}
        for _ in range(9):
            places = [k for k in range(self.K) if k not in picks]
            drawn = rng.choice(np.flatnonzero(weights), len(places)) if places else []
            for k, row in zip(places, drawn, strict=True):
                if not any((rows[row] == rows[other]).all() for other in picks.values()):
                    picks[k] = row
        for k in range(self.K):
            if k not in picks:
                picks[k] = self._best_trial(rows, weights, list(picks.values()), rng.random(1))
        return [picks[k] for k in range(self.K)]

    def _plus_plus_rows(self, rows: Array, weights: Array, rng: Any) -> list[int]:
        picks: list[int] = []
        for k in range(self.K):
            trials = 2 + int(math.log(self.K)) if k else 1
            picks.append(self._best_trial(rows, weights, picks, rng.random(trials)))
        return picks

    def _best_trial(self, rows: Array, weights: Array, picks: list[int], chances: Array) -> int:
        """Each chance draws a row, by weight times squared distance to the nearest pick so far.
        The first that would leave the least total wins."""

        def masses(picks: list[int]) -> list[int]:
            closest = [min((self.square(row, rows[p]) for p in picks), default=1) for row in rows]
            return [units(w) * units(c) for w, c in zip(weights, closest, strict=True)]

        running = list(accumulate(masses(picks)))
        if running[-1] == 0:  # distinct rows have run out
            return picks[0]
        goals = [math.floor(Fraction(chance) * running[-1]) for chance in chances]
        trials = [next(i for i, mass in enumerate(running) if mass > goal) for goal in goals]
        return min(trials, key=lambda trial: sum(masses([*picks, trial])))

    def _rows(self, x: Any) -> Array:
        """A matrix in the type of its centres. Cosine scales each row to length one."""
        self._sparse = hasattr(x, "toarray")
        x = x.toarray() if self._sparse else np.asarray(x)
        rows = x.reshape(len(x), -1).astype(np.float32 if x.dtype.char == "f" else np.float64)
        if self.metric == "cosine":
            for row in rows:
                row[:] = row.astype(np.float64) * (1 / (self.dist(row, 0) or 1))
        return rows

    def _given(self, centers: Any) -> Array:
        """Centres as a matrix. Cosine scales those that are not already of length one."""
        centers = np.asarray(centers)
        centers = centers.reshape(len(centers), -1).astype(np.result_type(centers, np.float32))
        for center in centers if self.metric == "cosine" else []:
            factor = 1 / math.sqrt(np.sum(center.astype(np.float64) ** 2))
            center[:] = center.astype(np.float64) * (factor if abs(factor - 1) > 1e-6 else 1)
        return centers

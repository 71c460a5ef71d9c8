"""Mini-batch k-means (Sculley, 2010): one step, and the loop that samples batches and stops.

It replaces rules 3 to 5 of an exact fit: a centre is the running mean of the rows it was given,
starved centres restart at random rows, and a smoothed inertia stops the run. Labels, inertia and
each batch's means are exact. The generator is used as scikit-learn uses it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _fit
from kmeans_c._checks import Floats
from kmeans_c._engine import lloyd, plan, seeding
from kmeans_c._engine.batches import BatchSums
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.total import to_float
from kmeans_c._metrics import Weights


@dataclass
class Learner:
    """All that carries over from one batch to the next."""

    centers: Floats
    seen: NDArray[np.float64]  # the weight that each centre is the mean of
    batch_size: int
    ratio: float  # a centre is starved below this part of the greatest weight
    verbose: bool
    unchecked: int = 0  # rows since starved centres were last looked for

    def step(self, rows: Rows, sums: BatchSums, rng: seeding.Random) -> tuple[float, float]:
        """Learn from a batch. Return its inertia before the step, and the squared shift."""
        k, centers = len(self.seen), Centers(self.centers)
        self.unchecked += self.batch_size
        due = self.unchecked >= 10 * k or not self.seen.all()
        labels = np.empty(rows.n, np.int64)
        search = plan.search(rows, k, 1, plan.room(rows.n, rows.d))
        data = lloyd.LocalPass(search(rows, 0), sums, labels)
        data.collect(centers)
        inertia = to_float(data.inertia(centers))
        shift = sums.step(centers, rows, labels, self.seen)
        if due:
            self.unchecked = 0
            shift += self.restart_starved(rows, rng)
        return inertia, shift

    def restart_starved(self, rows: Rows, rng: seeding.Random) -> float:
        """Move starved centres to random rows, half of the batch at most. Return their shift."""
        seen, most = self.seen, self.seen.max()
        starved = np.flatnonzero(seen < min(self.ratio, 1) * most)
        if not len(starved):
            return 0
        pool = np.arange(rows.n) if rows.weights is None else np.flatnonzero(rows.weights)
        starved = np.sort(starved[np.argsort(seen[starved], kind="stable")[: len(pool) // 2]])
        if not len(starved):
            return 0
        if self.verbose:
            print(f"[MiniBatchKMeans] Reassigning {len(starved)} cluster centers.")
        fresh = rows.take(pool[rng.permutation(len(pool))[: len(starved)]])
        shift = np.square(np.subtract(fresh, self.centers[starved], dtype=np.float64)).sum()
        self.centers[starved] = fresh
        seen[starved] = most
        seen[starved] = seen.min()  # so that they are not starved again at once
        return float(shift)


@dataclass
class Watch:
    """The stop rule: a small shift, or a smoothed inertia that no longer improves."""

    steps: int
    smoothing: float
    tolerance: float
    patience: int | None
    verbose: bool
    step: int = 0
    average: float = math.nan
    least: float = math.inf
    stalled: int = 0

    def stops(self, inertia: float, shift: float) -> bool:
        """Take in a batch's inertia per row. The first is that of the start, and is not judged."""
        self.step += 1
        share = self.smoothing if self.step > 2 else 1
        self.average = inertia if share == 1 else self.average * (1 - share) + inertia * share
        if self.verbose:
            smoothed = f", ewa inertia: {self.average}" if self.step > 1 else ""
            print(
                f"Minibatch step {self.step}/{self.steps}: mean batch inertia: {inertia}{smoothed}"
            )
        if self.step == 1:
            return False
        self.stalled = 0 if self.average < self.least else self.stalled + 1
        self.least = min(self.least, self.average)
        if self.tolerance > 0 and shift <= self.tolerance:
            reason = "small centers change"
        elif self.patience is not None and self.stalled >= self.patience:
            reason = "lack of improvement in inertia"
        else:
            return False
        if self.verbose:
            print(f"Converged ({reason}) at step {self.step}/{self.steps}")
        return True


def samples(n: int, weights: Weights, size: int, rng: seeding.Random) -> Iterator[seeding.Indices]:
    """Endless batches, drawn by weight: what ``rng.choice`` gives, without its pass over all rows."""
    if weights is None:
        while True:
            yield (rng.random(size) * n).astype(np.int64)
    edges = weights.cumsum()
    edges /= edges[-1]
    while True:
        yield edges.searchsorted(rng.random(size), "right")


def variance(problem: _fit.Problem) -> float:
    """The mean weighted variance of the columns."""
    data = problem.new_pass(1, 1, np.empty(problem.rows.n, np.int64))
    data.collect(Centers(problem.rows.take([0])))
    return float(data.variance())

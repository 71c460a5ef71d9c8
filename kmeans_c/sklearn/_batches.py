"""Mini-batch k-means (Sculley, 2010): one step, and the loop that samples batches and stops.

It replaces rules 3 to 5 of an exact fit: a centre is the running mean of the rows it was given,
starved centres restart at random rows, and a smoothed inertia stops the run. Labels, inertia and
each batch's means are exact. The generator is used as scikit-learn uses it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _apply, _fit
from kmeans_c._checks import Floats
from kmeans_c._engine import distance, lloyd, plan, seeding
from kmeans_c._engine.batches import BatchSums, PickedRows
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.tally import Tally
from kmeans_c._engine.total import to_float
from kmeans_c._metrics import Weights
from kmeans_c._table import Csr

Indices = seeding.Indices


class Means:
    """Centres that learn from the rows of a problem. `seen` is the weight that each is the mean of.

    A batch is named by its rows' indices, or is None for all the rows, with their weights.
    """

    def __init__(self, problem: _fit.Problem, centers: Floats, seen: NDArray[np.float64]) -> None:
        self.problem, self.array, self.seen = problem, centers, seen
        self.sums = BatchSums(problem.scale, len(seen), problem.team)

    def rows(self, batch: Indices | None) -> Rows:
        x, team = self.problem.table, self.problem.team
        if batch is None:
            return self.problem.rows
        if isinstance(x.values, Csr):
            return x.select(batch).rows(team)
        return PickedRows(x.values, team, batch)

    def learn(self, batch: Indices | None) -> tuple[float, float]:
        """Return the batch's inertia before the step, and the centres' summed squared shift.

        Only the stop rule reads that inertia, so a lone step on all the rows does not measure it.
        """
        rows, centers = self.rows(batch), Centers(self.array)
        search = plan.search(rows, centers.count, 1, self.problem.room)
        data = lloyd.LocalPass(search(rows, 0), self.sums, np.empty(rows.n, np.int64))
        data.collect(centers)
        inertia = math.nan if batch is None else to_float(data.inertia(centers))
        return inertia, self.sums.step(centers, rows, data.labels(), self.seen)

    def restart(self, clusters: Indices, which: Indices, weight: float) -> float:
        """Put these centres on these rows, before they are given this weight. Return the shift."""
        old, self.array[clusters] = self.array[clusters], self.problem.rows.take(which)
        return float(np.square(np.subtract(old, self.array[clusters], dtype=np.float64)).sum())

    def centers(self) -> Floats:
        return self.array


class WideMeans(Means):
    """The same for wide sparse rows, such as glosses, at a cost that follows the batch.

    The running sums are float64, not exact. Close calls still go to the exact search.
    """

    def __init__(self, problem: _fit.Problem, centers: Floats, seen: NDArray[np.float64]) -> None:
        x = problem.table.values
        assert isinstance(x, Csr)
        self.problem, self.dtype, self.seen = problem, centers.dtype, seen
        values = np.asarray(x.values, np.float64)
        self.tally = Tally(values, x.columns, x.starts, centers, seen, problem.team)

    def learn(self, batch: Indices | None) -> tuple[float, float]:
        assert batch is not None
        labels = np.empty(len(batch), np.int64)
        inertia = self.tally.label(batch, labels)
        if inertia is None or labels.min() < 0:
            problem, centers, close = self.problem, Centers(self.tally.centers()), labels < 0
            if close.any():
                rows = self.rows(batch[close])
                labels[close] = _apply.label_rows(problem.table, rows, centers, problem.metric)
            if inertia is None:
                inertia = to_float(distance.inertia(self.rows(batch), centers, labels))
        return inertia, self.tally.learn(batch, labels)

    def restart(self, clusters: Indices, which: Indices, weight: float) -> float:
        return self.tally.restart(clusters, which, weight)

    def centers(self) -> Floats:
        return self.tally.centers().astype(self.dtype, copy=False)


def means_for(problem: _fit.Problem, centers: Floats, batch_size: int) -> Means:
    """Fresh means. The choice rests on the data alone, since it changes the rounding."""
    x, scale = problem.table.values, problem.scale
    wide = (
        isinstance(x, Csr)
        and centers.size >= 1 << 14
        and x.shape[1] > batch_size * len(x.values) / x.shape[0] / 8
        and scale.largest < 1e100  # the squares of whole sums stay in range
    )
    return (WideMeans if wide else Means)(problem, centers, np.zeros(len(centers)))


@dataclass
class Learner:
    """Takes the steps, and every so often restarts the centres that are starved of rows."""

    batch_size: int
    ratio: float  # a centre is starved below this part of the greatest weight
    verbose: bool
    unchecked: int = 0  # rows since the last look

    def step(self, means: Means, batch: Indices | None, rng: seeding.Random) -> tuple[float, float]:
        """Learn from a batch. Return its inertia before the step, and the squared shift."""
        self.unchecked += self.batch_size
        due = self.unchecked >= 10 * len(means.seen) or not means.seen.all()
        inertia, shift = means.learn(batch)
        if due:
            self.unchecked = 0
            shift += self.restart_starved(means, batch, rng)
        return inertia, shift

    def restart_starved(self, means: Means, batch: Indices | None, rng: seeding.Random) -> float:
        """Move starved centres to random rows, half of the batch at most. Return their shift."""
        seen, rows = means.seen, means.problem.rows
        starved = np.flatnonzero(seen < min(self.ratio, 1) * seen.max())
        if not len(starved):
            return 0
        if batch is None:
            batch = np.arange(rows.n) if rows.weights is None else np.flatnonzero(rows.weights)
        starved = np.sort(starved[np.argsort(seen[starved], kind="stable")[: len(batch) // 2]])
        if not len(starved):
            return 0
        if self.verbose:
            print(f"[MiniBatchKMeans] Reassigning {len(starved)} cluster centers.")
        weight = np.delete(seen, starved).min()  # so that they are not starved again at once
        shift = means.restart(starved, batch[rng.permutation(len(batch))[: len(starved)]], weight)
        seen[starved] = weight
        return shift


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


def samples(n: int, weights: Weights, size: int, rng: seeding.Random) -> Iterator[Indices]:
    """Endless batches, drawn by weight as by ``rng.choice``, which reads all rows each time."""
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

"""Lloyd's loop over partitions. Each pass sends out the centres, and gets back exact sums.

Workers keep nothing between passes, so any task can be run again, anywhere, with the same result.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _checks, _fit, _oversample
from kmeans_c._checks import Floats
from kmeans_c._dask.lazy import Applied
from kmeans_c._dask.table import DaskTable
from kmeans_c._engine import distance, lloyd, plan, seeding
from kmeans_c._engine.budget import BLOCK_ROWS
from kmeans_c._engine.dense import DenseRows
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.scale import Scale
from kmeans_c._engine.sums import Sums
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Euclidean, Weights
from kmeans_c._parts import Blocks, Part, Top
from kmeans_c._table import Table

Integers = NDArray[np.int64]

REFUSED = {
    "refine": "fit a sample in memory with it, and pass the centres as init",
    "max_samples": "sample x with Dask first",
    "max_memory": "the size of its partitions and the workers' own limits decide that",
}


class Survey(NamedTuple):
    """What fixes the format of the sums: `Rows.extent`, and the range of the positive weights."""

    extent: NDArray[np.float64]
    lightest: float
    heaviest: float
    sparse: bool

    @classmethod
    def of(cls, metric: Euclidean, x: Table, weights: Weights, first: int) -> Survey:
        rows = Part(x, weights, first, metric, Team(1)).rows
        extent, weights = rows.extent(), np.ones(1) if rows.weights is None else rows.weights
        if not np.abs(extent[:2]).max() <= _checks.LARGEST:
            _checks.in_range(x)
        return cls(extent, _fit.lightest(weights), weights.max(), rows.sparse)

    def merge(self, other: Survey) -> Survey:
        if self.sparse != other.sparse:
            raise TypeError("x has both sparse and dense partitions; make them all one kind")
        extent = np.minimum(self.extent, other.extent)
        extent[1] = np.maximum(self.extent[1], other.extent[1])
        lightest, heaviest = min(self.lightest, other.lightest), max(self.heaviest, other.heaviest)
        return Survey(extent, lightest, heaviest, self.sparse)


def _by_blocks[T](
    job: Callable[[Part], T],
    merge: Callable[[T, T], T],
    metric: Euclidean,
    n_threads: int,
    x: Table,
    weights: Weights,
    first: int,
) -> T:
    with metric.team(n_threads, plan.pass_cycles(x.shape[0], x.width, 1)) as team:
        return Blocks(x, weights, metric, team, BLOCK_ROWS, first).gather(job, merge)


def _sums(scale: Scale, centers: Floats, part: Part) -> Integers:
    rows, k, given = part.rows, len(centers), Centers(centers)
    kind = part.metric.search(rows, k, 1, plan.room(rows.n, rows.d))
    search = plan.one_pass(kind, rows, given)
    sums = Sums(scale, k, part.team)
    lloyd.LocalPass(search, sums, np.empty(rows.n, np.int64)).collect(given)
    return sums.export()


def _far_rows(centers: Floats, part: Part) -> tuple[Top, Integers]:
    labels = part.labels(Centers(centers))
    which, far, counts = distance.farthest(part.rows, Centers(centers), labels)
    return Top.of(part, len(centers), which, far, labels[which]), counts


def _merge_far_rows(a: tuple[Top, Integers], b: tuple[Top, Integers]) -> tuple[Top, Integers]:
    return a[0].merge(b[0]), a[1] + b[1]


def _scatter(mean: Floats, part: Part) -> int:
    return distance.inertia(part.metric.plain_rows(part.table, part.rows), Centers(mean), None)


def _inertia(centers: Floats, part: Part) -> int:
    return distance.inertia(part.rows, Centers(centers), part.labels(Centers(centers)))


class DaskProblem:
    """`_fit.Problem` for rows that lie in partitions."""

    def __init__(self, x: DaskTable, weights: Any, metric: Euclidean, n_threads: int) -> None:
        self.table, self.weights, self.metric, self.n_threads = x, weights, metric, n_threads
        self.n, self.flat, self.team = x.shape[0], x.flat, Team(1)
        survey = x.gather(weights, partial(Survey.of, metric), Survey.merge)
        self.heaviest = survey.heaviest
        if not self.heaviest:
            raise ValueError("x has no row that counts: each has a sample_weight or length of zero")
        weighing = (survey.lightest, survey.heaviest)
        self.scale = Scale(
            survey.extent, self.n, x.single, None if weighing == (1, 1) else weighing, survey.sparse
        )
        if not metric.unit_centers:
            _checks.spread(x.model, self.scale.spread)

    def gather[T](self, job: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        on_partition = partial(_by_blocks, job, merge, self.metric, self.n_threads)
        return self.table.gather(self.weights, on_partition, merge)

    def starts(self, settings: _fit.Settings, rng: seeding.Random) -> Iterable[Floats]:
        """Always k-means||: k-means++ would take K passes, and a poor start costs more still."""
        return _oversample.starts(self, settings, rng)

    def new_pass(self, k: int, passes: int) -> DaskPass:
        return DaskPass(self, k)

    def labels(self, data: Any, centers: Centers) -> Any:
        """Built on the caller's collection, so that they do not keep the fit's partitions alive."""
        x = self.table
        rule = Applied("predict", x.model, centers.array.copy(), self.metric, self.n_threads)
        return rule.over(x.source)


class DaskPass(lloyd.Pass):
    def __init__(self, problem: DaskProblem, k: int) -> None:
        self.problem = problem
        self.sums = Sums(problem.scale, k, problem.team, problem.metric.unit_centers)

    def collect(self, centers: Centers) -> None:
        job = partial(_sums, self.problem.scale, centers.array.copy())
        self.sums.restore(self.problem.gather(job, operator.add))

    def far_rows(self, centers: Centers) -> tuple[Rows, Integers, Integers, Integers]:
        top, counts = self.problem.gather(partial(_far_rows, centers.array.copy()), _merge_far_rows)
        rows = DenseRows(top.values, self.problem.team, top.weights if len(top.keys) else None)
        return rows, np.arange(rows.n), top.labels, counts.copy()

    def scatter(self, mean: Centers) -> int:
        return self.problem.gather(partial(_scatter, mean.array.copy()), operator.add)

    def inertia(self, centers: Centers) -> int:
        return self.problem.gather(partial(_inertia, centers.array.copy()), operator.add)


def fit(x: DaskTable, weights: Any, metric: Euclidean, settings: _fit.Settings) -> _fit.Result:
    for name, advice in REFUSED.items():
        if getattr(settings, name):
            raise ValueError(f"{name} cannot be used with Dask data; {advice}")
    with seeding.Seeded(settings.random_state) as rng:
        # The scheduler already runs a task on every core.
        return _fit.best_run(
            DaskProblem(x, weights, metric, settings.n_threads or 1), settings, rng
        )

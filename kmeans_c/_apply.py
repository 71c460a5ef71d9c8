"""Applies given centres to rows: labels, their inertia, and the matrix of distances."""

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _checks
from kmeans_c._engine import distance, plan
from kmeans_c._engine.budget import Budget
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._metrics import Euclidean, Weights
from kmeans_c._table import Table

Labels = NDArray[np.int64]


def check_values(x: Table, rows: Rows) -> None:
    """The quick check of every value, and the slow one only to word the error."""
    if not rows.largest() <= _checks.LARGEST:
        _checks.in_range(x)


def label_rows(
    x: Table, rows: Rows, centers: Centers, metric: Euclidean, budget: Budget | None = None
) -> Labels:
    """A search reads every value anyway, and says when their range needs a look."""
    budget = budget or Budget(rows.n, x.width)
    labels = budget.empty(rows.n, np.int64)
    kind = metric.search(rows, centers.count, 1, budget.room())
    if not plan.one_pass(kind, rows, centers).predict(centers, labels):
        check_values(x, rows)
    return metric.labels(labels)


def predict(
    x: Table,
    centers: Centers,
    metric: Euclidean,
    n_threads: int | None,
    max_memory: int | None = None,
) -> Labels:
    n, width, k = x.shape[0], x.width, centers.count
    budget = Budget(n, width, max_memory, k)
    with metric.team(budget.threads(n_threads), plan.pass_cycles(n, width, k)) as team:
        return label_rows(x, metric.rows(x, team, None, budget), centers, metric, budget)


def score(
    x: Table,
    weights: Weights,
    centers: Centers,
    metric: Euclidean,
    n_threads: int | None,
    max_memory: int | None = None,
) -> tuple[Labels, float]:
    """The labels and the inertia."""
    n, width, k = x.shape[0], x.width, centers.count
    budget = Budget(n, width, max_memory, k)
    with metric.team(budget.threads(n_threads), 2 * plan.pass_cycles(n, width, k)) as team:
        rows = metric.rows(x, team, weights, budget)
        labels = label_rows(x, rows, centers, metric, budget)
        return labels, metric.inertia(distance.inertia(rows, centers, labels))


def transform(
    x: Table, centers: Centers, metric: Euclidean, n_threads: int | None
) -> NDArray[np.float64]:
    out = _checks.matrix(x.shape[0], centers.count)
    with metric.team(n_threads, out.size * (4 + x.width / 4)) as team:
        rows = metric.rows(x, team)
        check_values(x, rows)
        metric.distances(rows, centers, out)
    return out


def pairwise(a: Table, b: Table, metric: Euclidean, n_threads: int | None) -> NDArray[np.float64]:
    """The rows of `b` serve as centres, a block at a time, so that sparse ones stay sparse."""
    (n, d), m = a.shape, b.shape[0]
    out, other = _checks.matrix(n, m), type(metric)()
    with metric.team(n_threads, n * m * (4 + a.width / 4)) as team:
        rows, others = metric.rows(a, team), other.rows(b, team)
        check_values(a, rows)
        check_values(b, others)
        step = plan.centers_at_once(d)
        for start in range(0, m, step):
            block = Centers(others.take(range(start, min(start + step, m))))
            metric.distances(rows, block, out[:, start : start + step])
    other.mark_undefined(out.T)
    return out

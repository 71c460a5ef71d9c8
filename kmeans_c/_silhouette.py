"""Rousseeuw's silhouette of a labelling, from the distance between every two rows."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kmeans_c import _apply, _checks, _opening, _settings
from kmeans_c._engine.silhouette import mean_distances
from kmeans_c._metrics import Euclidean
from kmeans_c._table import Table


def silhouette(
    x: ArrayLike,
    labels: ArrayLike,
    *,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    n_threads: int | None = None,
) -> float:
    """How much nearer rows are to their own cluster than to the next one, from -1 to 1.

    This is the mean over rows of ``(b - a) / max(a, b)``, where a is the row's mean distance to
    the rest of its cluster, and b the least mean distance to another. A row alone in its cluster
    scores 0. Time grows with the square of the rows, and memory only in proportion.

    Parameters
    ----------
    x : array-like or sparse matrix
    labels : array-like
        A number or a string for each row, with at least two distinct values.
    metric : "euclidean" or "cosine"
        Cosine leaves out rows of zeros, which have no direction.
    n_threads : int, optional
        The most threads to use. The result does not depend on it.

    Examples
    --------
    >>> round(silhouette([0, 1, 10, 11], ["low", "low", "high", "high"]), 4)
    0.8997
    """
    table, given = _opening.local(x), np.asarray(labels)
    if given.shape != table.shape[:1]:
        raise ValueError(f"labels has shape {given.shape}, but x has {table.shape[0]} rows")
    try:
        names, codes = np.unique(given, return_inverse=True)
    except TypeError:
        raise TypeError("labels must be all numbers or all strings, with none missing") from None
    if (names != names).any():
        raise ValueError(f"labels has NaN at row {(given != given).argmax()}; drop such rows first")
    result = score(table, codes, _settings.metric(metric)(), _checks.thread_count(n_threads))
    if math.isnan(result):
        raise ValueError("labels names only one cluster, and a silhouette needs at least two")
    return result


def score(x: Table, labels: NDArray[np.intp], metric: Euclidean, n_threads: int | None) -> float:
    """The silhouette of labels that count from 0, or NaN if they name a single cluster."""
    with metric.team(n_threads, x.shape[0] ** 2 * (2 + x.width / 8)) as team:
        rows = metric.rows(x, team)
        _apply.check_values(x, rows)
        order = np.argsort(labels, kind="stable")
        if rows.weights is not None:
            order = order[rows.weights[order] > 0]
        sizes = np.bincount(labels[order])
        sizes = sizes[sizes > 0]
        if len(sizes) < 2:
            return math.nan
        # 1 - cos is half the square, and a ratio ignores the half.
        own, other = mean_distances(rows, order, sizes, not metric.unit_centers)
    larger = np.maximum(own, other)
    scored = np.repeat(sizes > 1, sizes) & (larger > 0)
    return math.fsum(((other - own)[scored] / larger[scored]).tolist()) / len(order)

"""What each cluster holds: its size, its sum of squares, and its most central row."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _apply, _checks
from kmeans_c._engine import distance, plan

if TYPE_CHECKING:
    from kmeans_c._engine.rows import Centers
    from kmeans_c._metrics import Euclidean
    from kmeans_c._table import Table


class Summary(NamedTuple):
    """One value for each cluster.

    Attributes
    ----------
    sizes : int array
        Its rows, whatever their weights.
    inertia : float64 array
        Its share of the model's ``inertia_``, to rounding.
    nearest_rows : int array
        The index of its row of positive weight that is nearest its centre; the lowest wins a tie.
        -1 if it has none.
    """

    sizes: NDArray[np.intp]
    inertia: NDArray[np.floating[Any]]
    nearest_rows: NDArray[np.intp]


def summarize(
    x: Table, centers: Centers, metric: Euclidean, n_threads: int | None, sample_weight: Any
) -> Summary:
    n, k = x.shape[0], centers.count
    with metric.team(n_threads, 2 * plan.pass_cycles(n, x.width, k)) as team:
        rows = metric.rows(x, team, _checks.weights(sample_weight, n))
        labels = _apply.label_rows(x, rows, centers, metric)
        squares = distance.own_squares(rows, centers, labels)
    terms = np.abs(squares, out=squares) if rows.weights is None else np.abs(squares) * rows.weights
    inertia = np.bincount(labels, terms, k) / (2 if metric.unit_centers else 1)

    distances = np.sqrt(np.abs(squares, out=squares), out=squares)
    if rows.weights is not None:
        distances[rows.weights == 0] = np.nan
    least = np.full(k, np.inf)
    np.fmin.at(least, labels, distances)
    ties = np.flatnonzero(distances == least[labels])
    clusters, first = np.unique(labels[ties], return_index=True)
    nearest = np.full(k, -1)
    nearest[clusters] = ties[first]
    return Summary(np.bincount(labels, minlength=k), inertia, nearest)

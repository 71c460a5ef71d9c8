"""Scale, fit to convergence, and number the clusters from the largest."""

import sys
import warnings
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import kmeans_c
from kmeans_c.cli.messages import counted, fit_progress, tell
from kmeans_c.cli.sources import blocks

Metric = Literal["euclidean", "cosine"]
Scaling = tuple[NDArray[np.float64], NDArray[np.float64]]

_UNTIL_CONVERGED = 1_000_000
_MOST_CLUSTERS_TRIED = 10
_MANY_ROWS = 50_000  # for each cluster; a tenth of them gives the head start
_RENUMBERINGS = 20  # a second is needed only after a tie; more than two are rare


def moments(x: NDArray[Any]) -> Scaling:
    """Each column's mean and standard deviation, in blocks, whatever the layout or dtype."""

    def mean_about(origin: NDArray[np.float64], power: int) -> NDArray[np.float64]:
        total = np.zeros(x.shape[1])
        for rows in blocks(*x.shape):
            total += (np.subtract(x[rows], origin, order="F", dtype=float) ** power).sum(axis=0)
        return total / len(x)

    # Measured from the first row, a constant column has a deviation of exactly zero.
    first = np.array(x[0], float)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = first + mean_about(first, 1)
        return mean, np.sqrt(mean_about(mean, 2))


def standardisation(x: NDArray[Any]) -> Scaling:
    mean, deviation = moments(x)
    if not np.isfinite(deviation).all():
        raise ValueError("the values are too large to square and sum; rescale them first")
    return mean, np.where(deviation > 0, deviation, 1.0)


def scaled(x: NDArray[Any], scaling: Scaling | None) -> NDArray[Any]:
    """`(x - offset) / scale`, in the memory of `x` unless that is a mapped file."""
    if scaling is None:
        return x
    reusable = x.flags.writeable and x.dtype == np.float64
    result = np.subtract(x, scaling[0], out=x if reusable else None, dtype=float)
    result /= scaling[1]
    return np.asarray(result)


def fit_from(x: NDArray[Any], centers: NDArray[Any], metric: Metric) -> kmeans_c.KMeans_class:
    """Plain Lloyd from the given centres, which keep their order."""
    _check_count(x, len(centers))
    model = kmeans_c.KMeans_class(
        len(centers), _UNTIL_CONVERGED, init=centers, metric=metric, progress=fit_progress()
    )
    return model.fit(x)


def fit_best(x: NDArray[Any], k: int | None, metric: Metric, seed: int) -> kmeans_c.KMeans_class:
    """k-means++ and refinement, with `k` clusters or, for None, the number that suits best."""
    settings: dict[str, Any] = {
        "init": "k-means++",
        "refine": True,
        "metric": metric,
        "random_state": seed,
        "progress": fit_progress(),
    }
    if k is None:
        model = _choose(x, settings)
    else:
        _check_count(x, k)
        if len(x) > _MANY_ROWS * k:
            settings["init"] = _head_start(x, k, settings)
        model = kmeans_c.KMeans_class(k, _UNTIL_CONVERGED, **settings).fit(x)

    # A tie goes to the lowest number, so renumbering can move rows. Lloyd from the reordered
    # centres settles that, normally in one epoch, and the result agrees with predict.
    for _ in range(_RENUMBERINGS):
        order = np.argsort(-model.cluster_sizes_, kind="stable")
        if np.array_equal(order, np.arange(len(order))):
            break
        settled = fit_from(x, model.centers_[order], metric)
        for name in ("centers_", "labels_", "inertia_"):
            setattr(model, name, getattr(settled, name))
    return model


def _head_start(x: NDArray[Any], k: int, settings: dict[str, Any]) -> NDArray[Any]:
    """Centres refined on a sample. A poor start can take hundreds of epochs over every row."""
    with warnings.catch_warnings(action="ignore", category=kmeans_c.FewDistinctRowsWarning):
        return (
            kmeans_c.KMeans_class(k, max_samples=k * _MANY_ROWS // 10, **settings).fit(x).centers_
        )


def _choose(x: NDArray[Any], settings: dict[str, Any]) -> kmeans_c.KMeans_class:
    if len(x) < 3:
        raise ValueError("-k auto needs at least 3 rows; give a number of clusters")
    choice = kmeans_c.choose_k(x, range(2, min(_MOST_CLUSTERS_TRIED + 1, len(x))), **settings)
    print(choice, file=sys.stderr)
    tell(f"chose {counted(choice.best_k, 'cluster')}")
    return choice.best_model


def _check_count(x: NDArray[Any], k: int) -> None:
    if k > len(x):
        raise ValueError(f"cannot make {k:,} clusters from {counted(len(x), 'row')}; ask for fewer")

"""Choosing K: fit each candidate, score it, and say whether the data shows clusters at all."""

from __future__ import annotations  # inspect.signature would evaluate the checker-only names

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kmeans_c import _apply, _checks, _fit, _merging, _opening, _settings, _silhouette
from kmeans_c._engine import seeding
from kmeans_c._silhouette import silhouette
from kmeans_c._table import BLOCK_CELLS, Table
from kmeans_c.model import KMeans_class

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Choice", "Scores", "choose_k", "silhouette"]

# Cutting one cloud gives a separation of 1.3 if it is normal, and 1.7 to 1.9 if it is uniform.
# Two normal clouds reach 2 when their centres are about four standard deviations apart.
APART = 2.0
_STANDARD_ERRORS = 1.5  # k-means picks the cut that looks best, so one is too few for noise
_BORROWED_ROWS = 2
_FEWEST_ROWS = 3  # one or two far rows are outliers, and no sign of clusters
_DEFAULTS: dict[str, Any] = {"epochs": 300, "init": "k-means++"}
_ROUGH: dict[str, Any] = {"epochs": 10, "refine": False, "verbose": False}
_SPARE = 4  # times the centres; without the finer fit, 5 of the benchmark's 100 sets lose a blob
_MOST_MERGED = 64  # merging takes cubic time

Array = NDArray[Any]


class Scores(NamedTuple):
    """One line of the table. A score that a single cluster lacks is NaN."""

    k: int
    inertia: float
    calinski_harabasz: float
    silhouette: float
    separation: float


@dataclass(frozen=True, repr=False)
class Choice:
    """What ``choose_k`` found. It prints as a table.

    Attributes
    ----------
    table : list of Scores
        A line for each K, ascending. ``pandas.DataFrame`` accepts it.
    best_k : int
    best_model : KMeans_class
        Fitted with `best_k` clusters.
    has_clusters : bool
        Whether, at some K, at least half of the clusters stand apart from all the others.
    rows, silhouette_rows : int
        The rows of the data, and how many of them the silhouettes were taken on.
    """

    table: list[Scores]
    best_k: int
    best_model: KMeans_class
    has_clusters: bool
    rows: int
    silhouette_rows: int

    def __repr__(self) -> str:
        lines = ["    K       inertia  Calinski-Harabasz  silhouette  separation"]
        lines += [
            f"{s.k:5}{s.inertia:14.6g}{s.calinski_harabasz:19.6g}{s.silhouette:12.3f}"
            f"{s.separation:12.3g}{'  <- best' * (s.k == self.best_k)}".replace("nan", "  -")
            for s in self.table
        ]
        if self.silhouette_rows < self.rows:
            lines.append(
                f"Silhouettes are of a random sample: {self.silhouette_rows:,} "
                f"of {self.rows:,} rows."
            )
        if not self.has_clusters:
            lines.append("The data shows no clusters that stand clearly apart, at any K tried.")
        elif len(self.table) > 1 and self.best_k == self.table[-1].k:
            lines.append("The best K is the largest tried, so there may be more clusters.")
        return "\n".join(lines)

    def plot(self) -> Figure:
        """Draw each score against K. Needs the ``plot`` extra."""
        from kmeans_c.plots import plot_choice

        return plot_choice(self)


def choose_k(
    x: ArrayLike,
    ks: Iterable[int] = range(2, 11),
    *,
    silhouette_rows: int | None = 10_000,
    **options: Any,
) -> Choice:
    """Fit each number of clusters in `ks`, and pick one.

    The best K is the largest whose clusters all stand apart, or the one with the highest
    silhouette if that is larger. If `ks` has 1 and the data shows no clusters, it is 1.

    Parameters
    ----------
    x : array-like or sparse matrix
    ks : iterable of int
    silhouette_rows : int or None
        With more rows than this, silhouettes are taken on one random sample of this size, and
        the result says so. None uses every row. The fits and the other scores always do.
    **options
        Those of ``KMeans_class``. Here `epochs` defaults to 300 and `init` to "k-means++".
        Each K up to 64 starts from the merged clusters of one finer fit, which `init` starts.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 2)) + [[0, 0], [9, 0], [0, 9]] * 100
    >>> choice = choose_k(x, random_state=0)
    >>> choice.best_k, choice.has_clusters, choice.best_model.cluster_sizes_
    (3, True, array([100, 100, 100]))
    """
    table = _opening.local(x)
    n, ks = table.shape[0], _candidates(ks, table.shape[0])
    options = _DEFAULTS | options
    if "K" in options or not isinstance(options["init"], str):
        raise TypeError("K and an array as init fix the number of clusters; give only ks")
    size = n if silhouette_rows is None else _checks.whole(silhouette_rows, "silhouette_rows", 2)

    template = KMeans_class(**options)
    metric, starts = _settings.metric(template.metric), _starts(table, ks, options)
    total = _rough_fit(table, 1, options | {"max_samples": None}).inertia
    with seeding.Seeded(_checks.random_state(template.random_state)) as rng:
        which = seeding.sample(n, size, None, rng) if size < n else np.arange(n)
    sample = table.select(which) if size < n else table

    lines, has_clusters = [], False
    models: dict[int, KMeans_class] = {}
    for k in ks:
        models[k] = model = KMeans_class(k, **options | starts.get(k, {})).fit(x)
        separations = _separations(table, model)
        lines.append(
            Scores(
                k,
                model.inertia_,
                _calinski_harabasz(total, model.inertia_, n, k),
                _silhouette.score(sample, model.labels_[which], metric(), model.n_threads),
                float(separations.min()),
            )
        )
        apart = (separations > APART) & (model.cluster_sizes_ >= _FEWEST_ROWS)
        has_clusters |= bool(apart.sum() >= max(2, k / 2))
        # Labels are as long as the data, so only the models that can still win are kept.
        models = {k: models[k] for k in (ks[0], *_leaders(lines))}
    best = 1 if ks[0] == 1 and not has_clusters else max(_leaders(lines))
    return Choice(lines, best, models[best], has_clusters, n, len(which))


def _candidates(ks: Iterable[int], n: int) -> list[int]:
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must list numbers of clusters, such as range(2, 11), not {ks!r}")
    distinct = sorted({_checks.whole(k, "each of ks") for k in ks})
    if not distinct:
        raise ValueError("ks is empty; list numbers of clusters, such as range(2, 11)")
    if distinct[-1] > n:
        raise ValueError(f"ks goes up to {distinct[-1]}, but x has only {n} rows; lower ks")
    return distinct


def _rough_fit(x: Table, k: int, options: dict[str, Any]) -> _fit.Result:
    model = KMeans_class(k, **options | _ROUGH)
    settings = _settings.of(model, x.shape, x.single, x.flat)
    return _fit.fit(x, None, _settings.metric(model.metric)(), settings)


def _starts(x: Table, ks: list[int], options: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """The `init` of each K that has one. Under cosine, a centre of zeros would be refused."""
    small = [k for k in ks if 1 < k <= _MOST_MERGED]
    if not small:
        return {}
    most = _checks.whole(options.get("max_samples") or x.shape[0], "max_samples")
    fine = _rough_fit(x, min(_SPARE * max(small[-1], 10), x.shape[0], most), options)
    sizes = np.bincount(fine.labels, minlength=len(fine.centers))
    cosine = options.get("metric") == "cosine"
    return {
        k: {"init": centers}
        for k, centers in _merging.merged(fine.centers, sizes, small).items()
        if not cosine or centers.any(axis=1).all()
    }


def _leaders(lines: list[Scores]) -> list[int]:
    """The K with the highest silhouette, and the largest whose clusters all stand apart."""
    highest = max(lines, key=lambda line: np.nan_to_num(line.silhouette, nan=-2).item())
    return [highest.k, *[line.k for line in lines if line.separation > APART][-1:]]


def _calinski_harabasz(total: float, within: float, n: int, k: int) -> float:
    if k in (1, n) or total == 0:
        return math.nan
    return (total - within) / within * (n - k) / (k - 1) if within else math.inf


def _separations(x: Table, model: KMeans_class) -> Array:
    """For each cluster, the least over the others of gap / (spread + spread).

    The gap between two centres is lessened by its standard error, which noise alone would give.
    Spreads are standard deviations along the line that joins the centres. A row's place on that
    line is (b - a) / (2 gap) plus a constant, where a and b are its squared distances to them.
    """
    sizes, k = model.cluster_sizes_, len(model.centers_)
    if k == 1:
        return np.full(1, np.nan)
    metric, centers = _settings.metric(model.metric), _checks.centers(model.centers_, "centers_")

    def squares(rows: Table) -> Array:
        distances = _apply.transform(rows, centers, metric(), model.n_threads)
        return 2 * distances if metric.unit_centers else np.square(distances, out=distances)

    gaps = np.sqrt(squares(_checks.table(centers.array)))
    halved = 1 / np.where(gaps > 0, 2 * gaps, np.inf)
    along, within = np.zeros((k, k)), np.zeros(k)
    step = 1 + int(BLOCK_CELLS / max(k, x.width))
    for a in range(k):
        members = np.flatnonzero(model.labels_ == a)
        for start in range(0, len(members), step):
            block = squares(x.select(members[start : start + step]))
            within[a] += block[:, a].sum()
            offsets = (block - block[:, [a]] - gaps[a] ** 2) * halved[a]
            along[a] += np.einsum("ij,ij->j", offsets, offsets)

    spreads = np.sqrt(_variances(along, sizes))
    errors = _variances(within[:, None], sizes) / np.maximum(sizes, 1)[:, None]
    clear = np.maximum(gaps - _STANDARD_ERRORS * np.sqrt(errors + errors.T), 0)
    judged = (clear > 0) & (np.minimum.outer(sizes, sizes) > 0) & (sizes + sizes[:, None] > 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(judged, clear / (spreads + spreads.T), 0)
    np.fill_diagonal(ratios, np.inf)
    return ratios.min(axis=1)


def _variances(squares: Array, sizes: Array) -> Array:
    """Cluster a's variance beside b. A few rows say little, so it leans towards the pair's."""
    freedom = np.maximum(sizes - 1, 0)[:, None]
    pooled = (squares + squares.T) / np.maximum(freedom + freedom.T, 1)
    return (squares + _BORROWED_ROWS * pooled) / (freedom + _BORROWED_ROWS)

"""Pictures of clusters and of the choice of K. Needs matplotlib, from the ``plot`` extra."""

from __future__ import annotations  # inspect.signature would evaluate the checker-only names

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from kmeans_c import _apply, _checks, _opening, _settings
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Cosine
from kmeans_c._table import BLOCK_CELLS, Csr, Table
from kmeans_c.selection import APART

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from kmeans_c.selection import Choice

Array = NDArray[Any]

_MOST_DOTS = 20_000  # beyond this, dots hide each other, and an image of their density is drawn
_PIXELS = 400
_MOST_NUMBERED = 20


def plot_clusters(
    x: ArrayLike,
    labels: ArrayLike,
    centers: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    ax: Axes | None = None,
) -> Figure:
    """Draw every row in its cluster's colour, and mark the centres.

    One column gives a histogram. More than two are projected on the plane that spreads the
    centres most. Many rows become an image, darker where they are denser.

    Parameters
    ----------
    x : array-like or sparse matrix
    labels, centers : array-like
        A model's ``labels_`` and ``centers_``.
    names : list of str, optional
        The columns' names; by default a DataFrame's own.
    metric : "euclidean" or "cosine"
        With cosine, the rows are drawn at length one, like their centres.
    ax : matplotlib Axes, optional
        Where to draw; by default, on a new pyplot figure.

    Examples
    --------
    >>> figure = plot_clusters([[0, 1], [2, 1], [9, 9]], [0, 0, 1], [[1, 1], [9, 9]])
    >>> figure.axes[0].get_title()
    '3 rows in 2 clusters'
    """
    table, middles = _opening.local(x), _checks.centers(centers, "centers").array
    (n, d), k, codes = table.shape, len(middles), np.asarray(labels)
    _checks.same_columns(table, middles.shape[1], None)
    if codes.shape != (n,) or codes.dtype.kind not in "iu" or codes.min() < 0 or codes.max() >= k:
        raise ValueError(f"labels must hold a whole number from 0 to {k - 1} for each of {n} rows")
    if names is not None and len(names) != d:
        raise ValueError(f"names has {len(names)} names, but x has {d} columns")
    rule, codes = _settings.metric(metric)(), codes.astype(np.intp, copy=False)
    rows = rule.rows(table, Team(1))
    _apply.check_values(table, rows)

    if d <= 2:
        plane = np.eye(d)
        titles = [f"column {j}" for j in range(d)] if names is None else list(names)
        titles = table.names if names is None and table.names else titles
    else:
        some = np.linspace(0, n - 1, min(n, 500, 2 + 4 * BLOCK_CELLS // d)).astype(int)
        plane = _plane(middles, codes, rows.take(some) - middles[codes[some]])
        columns = table.names if names is None else names
        titles = [_direction(j + 1, axis, columns) for j, axis in enumerate(plane.T)]
    points = _project(table, plane)
    if isinstance(rule, Cosine):
        points *= rule.factors[:, None]

    ax = _new_figure(figsize=(7, 5.5)).add_subplot() if ax is None else ax
    colors, marks = _colors(k), middles @ plane
    if d == 1:
        _histogram(ax, points[:, 0], codes, colors)
        marks, titles = np.column_stack([marks, np.zeros(k)]), [*titles, "rows"]
    elif n <= _MOST_DOTS:
        area = np.clip(12_000 / n, 2, 36)
        ax.scatter(points[:, 0], points[:, 1], area, colors[codes], alpha=0.75, linewidths=0)
    else:
        _density(ax, points, codes, colors)
    _mark_centers(ax, marks, colors)
    ax.set_xlabel(titles[0], parse_math=False)
    ax.set_ylabel(titles[1], parse_math=False)
    title = f"{n:,} row{'s' * (n > 1)} in {k:,} cluster{'s' * (k > 1)}"
    ax.set_title(title + f", projected from {d:,} columns" * (d > 2))
    return ax.figure.figure  # type: ignore[return-value, unused-ignore]


def plot_choice(choice: Choice) -> Figure:
    """Draw each score of ``choose_k`` against K, and mark the best K."""
    figure = _new_figure(figsize=(8, 5.5))
    ks, *scores = zip(*choice.table, strict=True)
    titles = ("inertia", "Calinski-Harabasz", "silhouette", "separation")
    axes = figure.subplots(2, 2, sharex=True)
    for ax, title, values in zip(axes.flat, titles, scores, strict=True):
        ax.plot(ks, values, marker="o")
        ax.axvline(choice.best_k, color="tab:orange", zorder=0)
        ax.set_title(title)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if choice.silhouette_rows < choice.rows:
        axes[1, 0].set_title(f"silhouette, on {choice.silhouette_rows:,} of {choice.rows:,} rows")
    axes[1, 1].axhline(APART, color="gray", linestyle=":", label="clusters stand apart above this")
    axes[1, 1].legend()
    figure.supxlabel("K")
    figure.suptitle(
        f"Best K: {choice.best_k}" + ", but no clear clusters" * (not choice.has_clusters)
    )
    return figure


def _new_figure(figsize: tuple[float, float]) -> Figure:
    import matplotlib.pyplot as plt  # it starts a window system, so only when no Axes is given

    return plt.figure(figsize=figsize, layout="constrained")


def _plane(centers: Array, labels: Array, residuals: Array) -> Array:
    """The centres' two principal axes. Rows' residuals, weighted lightly, supply any they lack."""
    shares = np.bincount(labels, minlength=len(centers)) / len(labels)
    between = (centers - shares @ centers) * np.sqrt(shares)[:, None]
    stacked = np.vstack([between, residuals * (0.05 / np.sqrt(len(residuals)))])
    axes = np.linalg.svd(stacked, full_matrices=False)[2][:2].T
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])


def _direction(number: int, axis: Array, names: Sequence[str] | None) -> str:
    """Name an axis, and the columns that make up most of it."""
    heaviest = np.argsort(-np.abs(axis))[:2]
    if names is None or (axis[heaviest] ** 2).sum() < 0.5:
        return f"direction {number}"
    first, second = (f"{abs(axis[j]):.2f} {names[j]}" for j in heaviest)
    return f"{first} {'-' if axis[heaviest[1]] < 0 else '+'} {second} + ..."


def _project(x: Table, plane: Array) -> Array:
    n, values = x.shape[0], x.values
    if isinstance(values, Csr):
        owners = np.repeat(np.arange(n), np.diff(values.starts))
        parts = [np.bincount(owners, values.values * axis[values.columns], n) for axis in plane.T]
        return np.column_stack(parts).astype(np.float64)
    return np.concatenate([block @ plane for _, block in x.blocks()])


def _colors(k: int) -> Array:
    if k <= 10:
        return mpl.colormaps["tab10"](np.arange(k))[:, :3]
    # Steps of the golden ratio keep any few hues far apart.
    hues = np.arange(k) * 0.618034 % 1
    shades = np.resize([[0.75, 0.9], [0.9, 0.65], [0.5, 0.8]], (k, 2))
    return mpl.colors.hsv_to_rgb(np.column_stack([hues, shades]))


def _bins(values: Array, count: int) -> tuple[Array, float, float]:
    """Each value's bin, and the range that the bins cover."""
    low, high = values.min(), values.max()
    margin = 0.02 * (high - low) or 0.02 * abs(low) or 0.5
    low, high = low - margin, high + margin
    return np.minimum(((values - low) / (high - low) * count).astype(np.intp), count - 1), low, high


def _blend(cells: Array, count: int, labels: Array, colors: Array) -> tuple[Array, Array]:
    """The rows in each cell, and the mean of their colours."""
    totals = np.bincount(cells, minlength=count)
    sums = [np.bincount(cells, channel[labels], count) for channel in colors.T]
    return totals, np.clip(np.column_stack(sums) / np.maximum(totals, 1)[:, None], 0, 1)


def _histogram(ax: Axes, values: Array, labels: Array, colors: Array) -> None:
    count = int(np.clip(2 * np.sqrt(len(values)), 20, 200))
    cells, low, high = _bins(values, count)
    totals, blends = _blend(cells, count, labels, colors)
    lefts, width = np.linspace(low, high, count, endpoint=False, retstep=True)
    ax.bar(lefts, totals, width, align="edge", color=blends)


def _density(ax: Axes, points: Array, labels: Array, colors: Array) -> None:
    (across, left, right), (up, bottom, top) = (_bins(axis, _PIXELS) for axis in points.T)
    totals, blends = _blend(up * _PIXELS + across, _PIXELS**2, labels, colors)
    # Even a lone row stays visible.
    opacity = np.where(totals, 0.35 + 0.65 * np.log1p(totals) / np.log1p(totals.max()), 0)
    image = np.column_stack([blends, opacity.clip(0, 1)]).reshape(_PIXELS, _PIXELS, 4)
    extent = (left, right, bottom, top)
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")


def _mark_centers(ax: Axes, centers: Array, colors: Array) -> None:
    if len(centers) > _MOST_NUMBERED:
        ax.scatter(centers[:, 0], centers[:, 1], 10, "black", marker="+", linewidths=0.7, zorder=3)
        return
    style: dict[str, Any] = {"edgecolors": colors, "linewidths": 2, "zorder": 3, "clip_on": False}
    ax.scatter(centers[:, 0], centers[:, 1], 230, "white", **style)
    for number, (across, up) in enumerate(centers):
        ax.text(across, up, str(number), ha="center", va="center_baseline", size=9, weight="bold")

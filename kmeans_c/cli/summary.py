"""What `fit` prints: one set of facts, as text or as JSON."""

import json
import unicodedata
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kmeans_c
from kmeans_c.cli.clustering import Scaling, moments
from kmeans_c.cli.messages import counted, listed, printable, tell
from kmeans_c.cli.points import Points
from kmeans_c.cli.sources import blocks

_DOMINANT_SHARE = 0.9
_ROWS_FOR_SHARE = 100_000  # only the hint is judged on a sample
_MOST_COLUMNS_SHOWN = 30


@dataclass(frozen=True)
class Summary:
    """The field names are the keys of the JSON."""

    rows: int
    dropped_rows: int
    columns: list[str]
    left_out: dict[str, str]
    k: int
    metric: str
    scaled: bool
    centers: list[list[float]]
    sizes: list[int]
    spreads: list[float]
    inertia: float

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    def as_text(self) -> str:
        dropped = f" ({self.dropped_rows:,} more have missing values)" if self.dropped_rows else ""
        term = "1 - cos" if self.metric == "cosine" else "squares"
        lines = [
            f"{counted(self.rows, 'row')}{dropped} in {counted(self.k, 'cluster')}",
            *column_report(self.columns, self.left_out),
            "",
            *self._table(),
            "",
            f"Sum of {term}: {_figure(self.inertia)}",
        ]
        if self.metric == "cosine":
            lines.append("Spread is the mean of 1 - cos, and centres are shown as means of rows.")
        elif self.scaled:
            lines.append("Spread and sum of squares are in standard deviations.")
        if len(self.columns) > _MOST_COLUMNS_SHOWN:
            lines.append(f"The first {_MOST_COLUMNS_SHOWN} columns are shown; --json has them all.")
        return "\n".join(map(printable, lines))

    def _table(self) -> list[str]:
        shown = slice(_MOST_COLUMNS_SHOWN)
        rows = [["cluster", "size", "spread", *map(printable, self.columns[shown])]]
        for j, center in enumerate(self.centers):
            rows.append(
                [str(j), f"{self.sizes[j]:,}", *map(_figure, [self.spreads[j], *center[shown]])]
            )
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        return [
            "  ".join(
                " " * (width - _width(cell)) + cell for cell, width in zip(row, widths, strict=True)
            )
            for row in rows
        ]


def summarise(
    model: kmeans_c.KMeans_class, points: Points, x: NDArray[Any], scaling: Scaling | None
) -> Summary:
    """Describe a model that was fitted to `x`, the points after any scaling."""
    sizes, cosine = model.cluster_sizes_, model.metric == "cosine"
    divisors = np.maximum(sizes, 1)
    spreads = sum(model.summarize(x[rows]).inertia for rows in blocks(*x.shape)) / divisors
    centers = _sums(x, model.labels_, len(sizes)) / divisors[:, None] if cosine else model.centers_
    if scaling is not None:
        centers = centers * scaling[1] + scaling[0]
    return Summary(
        rows=len(x),
        dropped_rows=points.n_dropped,
        columns=points.names,
        left_out=points.left_out,
        k=len(sizes),
        metric=model.metric,
        scaled=scaling is not None,
        centers=centers.tolist(),
        sizes=sizes.tolist(),
        spreads=(spreads if cosine else np.sqrt(spreads)).tolist(),
        inertia=float(model.inertia_),
    )


def _sums(x: NDArray[Any], labels: NDArray[Any], k: int) -> NDArray[np.float64]:
    """Cosine's centres have length one and no units, so the means of the rows are shown instead."""
    sums, zeros = np.zeros((k, x.shape[1])), 0
    for rows in blocks(*x.shape):
        sums += np.transpose([np.bincount(labels[rows], column, k) for column in x[rows].T])
        zeros += int(np.count_nonzero(~x[rows].any(axis=1)))
    if zeros:
        tell(f"warning: put {counted(zeros, 'row')} of zeros, with no direction, in cluster 0")
    return sums


def column_report(names: list[str], left_out: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return [
        f"Columns used: {listed(names)}",
        *(f"Left out: {listed(group)} ({reason})" for reason, group in by_reason.items()),
    ]


def scaling_hint(points: Points) -> str | None:
    """Point to --scale if one column all but decides the clusters."""
    variances = moments(points.x[:: len(points.x) // _ROWS_FOR_SHARE + 1])[1] ** 2
    largest = variances.argmax()
    if np.count_nonzero(variances) < 2 or variances[largest] < _DOMINANT_SHARE * variances.sum():
        return None
    return printable(
        f"{points.names[largest]} holds {variances[largest] / variances.sum():.0%} of the "
        "variance; --scale gives every column the same weight."
    )


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _width(text: str) -> int:
    """Terminal cells taken: two for a Chinese, Japanese or Korean character."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)

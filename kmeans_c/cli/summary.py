"""What `fit` prints: one set of facts, as text or as JSON."""

from __future__ import annotations

import json
import unicodedata
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kmeans_c
from kmeans_c.cli.clustering import moments
from kmeans_c.cli.messages import counted, listed, printable
from kmeans_c.cli.points import Points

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
        lines = [
            f"{counted(self.rows, 'row')}{dropped} in {counted(self.k, 'cluster')}",
            *column_report(self.columns, self.left_out),
            "",
            *self._table(),
            "",
            f"Sum of squares: {_figure(self.inertia)}",
        ]
        if self.scaled:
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


def summarise(model: kmeans_c.KMeans_class, points: Points, x: NDArray[Any]) -> Summary:
    """Describe a model that was fitted to `x`, the points after any scaling."""
    sizes = np.asarray(model.cluster_sizes_, np.int64)
    divisors = np.maximum(sizes, 1)
    centers = model.centers_
    if model.metric == "cosine":  # its centres are directions, with no units: show the means
        sums = [np.bincount(model.labels_, column, len(sizes)) for column in x.T]
        centers = np.transpose(np.array(sums) / divisors)
    if model.scaling_ is not None:
        offset, scale = model.scaling_
        centers = centers * scale + offset
    return Summary(
        rows=len(x),
        dropped_rows=points.n_dropped,
        columns=points.names,
        left_out=points.left_out,
        k=len(sizes),
        metric=model.metric,
        scaled=model.scaling_ is not None,
        centers=centers.tolist(),
        sizes=sizes.tolist(),
        spreads=np.sqrt(model.cluster_inertia_ / divisors).tolist(),
        inertia=float(model.inertia_),
    )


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

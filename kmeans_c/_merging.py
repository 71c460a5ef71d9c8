"""Starting centres for many K at once, by merging the clusters of one finer fit (Ward, 1963).

k-means++ can miss a small cluster beside large ones, above all with many columns. A fit with
centres to spare finds it, and merging keeps it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._pairwise import pairwise_distances


def merged(
    centers: NDArray[Any], sizes: NDArray[Any], ks: Collection[int]
) -> dict[int, NDArray[np.float64]]:
    """The centres that are left at each of `ks` that the merging passes through."""
    centers, sizes = centers[sizes > 0].astype(np.float64), sizes[sizes > 0].astype(np.float64)
    squares, alive = pairwise_distances(centers) ** 2, np.ones(len(sizes), bool)
    np.fill_diagonal(squares, np.inf)
    starts = {}
    for k in range(len(sizes), min(ks) - 1, -1):
        if k in ks:
            starts[k] = centers[alive]
        # Merging two clusters adds this much to the sum of squares.
        costs = squares / (1 / sizes + 1 / sizes[:, None])
        a, b = divmod(int(costs.argmin()), len(sizes))
        sizes[a], alive[b] = sizes[a] + sizes[b], False
        centers[a] += (centers[b] - centers[a]) * (sizes[b] / sizes[a])
        row = np.where(alive, pairwise_distances(centers, centers[[a]])[:, 0] ** 2, np.inf)
        squares[a] = squares[:, a] = row
        squares[b] = squares[:, b] = squares[a, a] = np.inf
    return starts

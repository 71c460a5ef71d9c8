"""The lesson's matrix of distances."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kmeans_c import _apply, _checks, _settings


def pairwise_distances(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    n_threads: int | None = None,
) -> NDArray[np.float64]:
    """The matrix of ``dist`` between the rows of `a` and those of `b`, which defaults to `a`.

    Examples
    --------
    >>> pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    """
    rule = _settings.metric(metric)()
    first = _checks.table(a, "a")
    second = first if b is None else _checks.table(b, "b")
    _checks.same_columns(second, first.shape[1], first.names, "a has")
    return _apply.pairwise(first, second, rule, _checks.thread_count(n_threads))

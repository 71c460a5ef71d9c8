from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.search.base import Search
from kmeans_c._engine.sums import Sums

class Pass:
    sums: Sums
    def collect(self, centers: Centers) -> None: ...
    def far_rows(
        self, centers: Centers
    ) -> tuple[Rows, NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]: ...
    def scatter(self, mean: Centers) -> int: ...
    def variance(self) -> float: ...
    def variance_range(self) -> tuple[float, float]: ...

class LocalPass(Pass):
    search: Search
    rows: Rows
    def __init__(
        self, search: Search, sums: Sums, labels: NDArray[np.int64], plain: Rows | None = None
    ) -> None: ...
    def labels(self) -> NDArray[np.int64]: ...
    def inertia(self, centers: Centers) -> int: ...

def run(
    data: Pass,
    centers: Centers,
    epochs: int,
    tol: float = 0,
    trace: Callable[[int, bool], None] | None = None,
) -> tuple[int, bool]: ...

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.dense import DenseRows
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.sums import Sums
from kmeans_c._engine.threads import Team

class PickedRows(DenseRows):
    def __init__(self, x: NDArray[Any], team: Team, which: NDArray[np.int64]) -> None: ...

class BatchSums(Sums):
    def step(
        self, centers: Centers, rows: Rows, labels: NDArray[np.int64], seen: NDArray[np.float64]
    ) -> float: ...

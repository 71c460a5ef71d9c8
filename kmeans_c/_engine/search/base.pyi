import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.sums import Sums

class Search:
    rows: Rows
    def __init__(self, rows: Rows, room: int) -> None: ...
    def begin(self, k: int, labels: NDArray[np.int64], sums: Sums | None) -> None: ...
    def predict(self, centers: Centers, labels: NDArray[np.int64]) -> bool: ...

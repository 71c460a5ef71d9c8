import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.rows import Centers, Rows

def distances(
    rows: Rows, centers: Centers, out: NDArray[np.float64], roots: bool = True
) -> None: ...
def inertia(rows: Rows, centers: Centers, labels: NDArray[np.int64] | None) -> int: ...
def own_squares(
    rows: Rows, centers: Centers, labels: NDArray[np.int64] | None
) -> NDArray[np.float64]: ...
def farthest(
    rows: Rows, centers: Centers, labels: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]: ...

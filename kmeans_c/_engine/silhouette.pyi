import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.rows import Rows

def mean_distances(
    rows: Rows, order: NDArray[np.intp], sizes: NDArray[np.intp], roots: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...

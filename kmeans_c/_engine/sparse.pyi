import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.rows import Rows
from kmeans_c._engine.threads import Team

class SparseRows(Rows):
    def __init__(
        self,
        values: NDArray[np.float64],
        columns: NDArray[np.intc],
        starts: NDArray[np.int64],
        d: int,
        single: bool,
        team: Team,
        weights: NDArray[np.float64] | None = None,
    ) -> None: ...

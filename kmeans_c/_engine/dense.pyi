from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.rows import Rows
from kmeans_c._engine.threads import Team

class DenseRows(Rows):
    def __init__(
        self,
        x: NDArray[Any],
        team: Team,
        weights: NDArray[np.float64] | None = None,
        factors: NDArray[np.float64] | None = None,
    ) -> None: ...

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.dense import DenseRows
from kmeans_c._engine.threads import Team

class CustomRows(DenseRows):
    def __init__(
        self,
        x: NDArray[Any],
        team: Team,
        weights: NDArray[np.float64] | None,
        dist: Callable[[Any, Any], Any],
    ) -> None: ...

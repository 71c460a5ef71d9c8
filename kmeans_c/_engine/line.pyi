import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.rows import Rows
from kmeans_c._engine.threads import Team

class Line:
    def __init__(
        self, x: NDArray[np.float64], weights: NDArray[np.float64], team: Team
    ) -> None: ...
    def means(self, k: int) -> NDArray[np.float64]: ...

def column(rows: Rows) -> NDArray[np.float64]: ...

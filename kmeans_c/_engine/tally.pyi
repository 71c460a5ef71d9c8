from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.threads import Team

_Indices = NDArray[np.int64]

class Tally:
    def __init__(
        self,
        values: NDArray[Any],
        columns: NDArray[np.intc],
        starts: _Indices,
        centers: NDArray[Any],
        seen: NDArray[np.float64],
        team: Team,
    ) -> None: ...
    def label(self, which: _Indices, labels: _Indices) -> float | None: ...
    def learn(self, which: _Indices, labels: _Indices) -> float: ...
    def restart(self, clusters: _Indices, which: _Indices, weight: float) -> float: ...
    def centers(self) -> NDArray[np.float64]: ...

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.rows import Rows
from kmeans_c._engine.threads import Team

class Scale:
    spread: float
    largest: float
    def __init__(
        self,
        extent: NDArray[np.float64],
        n: int,
        single: bool,
        weight_range: tuple[float, float] | None,
        shared: bool,
    ) -> None: ...

class Sums:
    scale: Scale
    def __init__(self, scale: Scale, k: int, team: Team, unit: bool = False) -> None: ...
    def transfer(
        self, rows: Rows, which: NDArray[np.intc], old: NDArray[np.intc], new: NDArray[np.intc]
    ) -> None: ...
    def empty_clusters(self) -> list[int]: ...
    def export(self) -> NDArray[np.int64]: ...
    def restore(self, exported: NDArray[np.int64]) -> None: ...
    def overall(self) -> tuple[NDArray[np.float64], int]: ...

import numpy as np
from numpy.typing import NDArray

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

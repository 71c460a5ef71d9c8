from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.threads import Team

class Centers:
    array: NDArray[Any]
    count: int
    d: int
    def __init__(self, array: NDArray[Any]) -> None: ...
    def largest(self) -> float: ...

class Rows:
    n: int
    d: int
    single: bool
    sparse: bool
    team: Team
    weights: NDArray[np.float64] | None
    def extent(self) -> NDArray[np.float64]: ...
    def largest(self) -> float: ...
    def take(self, indices: Sequence[int] | NDArray[np.integer[Any]]) -> NDArray[Any]: ...

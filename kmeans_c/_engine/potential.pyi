from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.search.base import Search

class Potential:
    def __init__(
        self,
        search: Search,
        most_trials: int,
        closest: NDArray[np.float64],
        flags: NDArray[np.uint64],
    ) -> None: ...
    def restart(self) -> None: ...
    def add(self, row: int | np.integer[Any]) -> None: ...
    def pick(self, chances: NDArray[np.float64]) -> list[int]: ...

def flag_words(n: int, trials: int) -> int: ...

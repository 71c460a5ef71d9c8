import numpy as np
from numpy.typing import NDArray

def predict(x: object, centers: object) -> NDArray[np.int64] | None: ...

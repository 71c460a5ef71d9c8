"""Data to try the library on, shipped in the package."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Iris(NamedTuple):
    """The fields are named as in scikit-learn's ``load_iris``."""

    data: NDArray[np.float64]
    target: NDArray[np.intp]
    feature_names: list[str]
    target_names: list[str]


def load_iris() -> Iris:
    """Four lengths, in centimetres, of 50 flowers from each of three species of iris.

    Edgar Anderson measured them, and R. A. Fisher published them in "The use of multiple
    measurements in taxonomic problems" (1936). The numbers are those of scikit-learn's copy.

    Returns
    -------
    Iris
        `data` is 150 x 4, and `target` holds each row's index in `target_names`.

    Examples
    --------
    >>> iris = load_iris()
    >>> iris.data[0], iris.target_names[iris.target[0]]
    (array([5.1, 3.5, 1.4, 0.2]), 'setosa')
    """
    lines = (files(__name__) / "iris.csv").read_text("ascii").splitlines()
    cells = np.loadtxt(lines, str, delimiter=",")
    species, target = np.unique(cells[1:, -1], return_inverse=True)
    return Iris(cells[1:, :-1].astype(np.float64), target, cells[0, :-1].tolist(), species.tolist())

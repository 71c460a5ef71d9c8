"""Takes data, parameters and thread limits by scikit-learn's conventions.

Nothing here reads the values of an array: the engine checks them in a pass that it makes anyway.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data
from threadpoolctl import ThreadpoolController

from kmeans_c import _checks
from kmeans_c._checks import Floats
from kmeans_c._engine import machine
from kmeans_c._table import Csr, Table


class InvalidParameterError(ValueError, TypeError):
    """A bad parameter. scikit-learn's is both kinds of error too, and callers catch either."""


class Parameters:
    """A `with` block whose complaints become `InvalidParameterError`."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ValueError | TypeError):
            raise InvalidParameterError(*error.args) from None


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def random_state(value: Any) -> Any:
    """None, an int or a RandomState. A Generator is advanced through a RandomState."""
    if isinstance(value, np.random.Generator):
        return np.random.RandomState(value.bit_generator)
    return _checks.random_state(value)


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's checks, which cost more than a small fit, have nothing to add."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"


def _is_plain_frame(X: Any) -> bool:
    """Whether X is a DataFrame of NumPy's own numbers, for which the same holds."""
    return (
        hasattr(X, "iloc")
        and X.ndim == 2
        and all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in X.dtypes.tolist())
    )


def table(X: Any, name: str = "X") -> Table:
    if _is_plain_frame(X):
        X = np.asarray(X)
    if _is_plain(X) or (sparse.issparse(X) and X.ndim == 2):
        return _checks.table(X, name)
    if np.ma.isMaskedArray(X):  # check_array would drop the mask
        X = _checks.real_array(X, name)
    values = check_array(
        X, accept_sparse=True, ensure_all_finite=False, allow_nd=True, input_name=name
    )
    return _checks.table(values, name)


def for_fit(X: Any) -> Table:
    """The table, with its feature names. No estimator learns them until its fit has succeeded."""
    x = table(X)
    if type(X) is not np.ndarray:
        validate_data(blank := BaseEstimator(), X, skip_check_array=True)
        if hasattr(blank, "feature_names_in_"):
            x.names = blank.feature_names_in_.tolist()
    return x


def for_fitted(model: BaseEstimator, X: Any, d: int) -> Table:
    """The table, which must have the `d` columns that the model was fitted on."""
    if _is_plain(X) and X.shape[1] == d and not hasattr(model, "feature_names_in_"):
        return _checks.table(X, "X")
    x = table(X)
    validate_data(model, X, reset=False, skip_check_array=True)
    if hasattr(model, "feature_names_in_"):
        x.names = model.feature_names_in_.tolist()
    _checks.same_columns(x, d, None)
    return x


def for_callable(x: Table) -> Any:
    """The rows as a callable `init` expects them: floats, in an array or a CSR matrix."""
    values, dtype = x.values, np.float32 if x.single else np.float64
    if isinstance(values, Csr):
        return sparse.csr_matrix(values[:3], x.shape, dtype, copy=True)
    view = np.asarray(values, dtype).view()
    view.flags.writeable = False
    return view


def centers(init: Any, k: int, x: Table) -> Floats:
    """A private copy of starting centres."""
    given = table(init, "init")
    for axis, wanted, what in (0, k, "clusters"), (1, x.shape[1], "features of the data"):
        if given.shape[axis] != wanted:
            raise ValueError(
                f"The shape of the initial centers {given.shape} does not match "
                f"the number of {what} {wanted}."
            )
    return _checks.init(given.dense(), k, x.shape, x.single)


def enough_rows(k: int, x: Table) -> None:
    if x.shape[0] < k:
        raise ValueError(f"n_samples={x.shape[0]} should be >= n_clusters={k}.")


@cache
def _openmp_runtimes() -> list[Any]:
    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)


def threads() -> int:
    """The engine has no OpenMP, but obeys the limit that threadpoolctl sets on scikit-learn's."""
    return min([machine.cpus(), *(runtime.num_threads for runtime in _openmp_runtimes())])

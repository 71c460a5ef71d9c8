"""Opens the caller's rows, which are in this process or in a Dask collection."""

from typing import Any

from kmeans_c import _checks, _fit, _settings
from kmeans_c._table import Table


def is_dask(x: object) -> bool:
    return hasattr(x, "__dask_graph__")


def for_fit(x: Any, sample_weight: Any, max_memory: Any) -> tuple[Any, Any, Any]:
    """The checked table and weights, and the module whose `fit` suits where the rows are."""
    if is_dask(x):
        from kmeans_c import _dask

        return *_dask.open_table(x, sample_weight), _dask
    table = _checks.table(x)
    weights = _checks.weights(sample_weight, table.shape[0], _settings.memory(max_memory))
    return table, weights, _fit


def local(x: Any) -> Table:
    """For calls that do not run on Dask: gathering a collection unasked could fill the memory."""
    if is_dask(x):
        raise TypeError("x is a Dask collection; for this call, compute it or a sample of it first")
    return _checks.table(x)

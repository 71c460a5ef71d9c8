"""A Dask collection as partitions of whole rows, and the graph that runs a job on all of them."""

import math
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from kmeans_c import _checks
from kmeans_c._metrics import Weights
from kmeans_c._table import Table

FAN_IN = 16  # results that one task merges


def as_array(x: Any, name: str) -> da.Array:
    """The collection as an array whose chunks are whole rows. Their number may be unknown."""
    if hasattr(x, "to_dask_array"):
        x = x.to_dask_array()
    if not isinstance(x, da.Array):
        raise TypeError(f"{name} must be a Dask array, DataFrame or Series, not {type(x).__name__}")
    if x.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {x.shape}, but must be rows by columns")
    if x.ndim == 1:
        return x
    return (_measured(x) if math.isnan(x.shape[1]) else x).rechunk({1: -1}, method="tasks")


def _measured(x: da.Array) -> da.Array:
    return x.copy().compute_chunk_sizes() if math.isnan(x.size) else x


def _held(x: da.Array) -> da.Array:
    """On a cluster, partitions stay with their workers for the fit. Local schedulers have no
    store that can overflow to disk, so there each pass reads them afresh."""
    client = getattr(get_scheduler(collections=[x]), "__self__", None)
    return _measured(x.persist() if hasattr(client, "persist") else dask.optimize(x)[0])


def like(x: Any, array: da.Array) -> Table:
    """One row of zeros with the collection's columns and type, for checks that need no data."""
    row = _checks.table(np.zeros((1, *array.shape[1:]), array.dtype))
    columns = list(getattr(x, "columns", ()))
    if columns and all(isinstance(each, str) for each in columns):
        row.names = columns
    return row


def open_partition(block: Any, model: Table) -> Table:
    """Check a partition, which Dask does not hold to the columns and type that it declares."""
    if block.dtype == object:  # text is reported under its column's name
        block = _checks.real_array(block, "x", model.names)
    x = _checks.table(block)
    if x.shape[1] != model.shape[1] or x.single != model.single:
        raise ValueError(
            f"x declares {model.shape[1]} columns of {model.values.dtype}, but has a partition "
            f"with {x.shape[1]} of {x.values.dtype}; correct its meta, or use astype"
        )
    x.names = model.names
    return x


@contextmanager
def rows_from(first: float, partition: int) -> Iterator[None]:
    """Errors name a row by its place in the collection, or in its partition if that is unknown."""

    def placed(row: re.Match[str]) -> str:
        if math.isnan(first):
            return f"{row[0]} of partition {partition}"
        return f"row {int(first) + int(row[1])}"

    try:
        yield
    except (TypeError, ValueError) as error:
        if error.args and isinstance(error.args[0], str):
            error.args = (re.sub(r"\brow (\d+)", placed, error.args[0], count=1), *error.args[1:])
        raise


def _visit(job: Any, model: Table, place: tuple[int, ...], block: Any, given: Any = None) -> Any:
    partition, first, n = place
    if block.shape[0] != n:
        raise ValueError(
            f"x should have {n} rows in partition {partition}, but has {block.shape[0]}; "
            "it must give the same rows each time it is computed"
        )
    with rows_from(first, partition):
        x, weights = open_partition(block, model), None
        if given is not None:  # a partition may weigh nothing, though the whole must not
            given = _checks.real_array(given, "sample_weight")
            weights = _checks.weights(given, n) if given.any() else np.zeros(n)
        return job(x, weights, first)


def _merge[T](merge: Callable[[T, T], T], *results: T) -> T:
    return reduce(merge, results)


class DaskTable:
    """`source` is the caller's collection, and `array` the same rows, held and counted."""

    def __init__(self, x: Any) -> None:
        self.source = as_array(x, "x")
        self.model = model = like(x, self.source)
        self.single, self.flat, self.names = model.single, model.flat, model.names
        self.array = _held(self.source)
        self.shape = (int(self.array.shape[0]), model.shape[1])
        if not self.shape[0]:
            raise ValueError(f"x has no rows: its shape is {self.shape}")

    def gather[T](
        self,
        weights: da.Array | None,
        job: Callable[[Table, Weights, int], T],
        merge: Callable[[T, T], T],
    ) -> T:
        """Run job(rows, their weights, index of the first) on each partition that has rows, and
        merge the results in order, in a tree. The job travels to each worker once."""
        token, lengths = uuid.uuid4().hex, self.array.chunks[0]
        arrays: list[Any] = [self.array] if weights is None else [self.array, weights]
        shared = f"kmeans-job-{token}"
        tasks: dict[Any, Any] = {shared: job}
        level = []
        for i, (first, n) in enumerate(zip(accumulate(lengths, initial=0), lengths, strict=False)):
            if n:
                blocks = [(each.name, i, 0)[: 1 + each.ndim] for each in arrays]
                level.append((f"kmeans-pass-{token}", i))
                tasks[level[-1]] = (_visit, shared, self.model, (i, int(first), n), *blocks)
        while len(level) > 1:
            groups = [level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN)]
            level = [(f"kmeans-merge-{token}", len(tasks) + i) for i in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                tasks[key] = (_merge, merge, *group)
        graph = HighLevelGraph.from_collections(shared, tasks, dependencies=arrays)
        return Delayed(level[0], graph, layer=shared).compute()  # type: ignore[no-any-return]


def open_table(x: Any, sample_weight: Any) -> tuple[DaskTable, da.Array | None]:
    """The table, and weights with its partitions. Values are checked by the first pass."""
    table = DaskTable(x)
    n, chunks = table.shape[0], table.array.chunks[:1]
    if not dask.is_dask_collection(sample_weight):
        if np.ndim(sample_weight) == 0:  # one for all: no array of n is made here
            one = _checks.weights(sample_weight, 1)
            return table, None if one is None else da.full(n, one[0], chunks=chunks)
        given = _checks.weights(sample_weight, n)
        return table, None if given is None else _held(da.from_array(given, chunks, name=False))
    weights = _measured(as_array(sample_weight, "sample_weight"))
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but x has {n} rows")
    return table, _held(weights.rechunk(chunks, method="tasks"))

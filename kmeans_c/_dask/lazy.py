"""Labels and distances as Dask arrays, which are computed a partition at a time, when asked for."""

import copy
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from kmeans_c import _apply, _checks
from kmeans_c._checks import Floats
from kmeans_c._dask.table import as_array, like, open_partition, rows_from
from kmeans_c._engine.rows import Centers
from kmeans_c._metrics import Euclidean
from kmeans_c._table import Table


@dataclass
class Applied:
    """What "predict" or "transform" needs of a model, which may be changed meanwhile."""

    method: str
    model: Table
    centers: Floats
    metric: Euclidean
    n_threads: int | None
    scaling: tuple[Floats, Floats] | None = None

    def _nothing(self) -> NDArray[Any]:
        if self.method == "predict":
            return np.empty(0, np.int64)
        return np.empty((0, len(self.centers)))

    def _partition(self, block: Any, first: NDArray[np.float64], block_id: Any = None) -> Any:
        if not block.shape[0]:
            return self._nothing()
        with rows_from(first[block_id[0]], block_id[0]):
            x = open_partition(block, self.model)
            if self.scaling is not None:
                x.values = (x.dense() - self.scaling[0]) / self.scaling[1]
            centers, metric = Centers(np.array(self.centers)), copy.copy(self.metric)
            return np.asarray(getattr(_apply, self.method)(x, centers, metric, self.n_threads or 1))

    def over(self, x: da.Array) -> da.Array:
        meta = self._nothing()
        return da.map_blocks(
            self._partition,
            x,
            first=np.cumsum([0, *x.chunks[0]]),
            token=f"kmeans-{self.method}",
            chunks=(x.chunks[0], *((k,) for k in meta.shape[1:])),
            drop_axis=[1] if x.ndim > meta.ndim else [],
            new_axis=[1] if x.ndim < meta.ndim else None,
            dtype=meta.dtype,
            meta=meta,
        )


def apply(model: Any, method: str, x: Any) -> da.Array:
    """`model.predict(x)` or `model.transform(x)`. All but the values is checked at once."""
    array = as_array(x, "x")
    row = like(x, array)
    _, centers, metric, n_threads = model._against_centers(
        row.dense()[:, 0] if row.flat else row.values
    )
    _checks.same_columns(row, centers.d, model.feature_names_in_)
    scaling = copy.deepcopy(model.scaling_)
    return Applied(method, row, centers.array.copy(), metric, n_threads, scaling).over(array)

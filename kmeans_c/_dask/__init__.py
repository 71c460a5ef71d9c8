"""Dask arrays and DataFrames. Work goes to the rows, and the rows are never gathered."""

from kmeans_c._dask.fitting import fit
from kmeans_c._dask.lazy import apply
from kmeans_c._dask.table import open_table

__all__ = ["apply", "fit", "open_table"]

"""Every check of what callers pass in, and its message."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine import machine
from kmeans_c._engine.budget import Budget
from kmeans_c._engine.rows import Centers
from kmeans_c._table import Csr, Table

Floats = NDArray[np.floating[Any]]

LARGEST = 1e150  # squares leave float64 beyond this, and below its inverse
MOST_ROWS = 2**31 - 1024
MOST_COLUMNS = 2**25
MOST_CENTERS = 2**24
MOST_THREADS = 1024


class NotFittedError(ValueError, AttributeError):
    """The model has no centres yet."""


def _is_whole(value: Any) -> bool:
    return isinstance(value, (int, numbers.Integral)) and type(value) is not bool


def whole(value: Any, name: str, least: int = 1, most: int = 2**63 - 1) -> int:
    if type(value) is int and least <= value <= most:  # a small fit checks seven of these
        return value
    if not _is_whole(value):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        limit = f"at least {least:,}" if int(value) < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {limit}, not {value}")
    return int(value)


def thread_count(value: Any) -> int | None:
    return None if value is None else whole(value, "n_threads", 1, MOST_THREADS)


def tolerance(value: Any) -> float:
    if type(value) is not float and (
        isinstance(value, bool) or not isinstance(value, numbers.Real)
    ):
        raise TypeError(f"tol must be a number, not {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"tol must be finite and at least 0, not {value!r}")
    return float(value)


def choice(value: Any, name: str, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}")
    return value


def random_state(value: Any) -> Any:
    if value is None or isinstance(value, (np.random.RandomState, np.random.Generator)):
        return value
    if not _is_whole(value):
        raise TypeError(
            f"random_state must be None, an int, a RandomState or a Generator, not {value!r}"
        )
    return whole(value, "random_state", 0, 2**32 - 1)


def _cell(place: Any, names: list[str] | None) -> str:
    if len(place) < 2:
        return f"row {place[0]}"
    return f"row {place[0]}, column {repr(names[place[1]]) if names else place[1]}"


def _from_objects(cells: NDArray[Any], name: str, names: list[str] | None) -> Floats:
    """Python objects as float64. None and pandas' NA become NaN; text is refused, even "1"."""
    kinds = set(map(type, cells.flat))
    missing = {kind for kind in kinds if kind.__name__ in ("NoneType", "NAType")}
    refused = {
        kind
        for kind in kinds - missing
        if not hasattr(kind, "__float__")
        or issubclass(kind, str | bytes | complex | np.complexfloating | np.ndarray | np.datetime64)
    }
    for place, cell in np.ndenumerate(np.atleast_1d(cells)) if refused else ():
        if type(cell) in refused:
            raise TypeError(
                f"{name} must hold real numbers, but has {cell!r} at {_cell(place, names)}"
            )
    if missing:
        cells = np.where(np.vectorize(lambda cell: type(cell) in missing)(cells), np.nan, cells)
    try:
        return cells.astype(np.float64)
    except OverflowError:
        raise ValueError(
            f"{name} has a value beyond the range of {LARGEST:g}; rescale it"
        ) from None


def real_array(x: Any, name: str, names: list[str] | None = None) -> NDArray[Any]:
    """Any real array-like, as an array of a type that the engine reads, and in place if it can."""
    if type(x) is not np.ndarray:
        if hasattr(x, "mask") and isinstance(x, np.ndarray) and np.ma.is_masked(x):
            place = _cell(np.argwhere(np.atleast_1d(np.ma.getmaskarray(x)))[0], names)
            raise ValueError(f"{name} has a masked cell at {place}; drop or fill it first")
        try:
            x = np.asarray(x)
        except ValueError as error:
            raise ValueError(f"{name} must have rows of equal length: {error}") from None
    dtype = x.dtype
    if dtype.kind == "O":
        return _from_objects(x, name, names)
    if dtype.kind not in "fiub":
        kind = "text" if dtype.kind in "UST" else "values"
        raise TypeError(f"{name} must hold real numbers, not {kind} of type {dtype}")
    if dtype.itemsize > 8:
        with np.errstate(over="ignore"):
            return x.astype(np.float64)  # type: ignore[no-any-return]
    return x if dtype.isnative else x.astype(dtype.newbyteorder("="))  # type: ignore[no-any-return]


def _shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) > 2:
        raise ValueError(
            f"{name} has shape {shape}, but must be rows by columns; use "
            f"{name}.reshape(-1, {shape[-1]}) to cluster an image's pixels, or "
            f"{name}.reshape({shape[0]}, -1) to cluster its {shape[0]} items"
        )
    if len(shape) < 2:
        raise ValueError(f"{name} must be an array of rows, not a single value")
    if not shape[0] or not shape[1]:
        raise ValueError(f"{name} has no {'columns' if shape[0] else 'rows'}: its shape is {shape}")
    if shape[0] > MOST_ROWS or shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"{name} has shape {shape}; the limits are {MOST_ROWS:,} rows in one array "
            f"and {MOST_COLUMNS:,} columns"
        )


def _sparse(x: Any, name: str) -> Csr:
    """A private CSR copy, checked before any compiled loop, SciPy's included, follows an index."""
    _shape(x.shape if x.ndim != 1 else (x.shape[0], 1), name)
    try:
        if x.format in ("csr", "csc", "bsr"):
            x = type(x)((x.data, x.indices, x.indptr), shape=x.shape, copy=True)
            if (x.indptr[1:] < x.indptr[:-1]).any():
                raise ValueError("indptr must not decrease")
            x.check_format(full_check=True)
        elif x.format == "coo":
            x = type(x)((x.data, x.coords), shape=x.shape, copy=True)
        elif x.format == "dia":
            x = type(x)((x.data, x.offsets), shape=x.shape, copy=True)
        elif x.format == "lil" and list(map(len, x.rows)) != list(map(len, x.data)):
            raise ValueError("rows and data differ in length")
        else:
            x = x.tocsr()
            x.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}") from None
    x.data = real_array(x.data, name)
    x = (x.reshape(-1, 1) if x.ndim == 1 else x).tocsr()
    x.sum_duplicates()
    return Csr(
        np.asarray(x.data, np.float64),
        np.asarray(x.indices, np.intc),
        np.asarray(x.indptr, np.int64),
        x.shape,
        x.dtype,
    )


def table(x: Any, name: str = "x") -> Table:
    """Check the type and shape. The values are checked later, by a pass that reads them anyway."""
    names = None
    if type(x) is not np.ndarray:
        if hasattr(x, "tocsr"):
            return Table(_sparse(x, name), name, x.ndim == 1, None)
        columns = list(getattr(x, "columns", ()))
        names = columns if columns and all(isinstance(each, str) for each in columns) else None
    values = real_array(x, name, names)
    flat = values.ndim == 1
    if flat:
        values = values[:, None]
    _shape(values.shape, name)
    return Table(values, name, flat, names)


def in_range(x: Table, first_row: int = 0) -> None:
    """Raise for the first cell that is not finite or too large. This is the slow, sure check."""
    for first, block in x.blocks():
        with np.errstate(invalid="ignore"):
            bad = ~(np.abs(block) <= np.float64(LARGEST)) | ~np.isfinite(block)
        if bad.any():
            at = int(bad.argmax())
            row, column = x.locate(first + at)
            value, place = float(block.flat[at]), _cell((first_row + row, column), x.names)
            if math.isfinite(value):
                raise ValueError(
                    f"{x.name} has {value:g} at {place}, beyond the range of "
                    f"-{LARGEST:g} to {LARGEST:g}; rescale it first"
                )
            raise ValueError(
                f"{x.name} has {'NaN' if math.isnan(value) else 'infinity'} at {place}; "
                "drop or fill missing values first"
            )


def spread(x: Table, widest: float) -> None:
    if 0 < widest < 1 / LARGEST:
        raise ValueError(
            f"{x.name} spreads over only {widest:g}, below the range of "
            f"{1 / LARGEST:g} to {LARGEST:g}; rescale it first"
        )


def centers(value: Any, name: str) -> Centers:
    """Centres as a float matrix, in place if they are one already."""
    given = table(value, name)
    matrix = given.dense()
    if matrix.dtype.char not in "fd" or not matrix.flags.c_contiguous or not matrix.flags.aligned:
        matrix = np.array(matrix, np.float32 if given.single else np.float64, order="C")
    result = Centers(matrix)
    if not result.largest() < 0.99 * LARGEST:
        in_range(given)
    return result


def init(value: Any, k: int, shape: tuple[int, ...], single: bool) -> Floats:
    """A private copy of starting centres, in the type of the data's centres."""
    given = centers(value, "init")
    if given.array.shape != (k, shape[1]):
        raise ValueError(
            f"init has shape {np.shape(value)}, but K={k} and x has {shape[1]} columns, "
            f"so it must be {(k, shape[1])}"
        )
    if single and given.array.itemsize == 8 and given.largest() > 3.4e38:
        raise ValueError(f"init has {given.largest():g}, beyond the range of x's float32")
    return given.array.astype(np.float32 if single else np.float64)


def weights(value: Any, n: int, max_memory: int | None = None) -> NDArray[np.float64] | None:
    """A private float64 copy, or None where every weight is 1."""
    if value is None:
        return None
    given = real_array(value, "sample_weight")
    if given.shape not in ((n,), ()):
        raise ValueError(f"sample_weight has shape {given.shape}, but x has {n} rows")
    result = Budget(n, 1, max_memory).empty(n)
    result[:] = given
    least, most = result.min(), result.max()
    if not (least >= 0 and most <= LARGEST):
        row = int(np.argmin((result >= 0) & (result <= LARGEST)))
        raise ValueError(
            f"sample_weight has {'NaN' if np.isnan(result[row]) else result[row]} at row {row}; "
            f"weights must be in the range 0 to {LARGEST:g}, and none negative"
        )
    if most == 0:
        raise ValueError("sample_weight is all zero; at least one weight must be positive")
    return None if least == most == 1 else result


def matrix(n: int, m: int) -> NDArray[np.float64]:
    """Room for n x m distances. A system may promise more than it has, then kill the process."""
    size = 8 * n * m
    if size > machine.ASK_ABOVE and size > (free := machine.free_memory()):
        raise MemoryError(
            f"{n:,} x {m:,} distances need {size / 1e9:,.1f} GB, but only {free / 1e9:,.1f} GB "
            "is free; pass fewer rows at a time"
        )
    return np.empty((n, m))


def enough_rows(k: int, n: int, what: str = "x has only") -> None:
    if k > n:
        raise ValueError(f"K={k}, but {what} {n} row{'s' * (n != 1)}; lower K")


def same_columns(x: Table, d: int, names: Any, whose: str = "the centres have") -> None:
    if x.shape[1] != d:
        hint = f"; for a single row, pass {x.name}.reshape(1, -1)" if x.flat else ""
        raise ValueError(f"{x.name} has {x.shape[1]} columns, but {whose} {d}{hint}")
    if x.names is not None and names is not None and x.names != list(names):
        raise ValueError(f"{x.name} has the columns {x.names}, but {whose} {list(names)}")

"""Output files: written whole or not at all, never over an input, with cells as they came."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

import kmeans_c
from kmeans_c._atomic import whole_file
from kmeans_c.cli.arguments import BLANKS
from kmeans_c.cli.messages import listed, progress
from kmeans_c.cli.points import Points
from kmeans_c.cli.sources import Source, blocks, unused_name

NO_CLUSTER = -1

_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+][0-9.,]*([eE][-+]?[0-9]+)?%?\s*$"
_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".gz", ".zip", ".npz")


def check_destinations(inputs: Sequence[str | None], outputs: Sequence[str | None]) -> None:
    """Refuse, before any work is done, outputs that would fail or would destroy something."""
    taken = {_identity(path): "an input" for path in inputs if path is not None}
    for path in outputs:
        if path is None or path == "-":
            continue
        if not os.path.basename(path) or os.path.isdir(path):
            raise ValueError(f"{path!r} is a folder; give the output a file name")
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            continue
        if clash := taken.get(_identity(path)):
            raise ValueError(f"{path} is also {clash}; choose another name for the output")
        taken[_identity(path)] = "another output"
        target = Path(path).resolve()
        if not target.parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {target.parent}")
        if not all(os.access(p, os.W_OK) for p in (target, target.parent) if p.exists()):
            raise ValueError(f"cannot write {path}: permission denied")


def _identity(path: str) -> object:
    """Equal for two names of one file, be they links or a redirected standard input."""
    with suppress(OSError):
        status = os.stat(sys.stdin.fileno() if path == "-" else path)
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


def check_rows_format(path: str | None) -> None:
    if path is not None and _suffix(path) in _NOT_WRITTEN:
        raise ValueError(f"cannot write {path}; name it .csv, .tsv, .parquet or .npy")


def check_matrix_format(path: str) -> None:
    if _suffix(path) in (*_NOT_WRITTEN, ".parquet", ".npy", ".tsv"):
        raise ValueError(f"cannot write {path}; distances are written as .csv")


def check_plot_format(path: str) -> None:
    from matplotlib.backend_bases import FigureCanvasBase

    formats = [f".{name}" for name in FigureCanvasBase.get_supported_filetypes() if name != "pgf"]
    if _suffix(path) not in formats:
        raise ValueError(f"cannot draw {path}; end its name in one of {listed(formats)}")


def write_plot(path: str, x: NDArray[Any], model: kmeans_c.KMeans_class, names: list[str]) -> None:
    from matplotlib.figure import Figure

    from kmeans_c.plots import plot_clusters

    centers = model.centers_
    if model.scaling_ is not None and len(names) <= 2 and model.metric == "euclidean":
        offset, scale = model.scaling_  # with no projection, the axes can be in the file's units
        x, centers = x * scale + offset, centers * scale + offset
    elif model.scaling_ is not None:
        names = [f"{name} (scaled)" for name in names]
    figure = Figure((7, 5.5), dpi=130, layout="constrained")
    ax = figure.add_subplot()
    plot_clusters(x, model.labels_, centers, names=names, metric=model.metric, ax=ax)
    with whole_file(path) as file:
        figure.savefig(file, format=_suffix(path)[1:])


def write_rows(path: str, source: Source, points: Points, labels: NDArray[Any]) -> None:
    """Write the source's rows with a cluster column, in the format that `path` implies."""
    labels = points.in_place(labels, NO_CLUSTER)
    cluster = unused_name("cluster", source.names)
    with _destination(path) as file:
        if _suffix(path) == ".npy":
            np.save(file, labels)
        elif _suffix(path) == ".parquet":
            table = pl.concat(_labelled(source, labels))
            table.columns = [*source.names, cluster]
            table.write_parquet(file)
        else:
            separator = _separator(path, source)
            cells = [cell or None for cell in [*(source.header or source.names), cluster]]
            header = pl.DataFrame([cells], orient="row")
            _write_text(file, header, separator, unchecked=header.columns)
            used = set(points.names)  # known to be numbers, and most of the cells
            unchecked = [str(j) for j, name in enumerate(source.names) if name not in used]
            for frame in _labelled(source, labels):
                _write_text(file, frame, separator, unchecked)


def write_distances(path: str, x: NDArray[Any], points: Points) -> None:
    """Write the matrix a few rows at a time. A dropped row has an empty row and column."""
    n_rows = len(x) + points.n_dropped
    complete = points.in_place(np.ones(len(x), bool), False)
    done = 0
    with _destination(path) as file, progress("distances", n_rows) as advance:
        for rows in blocks(n_rows, n_rows):
            wanted = complete[rows]
            block = np.full((len(wanted), n_rows), np.nan)
            if count := int(wanted.sum()):
                distances = kmeans_c.pairwise_distances(x[done : done + count], x)
                block[wanted] = points.in_place(distances, np.nan)
            done += count
            text = pl.Series(block.ravel(), nan_to_null=True).cast(pl.String).fill_null("")
            file.writelines(
                f"{line}\n".encode() for line in text.reshape(block.shape).arr.join(",")
            )
            advance(len(block))


def _labelled(source: Source, labels: NDArray[Any]) -> Iterator[pl.DataFrame]:
    done = 0
    with progress("writing", len(labels)) as advance:
        for frame in source.frames():
            start, done = done, done + len(frame)
            if done > len(labels):
                break
            yield frame.with_columns(
                cluster=pl.Series(labels[start:done]).replace(NO_CLUSTER, None)
            )
            advance(len(frame))
    if done != len(labels):
        raise ValueError("the input changed while it was being read; run the command again")


def _write_text(file: BinaryIO, frame: pl.DataFrame, separator: str, unchecked: list[str]) -> None:
    """Write rows, with an apostrophe before text in `unchecked` that a spreadsheet would run."""
    schema = frame.schema
    texts = [key for key in unchecked if schema[key] in (pl.String, pl.Categorical, pl.Enum)]
    cells = pl.col(texts).cast(pl.String)
    runs = cells.str.contains(_FORMULA) & ~cells.str.contains(_SIGNED_NUMBER)
    frame = frame.with_columns(pl.when(runs).then("'" + cells).otherwise(cells).name.keep())
    text = io.BytesIO()  # we do the writing, so that a full disk or a closed pipe is a Python error
    try:
        frame.write_csv(text, separator=separator, include_header=False)
    except pl.exceptions.PolarsError as error:
        raise ValueError(
            f"these rows do not fit in CSV ({error}); write a .parquet file"
        ) from error
    file.write(text.getbuffer())


def _separator(path: str, source: Source) -> str:
    if _suffix(path) == ".tsv":
        return "\t"
    if source.separator == BLANKS or (source.separator == "\t" and _suffix(path) == ".csv"):
        return ","
    return source.separator


def _destination(path: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdout.buffer) if path == "-" else whole_file(path)


def _suffix(path: str) -> str:
    return Path(path).suffix.lower()

"""Files as a series of frames whose cells are untouched. A source can be read more than once.

Polars is handed bytes or open files, never a name, so no name is taken for a pattern or a URL.
Frames name their columns by position, for Polars reads some names, such as ^a.*$, as patterns.
"""

import csv
import io
import os
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmeans_c.cli.arguments import BLANKS
from kmeans_c.cli.cells import PADDING, filled
from kmeans_c.cli.layout import find_layout, single_spaces
from kmeans_c.cli.messages import counted, quoted, tell

BLOCK_CHARACTERS = 1 << 21  # on a 290 MB file, larger blocks lose their gain to page faults
BLOCK_CELLS = 1 << 17  # small enough for a mapped file under a tight memory limit
_HEAD_LINES = 200
_HEAD_CHARACTERS = 1 << 17
_LINES_IN_A_CELL = 10_000


@dataclass(frozen=True)
class Reading:
    """What the user has said about a text file."""

    encoding: str = "utf-8-sig"
    separator: str | None = None
    header: int | None = None
    decimal_comma: bool = False


class Source(ABC):
    width: int
    header: list[str] | None = None
    separator = ","
    decimal_comma = False
    empty_rows = 0  # passed over by the last reading

    @abstractmethod
    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows, a block at a time."""

    def locate(self, row: int) -> str:
        """Where the user will find the row that we count as `row`, from 0."""
        return f"row {row + 1}"

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for each column."""
        names: dict[str, None] = {}
        for position, cell in enumerate(self.header or [""] * self.width, 1):
            names[unused_name(cell.strip(PADDING) or f"column{position}", names)] = None
        return list(names)


def unused_name(name: str, taken: dict[str, None] | list[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


@contextmanager
def open_source(path: str, reading: Reading) -> Iterator[Source]:
    """Open a table by its content, whatever its name; - is standard input."""
    with ExitStack() as stack:
        if path == "-" or not os.path.isfile(path):  # a pipe cannot be read twice
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            path = os.path.join(folder, "input")
            with open(path, "wb") as copy:
                shutil.copyfileobj(stream, copy)
        with open(path, "rb") as file:
            magic = file.read(6)
        if magic == b"\x93NUMPY":
            yield ArraySource(path)
        elif magic.startswith(b"PAR1\x15"):
            yield ParquetSource(path)
        elif magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise ValueError("this is a workbook or a compressed file; save or unpack it as CSV")
        else:
            yield TextSource(path, reading)


class ArraySource(Source):
    """A .npy file, mapped into memory rather than read."""

    def __init__(self, path: str) -> None:
        try:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise ValueError(f"the .npy file is damaged or holds objects ({error})") from error
        if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
            raise ValueError(
                f"the array is {array.dtype} of shape {array.shape}; "
                "save real numbers, in one or two dimensions"
            )
        self.array: NDArray[Any] = array.reshape(-1, 1) if array.ndim == 1 else array
        self.width = self.array.shape[1]

    def frames(self) -> Iterator[pl.DataFrame]:
        native = self.array.dtype.newbyteorder("=") if self.array.itemsize <= 8 else np.float64
        for rows in blocks(*self.array.shape):
            block = np.asarray(self.array[rows], native)
            yield pl.DataFrame(block, schema=_keys(self.width), orient="row")


class ParquetSource(Source):
    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                self._table = pl.read_parquet(file)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise ValueError(f"the Parquet file is damaged ({error})") from error
        self.header, self.width = self._table.columns, self._table.width
        self._table.columns = _keys(self.width)

    def frames(self) -> Iterator[pl.DataFrame]:
        return (self._table[rows] for rows in blocks(*self._table.shape))


class TextSource(Source):
    """Separated text. Every cell is a string, so 007 is still 007 when it is written again."""

    def __init__(self, path: str, reading: Reading) -> None:
        self._path, self._encoding = path, reading.encoding
        csv.field_size_limit(2**31 - 1)
        with self._open() as file:
            head = list(islice(file, 20)) + file.readlines(_HEAD_CHARACTERS)
        if head and "\0" in head[0]:
            raise ValueError("this is not UTF-8 text; if it is UTF-16, pass --encoding utf-16-le")
        layout = find_layout(head[:_HEAD_LINES], reading.separator, reading.header)
        self.header, self.width, self.separator = layout.header, layout.width, layout.separator
        self.decimal_comma = reading.decimal_comma or layout.decimal_comma
        self._skip = layout.skip
        if layout.titles:
            lines = counted(len(layout.titles), "line")
            tell(f"skipped {lines} above the table, from {quoted(layout.titles[0])}")

    def frames(self) -> Iterator[pl.DataFrame]:
        self.empty_rows = 0
        for frame in _one_ahead(map(self._parse, self._texts())):
            if not frame.select(filled(pl.first()).all()).item():
                self.empty_rows += len(frame)
                frame = frame.filter(pl.any_horizontal(filled(pl.all())))
                self.empty_rows -= len(frame)
            if len(frame):
                yield frame

    def locate(self, row: int) -> str:
        rows = self._rows(self._texts())
        lines = (line for line, cells in rows if "".join(cells).strip(PADDING))
        return f"row {row + 1} (line {next(islice(lines, row, None), '?')})"

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with open(self._path, encoding=self._encoding, newline="") as file:
                yield file
        except UnicodeError as error:
            raise ValueError(
                f"this is not {self._encoding.removesuffix('-sig').upper()} text; name its "
                "encoding, as in --encoding cp1252, --encoding utf-16 or --encoding gbk"
            ) from error

    def _texts(self) -> Iterator[str]:
        """The text below the header, in blocks of whole rows."""
        with self._open() as file:
            for _ in range(self._skip):
                file.readline()
            while text := file.read(BLOCK_CHARACTERS):
                parts = [text, file.readline()]
                quotes = sum(part.count('"') for part in parts if '"' in part)
                while quotes % 2 and parts[-1] and len(parts) < _LINES_IN_A_CELL:
                    parts.append(file.readline())
                    quotes += parts[-1].count('"')
                text = "".join(parts)
                yield (
                    single_spaces(text.replace("\r\n", "\n")) if self.separator == BLANKS else text
                )

    def _parse(self, text: str) -> pl.DataFrame:
        keys = _keys(self.width)
        # A header of our own fixes the width, so a short row ends in missing cells.
        header = self.separator.join(f'"{key}"' for key in keys)
        with suppress(pl.exceptions.ComputeError):
            data = f"{header}\n{text}".encode()
            return pl.read_csv(data, separator=self.separator, infer_schema=False)

        # Polars refuses some of what people type, such as 5" nail, and never names the line.
        try:
            rows = [cells for _, cells in self._rows([text])]
        except ValueError:
            deque(self._rows(self._texts()), maxlen=0)  # fails again, counting lines from the top
            raise
        schema = dict.fromkeys(keys, pl.String)
        return pl.DataFrame(rows, schema=schema, orient="row").select(pl.all().replace("", None))

    def _rows(self, texts: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row, slowly, with the line where it starts."""
        lines = (line for text in texts for line in io.StringIO(text, newline=""))
        padded = self.separator != BLANKS
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=padded, strict=True)
        line = self._skip + 1
        try:
            for cells in reader:
                if "".join(cells[self.width :]).strip():
                    raise ValueError(
                        f"line {line} has {len(cells)} cells, but the table has {self.width}; "
                        "quote cells that hold the separator, or pass --separator"
                    )
                yield line, (cells + [""] * self.width)[: self.width]
                line = self._skip + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"line {line} has a quote that is not closed at the end of its cell; "
                'close it there, and write a quote inside the cell as ""'
            ) from error


def blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Slices that cover the rows, each small enough to copy."""
    step = max(1, BLOCK_CELLS // max(1, n_columns))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def _one_ahead(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Make the next frame on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, frames, None)
        while (frame := pending.result()) is not None:
            pending = pool.submit(next, frames, None)
            yield frame


def _keys(width: int) -> list[str]:
    return [str(position) for position in range(width)]

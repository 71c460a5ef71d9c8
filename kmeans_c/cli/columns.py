"""One pass over a table that keeps each column's numbers and notes what else it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmeans_c.cli import cells
from kmeans_c.cli.messages import progress, quoted
from kmeans_c.cli.sources import Source

_EXAMPLES = 100
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|idx|index)|id[\W_].*|row([\W_]?(number|num|no))?|no\.?|nr\.?|#|unnamed: 0)"
    r"|.*[a-z](ID|Id)|__index_level_\d+__|序号|编号"
)
_FEWEST_ROW_NUMBERS = 5  # fewer, under any other name, may well be a typed-in coordinate
_TOTAL = re.compile(r"(?i)\W*((grand |sub)?totals?|sum(me)?|gesamt|合计|总计)\b.*")


@dataclass
class Column:
    name: str
    n_numbers: int = 0
    n_words: int = 0
    words: list[str] = field(default_factory=list)  # the first few
    first_word_row: int = 0
    other_type: str | None = None  # of a Parquet column that is neither numbers nor text
    last_cell: object = None
    # A bytearray grows in place and returns its memory at once. It starts at the first number.
    _buffer: bytearray = field(default_factory=bytearray)

    @property
    def values(self) -> NDArray[np.float64]:
        """The numbers, with NaN for every other cell. Empty if there is no number."""
        return np.frombuffer(self._buffer)

    def release(self) -> None:
        self._buffer = bytearray()

    def add(self, start: int, values: pl.Series, words: pl.Series | None = None) -> None:
        """Take the block of cells that begins at row `start`."""
        self.n_numbers += values.count()
        if self.n_numbers:
            if not self._buffer:
                self._buffer += np.full(start, np.nan).data
            self._buffer += values.to_numpy().data
        if words is not None and words.count():
            if not self.n_words:
                self.first_word_row = start + words.is_not_null().arg_true()[0]
                self.words = words.drop_nulls().head(_EXAMPLES).to_list()
            self.n_words += words.count()

    def why_not_numbers(self) -> str | None:
        """Why this is not a column of numbers. One with stray words or $ signs still is."""
        if self.other_type:
            return f"{self.other_type} values"
        if not self.n_words:
            return None if self.n_numbers else "empty"
        dressed = sum(map(cells.is_figure, self.words)) / len(self.words)
        if self.n_numbers + dressed * self.n_words >= (1 - dressed) * self.n_words:
            return None
        return f"text, such as {quoted(next(filter(cells.is_word, self.words)))}"

    def why_not_measurements(self) -> str | None:
        """Why these numbers only label the rows."""
        values = self.values
        if self.n_words or not len(values) or self.name.lower() in ("x", "y", "z"):
            return None
        named = _IDENTIFIER.fullmatch(self.name)
        counts_up = values[0] in (0, 1) and values[-1] == values[0] + len(values) - 1
        convincing = named or len(values) >= _FEWEST_ROW_NUMBERS
        if counts_up and convincing and (np.diff(values) == 1).all():
            return "row numbers"
        ours = re.fullmatch(r"cluster(_\d+)?", self.name)
        if (named or ours) and np.array_equal(values, np.floor(values), equal_nan=True):
            return "identifiers" if named else "clusters from an earlier run"
        return None


def scan(source: Source, positions: Sequence[int]) -> tuple[dict[int, Column], int]:
    """Read the columns at `positions`. Return them by position, and the number of rows."""
    columns = {j: Column(source.names[j]) for j in positions}
    n_rows = 0
    with progress("reading") as advance:
        for frame in source.frames():
            readable = []
            for (j, column), dtype in zip(columns.items(), frame[:, positions].dtypes, strict=True):
                if dtype == pl.String or dtype.is_numeric():
                    readable.append(str(j))
                else:
                    column.other_type = str(dtype.base_type())
            # Most columns are clean, and one parallel cast settles them all.
            cast = frame.select(pl.col(readable).cast(pl.Float64, strict=False))
            for values in cast:
                column, written = columns[int(values.name)], frame[values.name]
                if source.decimal_comma or values.has_nulls() or values.is_nan().any():
                    column.add(n_rows, *cells.numbers(written, source.decimal_comma))
                else:
                    column.add(n_rows, values)
                column.last_cell = written[-1]
            n_rows += len(frame)
            advance(len(frame))
    if not n_rows:
        raise ValueError("the table has no rows")
    return columns, n_rows


def ends_in_totals(used: Sequence[Column], everything: Sequence[Column]) -> bool:
    """Whether the last row sums the others: in one column if it says so, or else in all."""
    sums = [
        values[-1] != 0 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-4, atol=0)
        for values in (column.values for column in used)
        if len(values) > 2
    ]
    if any(_TOTAL.fullmatch(str(column.last_cell)) for column in everything):
        return any(sums)
    return len(sums) > 1 and all(sums) and int(np.count_nonzero(used[0].values)) > 5

"""From a table to the matrix that is clustered: which columns, and which rows.

Nothing drops out silently. A column is used or is left out with a reason, and a cell that
cannot be used stops the run with its place and the cure.
"""

import csv
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._checks import LARGEST
from kmeans_c.cli import cells
from kmeans_c.cli.columns import Column, ends_in_totals, scan
from kmeans_c.cli.messages import counted, listed, quoted, tell
from kmeans_c.cli.sources import ArraySource, Source, blocks


@dataclass
class Points:
    x: NDArray[Any]  # the complete rows of the used columns
    names: list[str]
    left_out: dict[str, str]  # the reason for each name
    complete: NDArray[np.bool_] | None  # which of the table's rows are in x; None if all

    @property
    def n_dropped(self) -> int:
        return 0 if self.complete is None else len(self.complete) - len(self.x)

    def in_place(self, values: NDArray[Any], filler: float) -> NDArray[Any]:
        """Spread one value for each row of x, along the last axis, over the table's rows."""
        if self.complete is None:
            return values
        spread = np.full((*values.shape[:-1], len(self.complete)), filler, values.dtype)
        spread[..., self.complete] = values
        return spread


def choose_points(
    source: Source, columns: str | None, exclude: str | None, drop_missing: bool
) -> Points:
    """The columns that the user lists, or else all that hold measurements."""
    if columns is not None:
        return _listed_points(source, _positions(columns, source.names), drop_missing)
    excluded = _positions(exclude, source.names) if exclude is not None else []
    reasons = dict.fromkeys(excluded, "in --exclude")
    return _found_points(source, reasons, None, drop_missing)


def match_points(
    source: Source, names: Sequence[str] | None, width: int, drop_missing: bool
) -> Points:
    """The `width` columns that another table had: by name if both have names, else in order."""
    if names is not None:
        found = [_find(name, source.names) for name in names]
        positions = [position for position in found if position is not None]
        if len(set(positions)) == width:
            return _listed_points(source, positions, drop_missing)
        if source.header and not all(re.fullmatch(r"column\d+", name) for name in names):
            absent = [repr(name) for name, j in zip(names, found, strict=True) if j is None]
            raise ValueError(
                f"there is no column {listed(absent or list(names))}; "
                f"the columns are {listed(source.names)}"
            )
    points = _found_points(source, {}, width, drop_missing)
    if len(points.names) != width:
        raise ValueError(
            f"there are no names to match, and {counted(len(points.names), 'column')} of numbers "
            f"where {width} are needed" + (f" ({listed(names)})" if names else "")
        )
    if names is not None and list(names) != points.names:
        tell(f"no names to match; taking {listed(points.names)} as {listed(names)}")
    return points


def _listed_points(source: Source, positions: list[int], drop_missing: bool) -> Points:
    reasons = dict.fromkeys(set(range(source.width)) - set(positions), "not in --columns")
    if isinstance(source, ArraySource):
        return _points(source, positions, reasons, _take(source, positions), drop_missing)
    # The first column is read too, as it may say "Total".
    columns, n_rows = scan(source, sorted({0, *positions}))
    return _points(
        source, positions, reasons, _stack(source, columns, positions, n_rows), drop_missing
    )


def _found_points(
    source: Source, reasons: dict[int, str], width: int | None, drop_missing: bool
) -> Points:
    """Leave out what is not measurements, unless exactly `width` columns hold numbers."""
    positions = [j for j in range(source.width) if j not in reasons]
    if not positions:
        raise ValueError("--exclude leaves no column")
    if isinstance(source, ArraySource):
        return _points(source, positions, reasons, _take(source, positions), drop_missing)

    columns, n_rows = scan(source, positions)
    reasons = reasons | {j: why for j in positions if (why := columns[j].why_not_numbers())}
    positions = [j for j in positions if j not in reasons]
    if len(positions) != (width or 1):  # a lone column of 1, 2, 3 is the data
        reasons |= {j: why for j in positions if (why := columns[j].why_not_measurements())}
        positions = [j for j in positions if j not in reasons]
    if not positions:
        why = listed([f"{source.names[j]} ({reason})" for j, reason in sorted(reasons.items())], 5)
        raise ValueError(f"no column holds measurements: {why}; see --separator and --columns")
    return _points(
        source, positions, reasons, _stack(source, columns, positions, n_rows), drop_missing
    )


def _take(source: ArraySource, positions: list[int]) -> NDArray[Any]:
    everything = positions == list(range(source.width))
    return source.array if everything else source.array[:, positions]


def _stack(
    source: Source, columns: dict[int, Column], positions: list[int], n_rows: int
) -> NDArray[np.float64]:
    used = [columns[j] for j in positions]
    if ends_in_totals(used, list(columns.values())):
        raise ValueError(f"{source.locate(n_rows - 1)} is a row of totals; delete it")
    for column in used:
        if column.other_type:
            raise ValueError(f"column {column.name!r} has {column.other_type} values, not numbers")
    if worded := [column for column in used if column.n_words]:
        raise ValueError(_stray_word(source, min(worded, key=lambda c: c.first_word_row)))

    # Column by column, each freed once copied: the peak is one column more than the matrix.
    x = np.empty((n_rows, len(used)), order="F")
    for j, column in enumerate(used):
        x[:, j] = column.values if column.n_numbers else np.nan
        column.release()
    return x


def _stray_word(source: Source, column: Column) -> str:
    word, row = column.words[0], column.first_word_row
    if cells.NUMBER.fullmatch(word) and source.decimal_comma:
        cure = "commas are the decimal mark here, so remove points that group thousands"
    elif cells.NUMBER.fullmatch(word):
        cure = "pass --decimal-comma if the comma is a decimal mark, or else remove it"
    elif cells.is_figure(word):
        cure = "write plain digits, without thousands separators, currency or percent signs"
    elif row == 0 and source.header is None:
        cure = "correct it, or pass --header with that line's number if it holds the names"
    elif row == 0:
        cure = "correct it, or delete the line if it holds units or a second header"
    else:
        cure = "correct it, or empty it and pass --drop-missing"
    return (
        f"{source.locate(row)}, column {column.name!r}: {quoted(word)} is not a number; {cure}. "
        "To fit without the column, pass --exclude or --columns"
    )


def _points(
    source: Source, positions: list[int], reasons: dict[int, str], x: NDArray[Any], drop: bool
) -> Points:
    names = [source.names[j] for j in positions]
    left_out = {source.names[j]: reason for j, reason in sorted(reasons.items())}
    complete = None
    for rows in blocks(*x.shape):
        block = x[rows]
        if (usable := np.abs(block) <= np.float64(LARGEST)).all():
            continue
        if len(bad := np.argwhere(~usable & ~np.isnan(block) if drop else ~usable)):
            row, j = bad[0].tolist()
            problem = _unusable(block[row], j)
            raise ValueError(f"{source.locate(rows.start + row)}, column {names[j]!r}: {problem}")
        if complete is None:
            complete = np.ones(len(x), bool)
        complete[rows] = ~np.isnan(block).any(axis=1)
    if complete is not None and not complete.any():
        raise ValueError("every row has a missing value; fill them in, or use fewer columns")
    return Points(x if complete is None else x[complete], names, left_out, complete)


def _unusable(row: NDArray[Any], j: int) -> str:
    if np.isfinite(row[j]):
        return f"{row[j]:g} is beyond {LARGEST:g} in size; correct it, or rescale the column"
    if np.isinf(row[j]):
        return "the value is infinite; correct it, or empty it and pass --drop-missing"
    if len(row) > 1 and np.isnan(row).all():
        return "every value is missing; delete a row of units or notes, or pass --drop-missing"
    return "the value is missing; fill it in, or pass --drop-missing to skip such rows"


def _positions(listing: str, names: list[str]) -> list[int]:
    """Read a list such as age,income or 1-7. A name wins over a position."""
    whole = _find(listing, names) is not None
    items = (
        [listing] if whole else next(csv.reader(listing.splitlines(), skipinitialspace=True), [])
    )
    positions: list[int] = []
    for item in items or [""]:
        span = re.fullmatch(r"(\d+)(?:-(\d+))?", item.strip())
        if (position := _find(item, names)) is not None:
            positions.append(position)
        elif span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(names):
            positions.extend(range(int(span[1]) - 1, int(span[2] or span[1])))
        else:
            raise ValueError(f"there is no column {item!r}; the columns are {listed(names)}")
    return list(dict.fromkeys(positions))


def _find(name: str, names: list[str]) -> int | None:
    """The position of `name`, or of the one name that differs only in case, width or padding."""
    if name in names:
        return names.index(name)

    def folded(text: str) -> str:
        return unicodedata.normalize("NFKC", text).casefold().strip()

    matches = [j for j, other in enumerate(names) if folded(other) == folded(name)]
    return matches[0] if len(matches) == 1 else None

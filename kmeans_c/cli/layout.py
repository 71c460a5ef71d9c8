"""Find the table in the first lines of a text file, by looking for where the numbers are.

A title may be skipped, and is then named. A line that could be data is never skipped: it is
read as data, or the user is asked.
"""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from kmeans_c.cli.arguments import BLANKS
from kmeans_c.cli.cells import NUMBER, PADDING, THOUSANDS, is_figure, is_word
from kmeans_c.cli.messages import counted, quoted


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None  # as written, one cell for each column
    width: int
    skip: int  # lines before the first row of data
    titles: list[str]  # lines with text above the table
    decimal_comma: bool


class _Row(NamedTuple):
    line: int  # where it starts, counted from 1
    end: int  # where it ends: later, if a quoted cell holds a line break
    written: list[str]
    cells: list[str]  # without padding


def single_spaces(text: str) -> str:
    """Rewrite blank-separated lines with exactly one space between cells."""
    parts = text.split('"')
    for index in range(0, len(parts), 2):  # the even parts lie outside quotes
        part = parts[index].replace("\t", " ").replace("\r", "\n")
        while "  " in part:
            part = part.replace("  ", " ")
        parts[index] = part.replace(" \n", "\n").replace("\n ", "\n")
    return '"'.join(parts).strip(" ")


def find_layout(lines: list[str], separator: str | None, header_line: int | None) -> Layout:
    """Lay out `lines`. `separator` and `header_line` (0 for none) are the user's, if given."""
    separator = separator or _find_separator(lines)
    rows = _split(lines, separator)
    if not rows:
        raise ValueError("the file is empty")

    if header_line:
        header = next((row for row in rows if row.line == header_line), None)
        if header is None:
            raise ValueError(f"--header {header_line}: there are no names on that line")
        body = [row for row in rows if row.line > header_line]
    else:
        header, body = _find_header(rows, allowed=header_line is None)
    if not body:
        raise ValueError("there are no rows below the header")

    width = len((_regular(body) or body)[0].cells)
    names = None
    if header is not None:
        _check_width(header, body)
        width = max(width, len(header.cells))
        names = header.written + [""] * (width - len(header.written))
    top = header or body[0]
    return Layout(
        separator=separator,
        header=names,
        width=width,
        skip=header.end if header else top.line - 1,
        titles=[lines[row.line - 1].strip() for row in rows if row.line < top.line],
        decimal_comma=_has_decimal_commas(body),
    )


def _split(lines: list[str], separator: str) -> list[_Row]:
    """The rows that are not empty."""
    # NumPy's savetxt puts "# " before the header.
    lines = [re.sub(r"^# +(?=\w)", "", line) for line in lines]
    if separator == BLANKS:
        lines = [single_spaces(line.replace("\r\n", "\n")) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != BLANKS)
    rows, start = [], 1
    for written in reader:
        cells = [cell.strip(PADDING) for cell in written]
        if any(cells):
            rows.append(_Row(start, reader.line_num, written, cells))
        start = reader.line_num + 1
    return rows


def _regular(rows: list[_Row]) -> list[_Row]:
    """Of the rows that hold a number, those of the commonest width; the widest wins a tie."""
    rows = [row for row in rows if any(map(is_figure, row.cells))]
    counts = Counter(len(row.cells) for row in rows)
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return [row for row in rows if len(row.cells) == width]


def _find_separator(lines: list[str]) -> str:
    """The separator that leaves the most characters inside numbers: 1,5;2,5 is two, not three."""

    def score(rows: list[_Row]) -> int:
        cells = (cell for row in rows if len(row.cells) > 1 for cell in row.cells)
        return sum(len(cell) for cell in cells if is_figure(cell))

    tables = {mark: _regular(_split(lines, mark)) for mark in ",\t;|"}
    best = max(tables, key=lambda mark: score(tables[mark]))
    table, by_blanks = tables[best], _regular(_split(lines, BLANKS))

    # Text has blanks too ("Room 12"), so they separate only where no other mark does the job.
    if not score(table):
        return BLANKS if score(by_blanks) and len(by_blanks) >= len(table) else best
    if best == "\t" and len(by_blanks) > len(table):  # tabs that align, in runs
        return BLANKS
    all_numbers = all(NUMBER.fullmatch(cell) for row in by_blanks for cell in row.cells)
    if best == "," and all_numbers and score(by_blanks) > score(table):  # 1,5 2,5
        return BLANKS
    return best


def _find_header(rows: list[_Row], allowed: bool) -> tuple[_Row | None, list[_Row]]:
    """Return the header, if there is one, and the rows of data."""
    regular = _regular(rows)
    if not regular:  # no numbers: the caller will say so, column by column
        return (rows[0], rows[1:]) if allowed else (None, rows)
    width = len(regular[0].cells)
    # Judged on the lower half, where lines such as "Rows,200" do not reach.
    lower = regular[len(regular) // 2 :]
    numeric = [j for j in range(width) if _mostly_figures([row.cells[j] for row in lower])]

    def tally(row: _Row) -> tuple[int, int]:
        cells = [row.cells[j] for j in numeric if j < len(row.cells)]
        return sum(map(is_figure, cells)), sum(map(is_word, cells))

    first = next((row for row in regular if 2 * tally(row)[0] > len(numeric)), regular[0])
    above = rows[: rows.index(first)]

    def could_be_header(row: _Row) -> bool:
        figures, words = tally(row)
        # A header that is too short is an error, not a title. That includes one name above
        # two columns, which may be one column with decimal commas.
        short = row.end + 1 == first.line and (len(row.cells) > 1 or width == 2)
        fits = len(row.cells) >= width or short
        return fits and not figures and words > 0 and 2 * words >= len(numeric) - 1

    def fullness(row: _Row) -> tuple[bool, int, int, int]:
        # Of equally full rows, the first of the last paragraph wins: export details above it
        # are then a title, and a row of units below it is reported.
        paragraph = row.line - above.index(row)
        return len(row.cells) == width, sum(map(bool, row.cells)), paragraph, -row.line

    if allowed and (header := max(filter(could_be_header, above), key=fullness, default=None)):
        return header, rows[rows.index(header) + 1 :]

    def could_be_data(row: _Row) -> bool:
        return not any(map(is_word, row.cells)) or (len(row.cells) >= width and tally(row)[0] > 0)

    body = rows[rows.index(next(filter(could_be_data, above), first)) :]
    if allowed and _names_are_numbers(body, numeric):
        raise ValueError(
            f"line {body[0].line} could be column names or data; "
            f"pass --header {body[0].line} for names, or --header 0 for data"
        )
    return None, body


def _mostly_figures(cells: list[str]) -> bool:
    return sum(map(is_figure, cells)) > sum(map(is_word, cells))


def _names_are_numbers(body: list[_Row], numeric: list[int]) -> bool:
    """Whether the top row counts years, or 0, 1, 2 above fractions as pandas writes it."""
    top = [cell for j, cell in enumerate(body[0].cells) if j in numeric and cell]
    if len(top) < 2 or not all(cell.isdecimal() for cell in top):
        return False
    values = [int(cell) for cell in top]
    if values == list(range(len(values))):
        return len(values) > 2 or any("." in cell for row in body[1:] for cell in row.cells)
    return values == sorted(set(values)) and values[0] >= 1900 and values[-1] <= 2100


def _check_width(header: _Row, body: list[_Row]) -> None:
    for row in body:
        if any(row.cells[len(header.cells) :]):
            raise ValueError(
                f"line {row.line} has {counted(len(row.cells), 'cell')}, but the header "
                f"{quoted(' '.join(header.cells))} on line {header.line} has {len(header.cells)}; "
                "if that is a title, pass --header 0; otherwise name every column, quote cells "
                "that hold the separator, or pass --separator"
            )


def _has_decimal_commas(body: list[_Row]) -> bool:
    """Whether some number, such as 2,6, can only have a decimal comma, and none a decimal point."""
    plain = [
        cell
        for row in body
        for cell in row.cells
        if NUMBER.fullmatch(cell) and not THOUSANDS.fullmatch(cell)
    ]
    return any("," in cell for cell in plain) and not any("." in cell for cell in plain)

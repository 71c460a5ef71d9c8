"""What a cell is: a number, a missing value or a word. Patterns suit both `re` and Polars."""

import re

import polars as pl

# In lower case. Spreadsheet errors such as #DIV/0! are words: they point to a fault upstream.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n", "?", "-", ".")
PADDING = ' \t\r\n\u00a0\u3000"'  # a quote is still there when a space came before it

NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]+|\.)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")

# A number in a dress that we do not read: 1,5 or 1,234.5 or $12 or 7% or (40). A date such as
# 10.03.2004 is not one, as its groups are not threes.
DRESSED = re.compile(
    r"[-+\u2212(]?[$€£¥₹]?\s?[-\u2212]?"
    r"(\d+|\d{1,3}([,.'\u2019\s]\d{3})+)([.,\uff0e]\d+)?([eE][-+]?\d+)?"
    r"\s?[%$€£¥₹]?[-)]?"
)


_NOT_PADDING = f"[^{PADDING}]"
_ANY_MISSING = "(?i)^(?:{})$".format("|".join(map(pl.escape_regex, MISSING)))


def is_figure(cell: str) -> bool:
    """Whether a person would call the (unpadded) cell a number."""
    return bool(NUMBER.fullmatch(cell) or DRESSED.fullmatch(cell))


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_figure(cell)


def filled(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(_NOT_PADDING).fill_null(False)


def numbers(cells: pl.Series, decimal_comma: bool) -> tuple[pl.Series, pl.Series]:
    """Split text or numeric cells into float64 values, and the words that have no value.

    Both have a place for each cell. A missing cell is null in both.
    """
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64).fill_nan(None), pl.Series(dtype=pl.String).clear(len(cells))
    text = cells.str.strip_chars(PADDING)
    # Swapped rather than replaced, so that a point among decimal commas stays unreadable.
    digits = text.str.replace_many({",": ".", ".": ","}) if decimal_comma else text
    values = digits.cast(pl.Float64, strict=False).fill_nan(None)
    return values, text.set(values.is_not_null() | text.str.contains(_ANY_MISSING), None)

"""Everything said on standard error, and the wording that messages share."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_BAR = {"delay": 1, "leave": False}


def tell(message: str) -> None:
    print(f"kmeans-c: {printable(message)}", file=sys.stderr)


def printable(text: str) -> str:
    """Spell out line breaks and escape codes, so that a file's text cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 30) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def fit_progress() -> dict[str, Any] | bool:
    """The ``progress`` option of a fit."""
    return sys.stderr.isatty() and _BAR


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """Yield a function that counts rows done. A bar shows on a terminal, after a second."""
    if not sys.stderr.isatty():
        yield lambda rows: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=" rows", unit_scale=True, **_BAR) as bar:
        yield bar.update

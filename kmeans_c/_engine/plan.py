"""Picks the search, the threads and the memory for a job. No choice here changes a result."""

from __future__ import annotations

import math

from kmeans_c._engine import machine
from kmeans_c._engine.rows import Rows
from kmeans_c._engine.search.base import Search
from kmeans_c._engine.search.bounds import Bounds, FineBounds
from kmeans_c._engine.search.boxes import Boxes
from kmeans_c._engine.search.columns import Columns
from kmeans_c._engine.search.gaps import Gaps
from kmeans_c._engine.search.scan import Scan

SEARCHES: dict[str, type[Search]] = {
    "exact": Search,
    "scan": Scan,
    "boxes": Boxes,
    "gaps": Gaps,
    "bounds": Bounds,
    "fine": FineBounds,
}
forced: str | None = None  # tests name a search here; it is used wherever it is valid

THREAD_CYCLES = 4e5  # starting a thread repays itself from about this much work
BOX_COLUMNS = 8  # the kernels' limit
CODED_COLUMNS = 32768  # beyond this, 8-bit dot products overflow
TAGGED_CENTERS = 1 << 20  # beyond this, an index no longer fits in a float32 score


def threads(n_threads: int | None, cycles: float) -> int:
    """The threads for roughly this much work. Tests that force a search get all they ask for."""
    if forced and n_threads:
        return n_threads
    if cycles < THREAD_CYCLES:
        return 1
    return min(n_threads or machine.cpus(), 1 + int(math.sqrt(cycles / THREAD_CYCLES)))


def pass_cycles(n: int, d: float, k: int) -> float:
    """Roughly, one screened pass."""
    return n * (8 + d / 2 + k * (d + 4) / 32)


def centers_at_once(d: int) -> int:
    """Rows that a matrix of distances takes as centres at a time: they stay in the cache."""
    return max((1 << 15) // d, 16)


def room(n: int, d: int) -> int:
    """Bytes a row that a search may keep: the documented budget, less what others need."""
    return 4 * d + 28 + (24 << 20) // n


def search(rows: Rows, k: int, passes: int, room: int, seeding: bool = False) -> type[Search]:
    """The search for up to `passes` passes with k centres, or with k trials of k-means++."""
    n, d = rows.n, rows.d
    valid = {
        "exact": True,
        "scan": d <= CODED_COLUMNS and k <= TAGGED_CENTERS,
        "boxes": d <= BOX_COLUMNS and k <= TAGGED_CENTERS and room >= 4 * d + 24 and not seeding,
        "gaps": d <= CODED_COLUMNS and not seeding and room >= 4 * d + 16 + k / 8,
        "bounds": d <= CODED_COLUMNS,
        "fine": d <= CODED_COLUMNS,
    }
    if forced == "exact" or (not forced and (n <= 8 or n * k * passes <= 256)):
        return Search
    if rows.sparse:
        return Columns
    if forced and valid[forced]:
        return SEARCHES[forced]
    if valid["boxes"] and d <= 4 and n >= 2048 and k * min(passes, 20) >= 300:
        return Boxes
    if valid["scan"] and d <= 48:
        return Scan
    return Bounds if valid["bounds"] else Search

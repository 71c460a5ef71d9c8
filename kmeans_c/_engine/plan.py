"""Picks the search, the threads and the memory for a job. No choice here changes a result."""

import math

from kmeans_c._engine import machine
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._engine.search.base import Search
from kmeans_c._engine.search.bounds import Bounds, FineBounds, SingleBounds
from kmeans_c._engine.search.boxes import Boxes
from kmeans_c._engine.search.cells import Cells
from kmeans_c._engine.search.columns import Columns
from kmeans_c._engine.search.gaps import Gaps
from kmeans_c._engine.search.islands import Islands, anchors
from kmeans_c._engine.search.leads import Leads
from kmeans_c._engine.search.rowscan import RowScan
from kmeans_c._engine.search.scan import Scan
from kmeans_c._engine.search.sketch import Sketch
from kmeans_c._engine.simd import dispatch

# Rows that stay in the cache while they are read out of order. Boxes are larger within such a band
# than among all the rows, which costs little unless there are hundreds of centres.
BAND_ROWS = 1 << 19


class Split(Islands):
    def search_for(self, rows: Rows, k: int, passes: int, room: int) -> Search:
        kind = _one_frame(rows, k, passes, room, seeding=False)
        return kind(rows, room if passes > 1 else 0)


class BandedBoxes(Boxes):
    band = BAND_ROWS


class BandedGaps(Gaps):
    band = BAND_ROWS


BANDED: dict[type[Search], type[Boxes | Gaps]] = {Boxes: BandedBoxes, Gaps: BandedGaps}
SEARCHES: dict[str, type[Search]] = {
    "exact": Search,
    "scan": Scan,
    "rows": RowScan,
    "leads": Leads,
    "boxes": Boxes,
    "cells": Cells,
    "gaps": Gaps,
    "bounds": Bounds,
    "fine": FineBounds,
    "singles": SingleBounds,
    "sketch": Sketch,
    "islands": Split,
}
forced: str | None = None  # tests name a search here; it is used wherever it is valid

THREAD_CYCLES = 4e5  # starting a thread repays itself from about this much work
BOX_COLUMNS = 8  # the kernels' limit
CODED_COLUMNS = 32768  # beyond this, 8-bit dot products overflow
SKETCH_COLUMNS = 3072  # beyond this, its buffers outgrow a thread's share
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


def _fast_bytes() -> bool:
    return dispatch.level().endswith(("vnni", "dot"))


def _valid(rows: Rows, k: int, room: int, seeding: bool) -> set[type[Search]]:
    """The searches that can do a job on dense rows within `room`."""
    d = rows.d
    kinds: set[type[Search]] = {Search}
    if d <= CODED_COLUMNS:
        kinds |= {Bounds, FineBounds, SingleBounds}
    if d <= CODED_COLUMNS and k <= TAGGED_CENTERS:
        kinds |= {Scan, Sketch, RowScan} if rows.single else {Scan, Sketch}
        if room >= 4 * d + 20 and not seeding:
            kinds |= {Leads, Cells} if d <= BOX_COLUMNS else {Leads}
        leaves = 4 * d + 16.0  # a tile's share, a row's place in the order, and its label
        if seeding:
            leaves += (2 * d + 1) * (1 / dispatch.lanes() + 1 / 64)  # and its share of two boxes
        if d <= BOX_COLUMNS and room >= leaves + 8:
            kinds.add(Boxes)
        if room >= leaves + (k + 16) / dispatch.lanes():
            kinds.add(Gaps)
    return kinds


def _fastest_first(rows: Rows, k: int, passes: int, room: int, seeding: bool) -> list[type[Search]]:
    """Thresholds come from timing each search on clustered and uniform rows over a grid of d and
    K, for one pass and for twenty."""
    n, d = rows.n, rows.d
    boxes = d <= 3 + (n >= 1 << 19)
    wide_floats = rows.single and d >= 512
    long_floats = wide_floats and n >= 8192  # reading their codes is most of a pass
    if seeding and d <= 24 and passes >= 20 + 5 * d and n >= 2048:  # the epochs reuse the order
        return [Boxes, Gaps, Scan] if boxes else [Gaps, Scan]
    if seeding:  # each pass is bound by memory, so the smallest copy wins
        coarse = d > 48 and (passes >= 24 or long_floats)
        return [Scan] if d <= 24 else [Bounds] if coarse else [FineBounds]
    if passes <= 2 or room < 8:
        if d <= 3:
            # With more centres, the outer cells of heavy-tailed rows have too many of them.
            most = min(n // 8**d, 16384 // 4 ** (d - 1))
            cells: list[type[Search]] = [Cells] if 8 * dispatch.lanes() - 16 <= k <= most else []
            return [*cells, Boxes, Scan] if k >= 200 << d // 2 and n >= 8192 else [*cells, Scan]
        few: list[type[Search]] = [RowScan] if k <= 20 and d >= 40 + 7 * k else []
        if d <= 24 or (d <= 96 and k * d < 20000) or k < 10:
            return [*few, Scan, FineBounds]
        return [Bounds] if k >= 100 else [*few, FineBounds]
    if boxes and k >= 32 and n >= 2048:
        return [Boxes, Gaps, Scan]
    cached = n * d <= 1 << 18
    few = [RowScan] if cached and k <= 12 and d >= max(n, 128) else []  # so few rows soon converge
    if cached and k <= 8:  # a panel would be mostly empty
        return [*few, Scan]
    if k <= 4 and d >= 96 and passes <= 64:  # bounds would not repay coding the rows
        return [RowScan, FineBounds]
    if n < 1024:
        return [Scan] if d <= 48 else [*few, FineBounds]
    if k * d < 200 and d <= 48:  # leads pay late in a run, or once the rows leave the cache
        return [Leads, Scan] if n * d * passes**2 >= 1 << 30 and passes > 8 else [Scan]
    if d <= 24 or (d <= 40 and k <= 32):
        return [Leads if k < min(20 + 5 * d, 49) else Gaps, FineBounds if k * d >= 1000 else Scan]
    # With fewer centres, 8 bits save less than their close calls cost.
    enough = 128 if wide_floats else 250 if _fast_bytes() else 500
    if long_floats or (d > 48 and k >= (64 if room < 2 * d + 56 else enough)):
        return [Bounds]
    return [FineBounds]


def _one_frame(rows: Rows, k: int, passes: int, room: int, seeding: bool) -> type[Search]:
    valid = _valid(rows, k, room, seeding)
    wanted = [SEARCHES[forced]] if forced else []
    wanted += [*_fastest_first(rows, k, passes, room, seeding), FineBounds, Search]
    kind = next(kind for kind in wanted if kind in valid)
    banded = BANDED.get(kind)
    # With one band the two are alike, and a change of kind would order the rows again.
    if banded and rows.n > banded.band and (passes if seeding else k) <= 256:
        return banded
    return kind


def search(rows: Rows, k: int, passes: int, room: int, seeding: bool = False) -> type[Search]:
    """The search for up to `passes` passes with k centres, or with k trials of k-means++."""
    n, d = rows.n, rows.d
    if forced == "exact" or (not forced and (n <= 8 or n * k * passes <= 256)):
        return Search
    if rows.sparse:
        return Columns
    narrow = d <= (48 if passes > 2 and not seeding else 24)
    if not forced and n < 1024 and narrow and k <= TAGGED_CENTERS:  # spares small calls the rest
        return Scan
    # Looking for islands costs 512 exact distances, and they pay only if each has several centres.
    worth_a_look = forced == "islands" or (not forced and n * k * passes >= 1 << 19 and n >= 2048)
    if worth_a_look and room >= 24 and d <= CODED_COLUMNS:
        islands = len(anchors(rows))
        if forced or 1 < islands < (passes if seeding else k) / 2:
            return Scan if seeding else Split
    return _one_frame(rows, k, passes, room, seeding)


def one_pass(kind: type[Search], rows: Rows, centers: Centers) -> Search:
    """The search for one pass with these very centres: a sketch if they prove to suit one, and
    otherwise the planned `kind`. Costs are cycles a row."""
    n, d, k = rows.n, rows.d, centers.count
    if kind is RowScan and centers.array.itemsize == 8:
        return Scan(rows, 0)
    repaid = n >= 4000 + 2_400_000 // k  # so that a look in vain costs little
    if kind is Bounds and not forced and repaid and d <= SKETCH_COLUMNS and k <= TAGGED_CENTERS:
        worth = (k * (d / 32 + 0.5) + 0.7 * d) * (0.5 if _fast_bytes() else 0.75)
        scores = (worth - 2.6 * d - 1.2 * k - 150) / (d / 6 + 25)
        if scores >= 2 and (sketch := Sketch(rows, 0)).leaves_at_most(scores, centers):
            return sketch
    return kind(rows, 0)

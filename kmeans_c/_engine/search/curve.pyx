"""Orders narrow rows along a Z-curve, so that neighbours in the order are neighbours in space.

A range of rows is counting-sorted into a grid laid over a sample of that range, and each crowded
cell is sorted again on a grid of its own. So wild values and tight clumps cost a level, no more.
The order affects speed only.
"""
from libc.math cimport INFINITY
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport BATCH, count_from
from kmeans_c._engine.simd.table cimport (
    BOX_COLUMNS,
    CELLS,
    MOST_BITS,
    Cells,
    Row,
    ceil_div,
    size,
    value_at,
)
from kmeans_c._engine.threads cimport Task

cdef enum:
    DEEPEST = 8
    SHARED_ROWS = 1 << 15  # the whole team sorts a range this long; one thread sorts a shorter


cdef void lay_grid(
    const Row* sample, size count, bint single, size d, int bits, Cells* cells
) noexcept nogil:
    """Each bit of a cell's number halves the side that is then longest."""
    cdef double side[BOX_COLUMNS]
    cdef double width[BOX_COLUMNS]
    cdef int halved[MOST_BITS]
    cdef double high
    cdef size i, j, longest, steps, at = 0
    cdef int bit
    for j in range(d):
        cells.low[j], high = INFINITY, -INFINITY
        for i in range(count):
            cells.low[j] = min(value_at(sample[i], j, single), cells.low[j])
            high = max(value_at(sample[i], j, single), high)
        side[j] = width[j] = high - cells.low[j]
    for bit in reversed(range(bits)):
        longest = 0
        for j in range(d):
            longest = j if side[j] > side[longest] else longest
        halved[bit] = <int>longest
        side[longest] /= 2
    cells.count = 1 << bits if side[halved[0]] > 0 else 0
    for j in range(d):
        cells.offset[j], cells.key[at], steps = at, 0, 1
        for bit in range(bits):
            if halved[bit] == j:
                for i in range(steps):
                    cells.key[at + steps + i] = cells.key[at + i] | 1 << bit
                steps *= 2
        cells.scale[j], cells.last[j] = steps / width[j] if steps > 1 else 0, steps - 1
        at += steps


cdef class Sorter:
    cdef DenseRows rows
    cdef int* order
    cdef int* spare
    cdef uint16_t* keys
    cdef size leaf
    # The range that the team is sorting.
    cdef Cells cells
    cdef size start, chunk
    cdef int* places  # per chunk and cell
    cdef int* ends
    cdef int depth

    cdef void plan(self, int thread, size start, size count, Cells* cells) noexcept nogil:
        cdef Row fetched[BATCH]
        cdef int sample[BATCH]
        cdef size i, some = min(8 + count // 64, self.rows.batch)
        cdef int bits = 1
        while bits < MOST_BITS and self.leaf << bits < 4 * count:
            bits += 1
        for i in range(some):
            sample[i] = self.order[start + i * ((count - 1) // (some - 1))]
        self.rows.fetch(thread, sample, some, fetched)
        lay_grid(fetched, some, self.rows.single, self.rows.d, bits, cells)

    cdef void tally(
        self, int thread, const Cells* cells, size start, size stop, int* counts
    ) noexcept nogil:
        """Find and count the cells of a range, and copy it aside."""
        cdef Row fetched[BATCH]
        cdef size i, some
        memset(counts, 0, cells.count * sizeof(int))
        memcpy(self.spare + start, self.order + start, (stop - start) * sizeof(int))
        while start < stop:
            some = min(self.rows.batch, stop - start)
            self.rows.fetch(thread, self.order + start, some, fetched)
            self.rows.kernels.locate(
                fetched, self.rows.single, some, self.rows.d, cells, self.keys + start
            )
            for i in range(start, start + some):
                counts[self.keys[i]] += 1
            start += some

    cdef void scatter(self, size start, size stop, int* places) noexcept nogil:
        cdef size i
        for i in range(start, stop):
            self.order[places[self.keys[i]]] = self.spare[i]
            places[self.keys[i]] += 1

    cdef void sort_alone(self, int thread, size start, size stop, int depth) noexcept nogil:
        cdef Cells cells
        cdef int places[CELLS]
        cdef size cell
        if stop - start <= self.leaf or depth == DEEPEST:
            return
        self.plan(thread, start, stop - start, &cells)
        if cells.count == 0:
            return
        self.tally(thread, &cells, start, stop, places)
        counts_to_places(places, 1, cells.count, start)
        self.scatter(start, stop, places)
        for cell in range(cells.count):
            self.sort_alone(thread, places[cell - 1] if cell else start, places[cell], depth + 1)

    cdef int tally_chunk(self, size start, size stop, int thread) except -1 nogil:
        self.tally(
            thread, &self.cells, self.start + start, self.start + stop,
            self.places + start // self.chunk * CELLS,
        )
        return 0

    cdef int scatter_chunk(self, size start, size stop, int thread) except -1 nogil:
        self.scatter(
            self.start + start, self.start + stop, self.places + start // self.chunk * CELLS
        )
        return 0

    cdef int sort_cells(self, size first, size last, int thread) except -1 nogil:
        cdef size cell
        for cell in range(first, last):
            if self.ends[cell + 1] - self.ends[cell] < SHARED_ROWS:
                self.sort_alone(thread, self.ends[cell], self.ends[cell + 1], self.depth + 1)
        return 0

    cdef int sort_together(self, size start, size stop, int depth) except -1 nogil:
        cdef int ends[CELLS + 1]
        cdef size cell, cells, chunks, count = stop - start
        if count < SHARED_ROWS or depth == DEEPEST:
            self.sort_alone(0, start, stop, depth)
            return 0
        self.plan(0, start, count, &self.cells)
        cells, chunks = self.cells.count, ceil_div(count, self.chunk)
        if cells == 0:
            return 0
        self.start, self.ends, self.depth, ends[0] = start, ends, depth, <int>start
        self.rows.team.run(<Task>Sorter.tally_chunk, <void*>self, count, self.chunk)
        counts_to_places(self.places, chunks, cells, start)
        self.rows.team.run(<Task>Sorter.scatter_chunk, <void*>self, count, self.chunk)
        memcpy(ends + 1, self.places + (chunks - 1) * CELLS, cells * sizeof(int))
        self.rows.team.run(<Task>Sorter.sort_cells, <void*>self, cells, 4)
        for cell in range(cells):
            if ends[cell + 1] - ends[cell] >= SHARED_ROWS:
                self.sort_together(ends[cell], ends[cell + 1], depth + 1)
        return 0


cdef void counts_to_places(int* counts, size chunks, size cells, size place) noexcept nogil:
    cdef size cell, chunk, count
    for cell in range(cells):
        for chunk in range(chunks):
            count = counts[chunk * CELLS + cell]
            counts[chunk * CELLS + cell] = <int>place
            place += count


cdef order_rows(DenseRows rows, int* order):
    """Fill `order` with the indices of all rows."""
    cdef Sorter sorter = Sorter()
    cdef Arena arena = Arena()
    sorter.rows, sorter.order, sorter.leaf = rows, order, 4 * rows.kernels.lanes
    sorter.chunk = max(<size>8192, rows.n // 256)
    sorter.spare = <int*>arena.take(rows.n, sizeof(int))
    sorter.keys = <uint16_t*>arena.take(rows.n, sizeof(uint16_t))
    sorter.places = <int*>arena.take(ceil_div(rows.n, sorter.chunk) * CELLS, sizeof(int))
    with nogil:
        count_from(0, rows.n, order)
        sorter.sort_together(0, rows.n, 0)

"""Orders narrow rows so that neighbours in the order are neighbours in space.

A range of rows is counting-sorted into the cells of a k-d tree that is grown on a sample of that
range, and each crowded cell is sorted again by a tree of its own. The order affects speed only.
"""
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport BATCH, count_from
from kmeans_c._engine.simd.table cimport Cut, Row, ceil_div, size, value_at
from kmeans_c._engine.threads cimport Task

cdef enum:
    MOST_BITS = 7
    CELLS = 1 << MOST_BITS
    DEEPEST = 8
    SHARED_ROWS = 1 << 15  # the whole team sorts a range this long; one thread sorts a shorter


cdef struct Cells:
    int bits  # the depth of the tree; 0 if the sample is one point
    Cut cuts[CELLS]  # node i has children 2i and 2i + 1, and the root is 1


cdef void grow(DenseRows rows, Row* sample, size count, Cells* cells, size node) noexcept nogil:
    """Cut each node at the mean of its widest column. The sample is reordered."""
    cdef Cut cut = Cut(0, INFINITY)
    cdef size i, low = 0
    cdef Row row
    if count > 1:
        cut = rows.kernels.widest(sample, rows.single, count, rows.d)
    cells.cuts[node] = cut
    if 2 * node >> cells.bits:
        return
    for i in range(count):
        row = sample[i]
        sample[i], sample[low] = sample[low], row
        low += not value_at(row, cut.column, rows.single) > cut.value
    grow(rows, sample, low, cells, 2 * node)
    grow(rows, sample + low, count - low, cells, 2 * node + 1)


cdef inline void locate(
    const Row* rows, bint single, size count, const Cells* cells, uint8_t* out
) noexcept nogil:
    """Each row's cell. All rows take each step together, so that none waits for its last."""
    cdef unsigned nodes[BATCH]
    cdef const Cut* cut
    cdef size i
    cdef int _
    for i in range(count):
        nodes[i] = 1
    for _ in range(cells.bits):
        for i in range(count):
            cut = cells.cuts + nodes[i]
            nodes[i] += nodes[i] + (value_at(rows[i], cut.column, single) > cut.value)
    for i in range(count):
        out[i] = <uint8_t>(nodes[i] - (1 << cells.bits))


cdef class Sorter:
    cdef DenseRows rows
    cdef int* order
    cdef int* spare
    cdef uint8_t* keys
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
        cdef int bits = 1
        while self.leaf << bits < count:
            bits += 1
        cells.bits = bits = <int>ceil_div(bits, ceil_div(bits, MOST_BITS))
        cdef size i, some = min(<size>8 << bits, self.rows.batch)
        for i in range(some):
            sample[i] = self.order[start + i * (count - 1) // (some - 1)]
        self.rows.fetch(thread, sample, some, fetched)
        grow(self.rows, fetched, some, cells, 1)
        if cells.cuts[1].value == INFINITY:
            cells.bits = 0

    cdef void tally(
        self, int thread, const Cells* cells, size start, size stop, int* counts
    ) noexcept nogil:
        """Find and count the cells of a range, and copy it aside."""
        cdef Row fetched[BATCH]
        cdef size i, some
        memset(counts, 0, sizeof(int) << cells.bits)
        memcpy(self.spare + start, self.order + start, (stop - start) * sizeof(int))
        while start < stop:
            some = min(self.rows.batch, stop - start)
            self.rows.fetch(thread, self.order + start, some, fetched)
            if self.rows.single:
                locate(fetched, True, some, cells, self.keys + start)
            else:
                locate(fetched, False, some, cells, self.keys + start)
            for i in range(start, start + some):
                counts[self.keys[i]] += 1
            start += some

    cdef void scatter(self, size start, size stop, int* places) noexcept nogil:
        cdef size i
        cdef int place
        for i in range(start, stop):
            place = places[self.keys[i]]
            places[self.keys[i]], self.order[place] = place + 1, self.spare[i]

    cdef void sort_alone(self, int thread, size start, size stop, int depth) noexcept nogil:
        cdef Cells cells
        cdef int places[CELLS]
        cdef size cell
        if stop - start <= 3 * self.leaf or depth == DEEPEST:
            return
        self.plan(thread, start, stop - start, &cells)
        if cells.bits == 0:
            return
        self.tally(thread, &cells, start, stop, places)
        counts_to_places(places, 1, 1 << cells.bits, start)
        self.scatter(start, stop, places)
        for cell in range(1 << cells.bits):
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
        cells, chunks = 1 << self.cells.bits, ceil_div(count, self.chunk)
        if cells == 1:
            return 0
        self.start, self.ends, self.depth, ends[0] = start, ends, depth, <int>start
        self.rows.team.run(<Task>Sorter.tally_chunk, <void*>self, count, self.chunk)
        counts_to_places(self.places, chunks, cells, start)
        self.rows.team.run(<Task>Sorter.scatter_chunk, <void*>self, count, self.chunk)
        memcpy(ends + 1, self.places + (chunks - 1) * CELLS, cells * sizeof(int))
        self.rows.team.run(<Task>Sorter.sort_cells, <void*>self, cells, 1)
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


cdef order_rows(DenseRows rows, size band, int* order):
    """Fill `order` with the indices of all rows. Each run of about `band` is sorted apart."""
    cdef size i, bands = ceil_div(rows.n, band)
    cdef Sorter sorter = Sorter()
    cdef Arena arena = Arena()
    sorter.rows, sorter.order, sorter.leaf = rows, order, 4 * rows.kernels.lanes
    sorter.chunk = max(<size>8192, rows.n // 256)
    sorter.spare = <int*>arena.take(rows.n, sizeof(int))
    sorter.keys = <uint8_t*>arena.take(rows.n, sizeof(uint8_t))
    sorter.places = <int*>arena.take(ceil_div(rows.n, sorter.chunk) * CELLS, sizeof(int))
    with nogil:
        count_from(0, rows.n, order)
        for i in range(bands):
            sorter.sort_together(i * rows.n // bands, (i + 1) * rows.n // bands, 0)

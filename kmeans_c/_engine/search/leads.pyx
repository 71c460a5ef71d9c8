"""The search for narrow rows, few centres and many epochs: one bound a row (Hamerly, 2010).

The bound is a time on a clock that all rows share, so testing it is one comparison, in vectors.
The rows that are due are gathered into tiles and ranked afresh.
"""
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport mine
from kmeans_c._engine.rows cimport BATCH, count_from
from kmeans_c._engine.search.drift cimport Drift, follow, new_drift
from kmeans_c._engine.search.scan cimport Changes, Scan
from kmeans_c._engine.simd.cpu cimport lowest_bit
from kmeans_c._engine.simd.table cimport (
    MOST_LANES,
    MOST_TILE,
    Ranking,
    Row,
    padded,
    size,
    start_ranking,
)
from kmeans_c._engine.threads cimport Task

cdef enum:
    SPAN = 4096  # rows that are listed at a time

cdef float LEAP = 2  # in the frame: few leads outlast such a move, and it would blunt the clock


cdef class Leads(Scan):
    cdef float* copy  # of the rows and their lengths, in the frame and `pitch` floats apart
    cdef size pitch
    cdef float* dues
    cdef float clock
    cdef bint afresh  # every row is due
    cdef Drift drift

    def __init__(self, DenseRows rows, size room):
        Scan.__init__(self, rows, 0)
        self.keep, self.pitch = True, padded(rows.d + 1, 4)
        self.copy = <float*>self.arena.take(rows.n * self.pitch, sizeof(float))
        self.spare_tile = self.arena.scratch(self.team.threads, self.tile_rows * self.pitch + 16, 4)
        self.dues = <float*>self.arena.zeros(padded(rows.n, 64), sizeof(float))

    cdef prepare(self):
        self.size_screen(self.k)
        self.drift = new_drift(self.run_arena, self.k, self.rows.d)

    cdef void copy_rows(self, int thread, size start, size stop) noexcept nogil:
        cdef Row fetched[MOST_LANES]
        cdef int rows[MOST_LANES]
        cdef float* framed = <float*>mine(self.spare_tile, thread)  # since the kernel overruns
        cdef size some
        while start < stop and not self.packed:
            some = min(<size>MOST_LANES, stop - start)
            count_from(start, some, rows)
            self.dense.fetch(thread, rows, some, fetched)
            self.kernels.copy_framed(
                fetched, self.dense.single, some, &self.frame, framed, self.pitch
            )
            memcpy(self.copy + start * self.pitch, framed, some * self.pitch * sizeof(float))
            start += some

    cdef int search(self) except -1 nogil:
        """A lead shrinks by no more than the two longest moves."""
        cdef double cycles = 2 + (self.k + 8) * (self.rows.d + 4) / (4.0 * self.kernels.lanes)
        cdef float moved, longest = 0, second = 0
        cdef size k
        for k in range(self.k):
            follow(self.drift, self, k)
            moved = self.drift.moved[k]
            second, longest = max(second, min(longest, moved)), max(longest, moved)
        self.afresh = self.passes == 0 or not longest < LEAP
        self.clock = 1e-30 if self.afresh else (self.clock + longest + second) * <float>(1 + 3e-7)
        self.pack_centers(&self.centers)
        return self.team.run(
            <Task>Leads.visit, <void*>self, self.rows.n, self.team.chunk(self.rows.n, cycles, 64)
        )

    cdef int visit(self, size start, size stop, int thread) except -1 nogil:
        cdef int rows[SPAN + 2 * MOST_TILE]
        cdef Ranking ranking
        cdef Changes changes
        cdef size at, count, end
        start_ranking(&ranking, self.everyone, self.k, False, NULL)
        changes.count = 0
        while start < stop:
            end = min(start + (SPAN if self.packed else BATCH), stop)
            Leads.copy_rows(self, thread, start, end)
            if self.afresh:
                count = end - start
                count_from(start, count, rows)
            else:
                count = self.kernels.list_due(self.dues, start, end, self.clock, rows)
            for at in range(2 * MOST_TILE if count else 0):
                rows[count + at] = rows[count - 1]
            at = 0
            while at < count:
                Leads.review(self, thread, rows + at, count - at, &ranking, &changes)
                at += self.tile_rows
            start = end
        self.flush(thread, &changes)
        return 0

    cdef int review(
        self, int thread, const int* rows, size count, Ranking* ranking, Changes* changes
    ) except -1 nogil:
        """Label the first tile's worth of these rows. Spare places repeat the last."""
        cdef int found[MOST_TILE]
        cdef int old[MOST_TILE]
        cdef float* tile = <float*>mine(self.spare_tile, thread)
        cdef size i, at = changes.count
        count = min(count, self.tile_rows)
        self.kernels.pack_copied(self.copy, self.pitch, rows, tile)
        self.label_tile(thread, tile, rows, count, ranking, found)
        for i in range(count, self.tile_rows):
            found[i] = found[count - 1]
        cdef uint64_t changed = self.kernels.postpone(
            ranking, &self.screen, found, rows, self.clock, self.dues, old
        )
        changed = (changed if self.passes else ~(<uint64_t>0)) & ~(<uint64_t>0) >> 64 - count
        while changed:
            i, changed = lowest_bit(changed), changed & (changed - 1)
            changes.rows[at], changes.old[at] = rows[i], old[i] if self.passes else -1
            changes.new[at] = self.labels[rows[i]] = found[i]
            at += 1
        changes.count = at
        if at >= BATCH:
            self.flush(thread, changes)
        return 0

"""The 8-bit copies of rows and centres that the search for wide rows screens with."""
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, uint8_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Arena, mine
from kmeans_c._engine.rows cimport BATCH, count_from
from kmeans_c._engine.search.base cimport BLOCK, TRIAL_ROWS, Search
from kmeans_c._engine.search.frame cimport choose_frame
from kmeans_c._engine.simd.cpu cimport shared_swap
from kmeans_c._engine.simd.table cimport (
    MOST_LANES,
    Coded,
    Matrix,
    Panels,
    Row,
    Trials,
    ceil_div,
    padded,
    row_of,
    size,
)

cdef size BLOCK_BYTES = 1 << 18  # a block's codes stay in the second-level cache


cdef Coded lay_out(void* room, size rows, size stride) noexcept nogil:
    """Divide up stride + 16 bytes a row."""
    cdef float* notes = <float*>(<int8_t*>room + rows * stride)
    return Coded(stride, <int8_t*>room, notes, notes + rows, notes + 2 * rows, <int*>notes + 3 * rows)


cdef class CodedSearch(Search):
    def __init__(self, DenseRows rows, size room):
        self.setup(rows, room)
        choose_frame(self)
        self.dense, self.stride = rows, padded(rows.d, MOST_LANES)
        self.block = min(max(BLOCK_BYTES // self.stride // 64 * 64, <size>TRIAL_ROWS), <size>BLOCK)
        self.keep = room >= self.stride + 16
        self.floats = self.arena.scratch(self.team.threads, 2 * self.stride, sizeof(float))
        if self.keep:
            self.kept = lay_out(self.arena.take(rows.n, self.stride + 16), rows.n, self.stride)
        else:
            self.block = min(self.block, rows.n)
            self.spare_rows = self.arena.scratch(self.team.threads, self.block, self.stride + 16)

    cdef Coded coded_rows(self, int thread, size start, size count) noexcept nogil:
        """Up to `block` consecutive rows, which are coded now if they have not been kept."""
        cdef Row fetched[BATCH]
        cdef int which[BATCH]
        cdef Coded out = self.kept
        cdef size i, some, at = 0
        if self.keep:
            out = Coded(
                out.stride, out.codes + start * out.stride, out.step + start, out.square + start,
                out.error + start, out.total + start,
            )
        else:
            out = lay_out(mine(self.spare_rows, thread), self.block, self.stride)
        while at < count and not self.packed:
            some = min(self.dense.batch, count - at)
            count_from(start + at, some, which)
            self.dense.fetch(thread, which, some, fetched)
            self.kernels.code_rows(
                fetched, self.dense.single, some, &self.frame, &out, at, <float*>mine(self.floats, thread)
            )
            for i in range(at, at + some):
                if out.error[i] == INFINITY:
                    shared_swap(&self.doubted, 1)
            at += some
        return out

    cdef size_panels(self, size count):
        cdef size slots = padded(count, self.kernels.lanes), quads = ceil_div(self.rows.d, 4)
        self.run_arena = Arena()
        cdef float* notes = <float*>self.run_arena.take(5 * slots, sizeof(float))
        self.panels = Panels(
            slots // self.kernels.lanes, quads, <uint8_t*>self.run_arena.zeros(slots, 4 * quads),
            notes, notes + slots, notes + 2 * slots, notes + 3 * slots,
        )
        self.center_at = <int*>notes + 4 * slots
        count_from(0, slots, self.center_at)

    cdef void code_panel(self, int thread, size p) noexcept nogil:
        """Code the centres of `source` that belong in panel p."""
        cdef Row centers[MOST_LANES]
        cdef size lane, first = p * self.kernels.lanes
        cdef size count = min(<size>self.kernels.lanes, self.source.count - first)
        for lane in range(count):
            centers[lane] = row_of(&self.source, self.center_at[first + lane])
        self.kernels.code_panel(
            centers, self.source.single, count, &self.frame, &self.panels, p,
            <float*>mine(self.floats, thread),
        )

    cdef begin_trials(self, size most):
        self.size_panels(most)

    cdef int aim_trials(self, const Matrix* trials) except -1 nogil:
        cdef size p
        self.source, self.panels.count = trials[0], ceil_div(trials.count, self.kernels.lanes)
        for p in range(self.panels.count):
            self.code_panel(0, p)
        return 0

    cdef void try_rows(self, int thread, size start, size count, Trials* trials) noexcept nogil:
        cdef Coded rows = self.coded_rows(thread, start, count)
        self.kernels.try_coded(&rows, count, &self.panels, trials)

"""The 8-bit or 16-bit copies of rows and centres that the search with bounds screens on."""
from libc.stdint cimport int8_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Arena, mine
from kmeans_c._engine.rows cimport BATCH, count_from
from kmeans_c._engine.search.base cimport BLOCK, Search
from kmeans_c._engine.search.frame cimport choose_frame
from kmeans_c._engine.simd.cpu cimport shared_swap
from kmeans_c._engine.simd.table cimport (
    MOST_LANES,
    TRIAL_ROWS,
    Coded,
    Kernels,
    Matrix,
    Note,
    Panels,
    Row,
    Trials,
    ceil_div,
    padded,
    row_of,
    size,
)

cdef size BLOCK_BYTES = 1 << 18  # a block's codes stay in the second-level cache


cdef Panels new_panels(Arena arena, const Kernels* kernels, size count, size d, bint fine) except *:
    cdef size slots = padded(count, kernels.lanes), run = 0 if fine else kernels.byte_run
    cdef size length = padded(d << fine, run or 4)
    cdef float* notes = <float*>arena.take(8 * slots, sizeof(float))
    cdef int* starts = <int*>arena.zeros(slots * (1 + (length // run if run else 0)), sizeof(int))
    return Panels(
        count=slots // kernels.lanes, slots=count, length=length, fine=fine,
        codes=<int8_t*>arena.zeros(slots, length),
        flat=<int8_t*>arena.zeros(slots, padded(length, 64)), flat_notes=notes + 4 * slots,
        start=starts, run_starts=starts + slots,
        step=notes, square=notes + slots, error=notes + 2 * slots, worst=notes + 3 * slots,
    )


cdef class CodedSearch(Search):
    """Memory for coded rows holds all their notes, and then all their codes."""

    def __init__(self, DenseRows rows, size room, bint fine):
        self.setup(rows, room)
        choose_frame(self)
        self.dense, self.fine = rows, fine
        self.stride = padded(rows.d, max(0 if fine else self.kernels.byte_run, MOST_LANES)) << fine
        self.block = min(max(BLOCK_BYTES // self.stride // 64 * 64, <size>TRIAL_ROWS), <size>BLOCK)
        self.keep = room >= self.stride + <size>sizeof(Note) + 8  # bounds come first
        self.floats = self.arena.scratch(self.team.threads, self.stride, sizeof(float))
        if self.keep:
            self.kept = <Note*>self.arena.take(rows.n + 16, self.stride + sizeof(Note))
        else:
            self.block = min(self.block, rows.n)
            self.spare_rows = self.arena.scratch(
                self.team.threads, self.block + 16, self.stride + sizeof(Note)
            )

    cdef Coded coded_rows(self, int thread, size start, size count) noexcept nogil:
        """Up to `block` consecutive rows, which are coded now if they have not been kept."""
        cdef Row fetched[BATCH]
        cdef int which[BATCH]
        cdef Note* notes = self.kept if self.keep else <Note*>mine(self.spare_rows, thread)
        cdef int8_t* codes = <int8_t*>(notes + padded(self.rows.n if self.keep else count, 16))
        cdef size some, at = 0, first = start if self.keep else 0
        cdef Coded out = Coded(
            count, self.stride, self.fine, codes + first * self.stride, notes + first
        )
        cdef float* scratch = <float*>mine(self.floats, thread)
        while at < count and not self.packed:
            some = min(self.dense.batch, count - at)
            count_from(start + at, some, which)
            self.dense.fetch(thread, which, some, fetched)
            if self.kernels.code_rows(
                fetched, self.dense.single, some, &self.frame, &out, at, scratch
            ):
                shared_swap(&self.doubted, 1)
            at += some
        return out

    cdef size_panels(self, size count):
        self.run_arena = Arena()
        self.panels = new_panels(self.run_arena, self.kernels, count, self.rows.d, self.fine)
        self.center_at = <int*>self.run_arena.take(padded(count, MOST_LANES), sizeof(int))
        count_from(0, padded(count, MOST_LANES), self.center_at)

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
        self.kernels.try_coded(&rows, &self.panels, trials)

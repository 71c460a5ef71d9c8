"""The search for sparse rows: each non-zero meets its column of all the centres, in float32."""
import numpy as np

from libc.math cimport INFINITY

from kmeans_c._engine.memory cimport Arena, Scratch, mine
from kmeans_c._engine.search.base cimport BLOCK, Search
from kmeans_c._engine.search.frame cimport set_scale
from kmeans_c._engine.simd.table cimport (
    MOST_LANES,
    Matrix,
    Row,
    SparseCenters,
    SparseRow,
    Trials,
    padded,
    row_of,
    size,
)
from kmeans_c._engine.sparse cimport SparseRows
from kmeans_c._engine.threads cimport Task

cdef double CLAMP = 2.0 ** 50  # as in simd/common.pxi


cdef class Columns(Search):
    cdef SparseRows sparse
    cdef SparseCenters screen
    cdef Matrix source
    cdef Scratch scores, ids

    def __init__(self, SparseRows rows, size room):
        self.setup(rows, room)
        self.sparse, self.frame.d = rows, rows.d
        self.frame.origin = <double*>self.arena.zeros(padded(rows.d, MOST_LANES), sizeof(double))
        sample = np.abs(rows.values[::1 + len(rows.values) // 64])
        set_scale(self, np.median(sample[sample > 0]) ** 2 if sample.any() else 1, 0)

    cdef begin_trials(self, size most):
        cdef size pitch = padded(most, self.kernels.lanes)
        self.run_arena = Arena()
        self.screen = SparseCenters(
            most, pitch, <float*>self.run_arena.zeros(self.rows.d * pitch, sizeof(float)),
            <float*>self.run_arena.take(pitch, sizeof(float)), self.frame.scale, self.frame.floor,
        )
        self.scores = self.run_arena.scratch(self.team.threads, pitch, sizeof(float))
        self.ids = self.run_arena.scratch(self.team.threads, pitch + 1, sizeof(int))

    cdef prepare(self):
        self.begin_trials(self.k)

    cdef int aim_trials(self, const Matrix* trials) except -1 nogil:
        """The rows have been aimed at the same centres, and know their sums of squares.

        A centre too long for float32 scores as one that is merely beyond all trusted rows.
        """
        cdef double scale = self.frame.scale
        cdef size k
        self.source, self.screen.count = trials[0], trials.count
        for k in range(self.screen.pitch):
            self.screen.square[k] = INFINITY
            if k < trials.count:
                self.screen.square[k] = <float>min(
                    self.sparse.norms[k].high * scale * scale, CLAMP * CLAMP
                )
        return self.team.run(
            <Task>Columns.transpose, <void*>self, self.rows.d, padded(
                1 + 32768 // self.screen.pitch, 64
            )
        )

    cdef int transpose(self, size start, size stop, int thread) except -1 nogil:
        cdef Row rows[MOST_LANES]
        cdef size i, k = 0
        while k < self.source.count:
            for i in range(self.kernels.lanes):
                rows[i] = self.frame.origin  # all zeros
                if self.screen.square[k + i] < CLAMP * CLAMP:
                    rows[i] = row_of(&self.source, k + i)
            self.kernels.pack_columns(
                rows, self.source.single, &self.frame, start, stop, self.screen.columns + k,
                self.screen.pitch,
            )
            k += self.kernels.lanes
        return 0

    cdef inline SparseRow row_at(self, size row) noexcept nogil:
        cdef size start = self.sparse.starts[row], stop = self.sparse.starts[row + 1]
        return SparseRow(
            &self.sparse.values[0] + start, &self.sparse.columns[0] + start, stop - start,
            min(self.sparse.columns.shape[0] - stop, 24),
        )

    cdef int search(self) except -1 nogil:
        cdef size chunk = self.team.chunk(self.rows.n, self.rows.cycles * (1 + self.k / 64.0), 1)
        self.aim_trials(&self.centers)
        return self.team.run(<Task>Columns.scan, <void*>self, self.rows.n, min(chunk, <size>BLOCK))

    cdef int scan(self, size start, size stop, int thread) except -1 nogil:
        cdef int found[BLOCK]
        cdef int* ids = <int*>mine(self.ids, thread)
        cdef SparseRow row
        cdef size i, count
        for i in range(start, stop):
            row = self.row_at(i)
            count = self.kernels.screen_sparse(
                &row, &self.screen, <float*>mine(self.scores, thread), ids
            )
            found[i - start] = ids[0] if count == 1 else self.nearest(thread, <int>i, ids, count)
        self.commit(thread, start, found, stop - start)
        return 0

    cdef void try_rows(self, int thread, size start, size count, Trials* trials) noexcept nogil:
        cdef SparseRow row
        cdef size i
        for i in range(count):
            row = self.row_at(start + i)
            self.kernels.try_sparse(
                &row, &self.screen, <float*>mine(self.scores, thread), trials, i
            )

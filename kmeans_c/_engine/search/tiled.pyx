"""Narrow rows reordered so that each tile, a leaf, holds neighbours; and k-means++ on those.

A trial centre is scored only against the leaves that lie within their rows' distance to the picks.
"""
from libc.stdint cimport int64_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.search.order cimport order_rows
from kmeans_c._engine.search.scan cimport Scan
from kmeans_c._engine.simd.table cimport TRIAL_ROWS, Boxed, Matrix, Trials, ceil_div, padded, size


cdef class Tiled(Scan):
    band = 0  # if set, rows are ordered only among about this many consecutive ones

    def __init__(self, DenseRows rows):
        Scan.__init__(self, rows, 4 * (rows.d + 1))
        self.doubted = 1  # rows that are settled whole are never checked
        self.leaves = ceil_div(rows.n, self.tile_rows)
        self.order = <int*>self.arena.take(rows.n, sizeof(int))
        order_rows(rows, self.band or rows.n, self.order)
        self.known = <int64_t*>self.arena.take(padded(rows.n, TRIAL_ROWS), sizeof(int64_t))

    cdef size rows_in(self, size leaf) noexcept nogil:
        return min(self.tile_rows, self.rows.n - leaf * self.tile_rows)

    cdef void pack_leaf(self, int thread, size leaf) noexcept nogil:
        """The first pass of any kind must call this for every leaf."""
        if not self.packed:
            self.pack(
                thread, self.order + leaf * self.tile_rows, Tiled.rows_in(self, leaf),
                self.tiles + leaf * self.tile_floats,
            )

    cdef begin_trials(self, size most):
        cdef size d = self.rows.d
        self.size_screen(most)
        self.boxed, self.box_floats = False, (1 + TRIAL_ROWS // self.tile_rows) * (2 * d + 1)
        self.boxes = <float*>self.run_arena.take(
            ceil_div(self.rows.n, TRIAL_ROWS) * self.box_floats, sizeof(float)
        )
        self.across = <float*>self.run_arena.zeros(
            padded(most, self.kernels.lanes) * d, sizeof(float)
        )

    cdef int aim_trials(self, const Matrix* trials) except -1 nogil:
        cdef size t, j, d = self.rows.d, lanes = self.kernels.lanes
        self.packed = self.boxed = True  # the first pick changed every row
        self.pack_centers(trials)
        for t in range(trials.count):
            for j in range(d):
                self.across[(t - t % lanes) * d + j * lanes + t % lanes] = (
                    self.screen.plain[t * d + j]
                )
        return 0

    cdef Boxed block_at(self, size start) noexcept nogil:
        cdef float* closest = <float*>(self.known + start)
        return Boxed(
            min(<size>TRIAL_ROWS, self.rows.n - start), self.tiles + start * (self.rows.d + 1),
            self.boxes + start // TRIAL_ROWS * self.box_floats, closest, closest + TRIAL_ROWS,
        )

    cdef bint in_reach(self, size start, size trials) noexcept nogil:
        return self.kernels.reach_box(
            Tiled.block_at(self, start).boxes, self.across, self.rows.d, trials
        )

    cdef void weigh_trials(
        self, int thread, size start, size count, const double* closest, Trials* trials
    ) noexcept nogil:
        cdef Boxed block = Tiled.block_at(self, start)
        self.kernels.weigh_boxed(&block, &self.screen, self.across, trials)

    cdef void follow_closest(
        self, int thread, size start, unsigned words, const double* closest
    ) noexcept nogil:
        cdef Boxed block = Tiled.block_at(self, start)
        cdef double scale = self.frame.scale
        cdef size i
        if not self.boxed:
            for i in range(ceil_div(block.count, self.tile_rows)):
                Tiled.pack_leaf(self, thread, start // self.tile_rows + i)
            self.kernels.box_tiles(&block, self.rows.d)
        for i in range(ceil_div(block.count, 64)):
            if words >> i & 1:
                self.narrow_values(
                    closest, start + 64 * i, min(block.count - 64 * i, 64), scale * scale,
                    block.closest + 64 * i,
                )
        self.kernels.set_reach(&block, &self.screen, words)

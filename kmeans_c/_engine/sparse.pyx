"""Rows of a CSR matrix, which is never made dense.

A squared distance is the exact sum of the same squares that a dense row would give: the centre's
own, less those in the row's columns, plus the squared differences there.
"""
import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memset

from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport Extent, Grid, Matrix, Row, row_of, size, value_at
from kmeans_c._engine.threads cimport Task, Team
from kmeans_c._engine.total cimport Total, add, rounded

cdef enum:
    PIECE = 32    # values split into limbs at a time
    DEEPEST = 120  # limbs that the widest ranges of values and weights can need


cdef inline double two_sum(double* total, double term) noexcept nogil:
    cdef double a = total[0], s = a + term, b = s - a
    total[0] = s
    return (a - (s - b)) + (term - b)


cdef class SparseRows(Rows):
    """The arrays are the caller's checked, private copies; no row lists a column twice."""

    def __init__(self, values, columns, starts, size d, bint single, Team team, weights=None):
        self.setup(len(starts) - 1, d, team, weights)
        self.values, self.columns, self.starts = values, columns, starts
        self.single, self.sparse, self.cycles = single, True, 30 + 15.0 * len(values) / self.n

    cdef int make_room(self, size centers) except -1 nogil:
        with gil:
            self.norms = <Norm*>self.arena.take(centers, sizeof(Norm))
        self.room = centers
        return 0

    cdef int aim(self, const Matrix* centers) except -1 nogil:
        self.target = centers[0]
        if centers.count > self.room:
            self.make_room(centers.count)
        return self.team.run(
            <Task>SparseRows.sum_squares, <void*>self, centers.count,
            self.team.chunk(centers.count, 2000 + 3 * self.d, 1),
        )

    cdef int sum_squares(self, size start, size stop, int thread) except -1 nogil:
        cdef size k, j, i, count
        cdef double kept[256]
        cdef Norm* norm
        cdef Total rest
        cdef Row center
        for k in range(start, stop):
            norm, center, j = &self.norms[k], row_of(&self.target, k), 0
            memset(norm, 0, sizeof(Norm))
            while j < self.d:  # most values are zero, and a branch on that would be mispredicted
                count = 0
                for i in range(j, min(j + 256, self.d)):
                    kept[count] = value_at(center, i, self.target.single)
                    count += kept[count] != 0
                for i in range(count):
                    add(&norm.exact, kept[i] * kept[i])
                j += 256
            rest = norm.exact
            norm.high = rounded(&rest)
            add(&rest, -norm.high)
            norm.low = rounded(&rest)
            add(&rest, -norm.low)
            norm.error = fabs(rounded(&rest))
        return 0

    cdef double square(self, int row, size k) noexcept nogil:
        """Double-double settles nearly every rounding; the long sum settles the rest."""
        cdef Row center = row_of(&self.target, k)
        cdef double high = self.norms[k].high, low = self.norms[k].low, error = self.norms[k].error
        cdef double c, gap
        cdef Total exact
        cdef size i
        for i in range(self.starts[row], self.starts[row + 1]):
            c = value_at(center, self.columns[i], self.target.single)
            gap = self.values[i] - c
            error += fabs(two_sum(&low, two_sum(&high, gap * gap)))
            if c != 0:
                error += fabs(two_sum(&low, two_sum(&high, -(c * c))))
        if error:
            error = 2 * error + 1e-15 * fabs(low)
        if high + (low - error) == high + (low + error):
            return high + low
        exact = self.norms[k].exact
        for i in range(self.starts[row], self.starts[row + 1]):
            c = value_at(center, self.columns[i], self.target.single)
            gap = self.values[i] - c
            add(&exact, gap * gap)
            add(&exact, -(c * c))
        return rounded(&exact)

    cdef int measure_row(
        self, int thread, int row, size start, size count, double* out
    ) except -1 nogil:
        cdef size i
        for i in range(count):
            out[i] = self.square(row, start + i)
        return 0

    cdef void move(
        self, int thread, const Grid* grid, const int* rows, size count, const double* weights,
        int64_t** gains, int64_t** loses,
    ) noexcept nogil:
        """All columns share one scale, so the non-zeros are split like a short dense row."""
        cdef int64_t limbs[DEEPEST * (PIECE + 8)]
        cdef int64_t* into = limbs
        cdef int64_t* nowhere = NULL
        cdef int64_t digit
        cdef Grid piece = grid[0]
        cdef size i, j, limb, at, some, stop, place
        cdef Row values
        piece.width, piece.magic = PIECE + 8, grid.magic + grid.width - (PIECE + 8)
        for i in range(count):
            at, stop = self.starts[rows[i]], self.starts[rows[i] + 1]
            while True:
                some, values = min(stop - at, <size>PIECE), &self.values[0] + at
                memset(limbs, 0, grid.depth * piece.width * sizeof(int64_t))
                self.kernels.move(&piece, &values, False, some, weights + i, &into, &nowhere, 1)
                # The weight counts once, with the row's last piece.
                for j in range(some + (grid.weighted and at + some == stop)):
                    place = self.columns[at + j] if j < some else grid.width - 8
                    for limb in range(grid.depth):
                        digit = limbs[limb * piece.width + (j if j < some else PIECE)]
                        gains[i][limb * grid.width + place] += digit
                        if loses[i] != NULL:
                            loses[i][limb * grid.width + place] -= digit
                at += some
                if at == stop:
                    break

    cdef void survey(self, int thread, size start, size stop, Extent* extent) noexcept nogil:
        cdef size i, j
        cdef double value
        for i in range(self.starts[start], self.starts[stop]):
            j, value = self.columns[i], self.values[i]
            extent.low[j] = min(value, extent.low[j])
            extent.high[j] = max(extent.high[j], value) + 0 * value
            if value != 0:
                extent.finest[j] = min(fabs(value), extent.finest[j])

    def extent(self):
        result = Rows.extent(self)
        has_zero = np.bincount(self.columns, minlength=self.d) < self.n
        np.minimum(result[0], 0, out=result[0], where=has_zero)
        np.maximum(result[1], 0, out=result[1], where=has_zero)
        return result

    cdef void copy_row(self, int row, double* out) noexcept nogil:
        cdef size i
        for i in range(self.starts[row], self.starts[row + 1]):
            out[self.columns[i]] = self.values[i]

"""Mini-batches: rows picked where they lie, and centres that step towards their exact means.

A step is a difference, a product and a sum in float64, so it has the same bits everywhere.
"""
import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memset

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.rows cimport BATCH, Centers, Rows
from kmeans_c._engine.simd.table cimport Row, row_of, size, value_at
from kmeans_c._engine.sums cimport Sums
from kmeans_c._engine.threads cimport Team


cdef class PickedRows(DenseRows):
    """The rows x[which], without the copy, which takes as long as the search when K is small."""

    cdef const int64_t[::1] which

    def __init__(self, x, Team team, const int64_t[::1] which):
        DenseRows.__init__(self, x, team)
        self.which, self.n = which, which.shape[0]

    def subset(self, which):
        """A subset's index places both its rows and their labels, so it needs the batch copied."""
        picked = (<object>self.view.obj)[np.asarray(self.which)]
        return DenseRows(picked, self.team).subset(which)

    cdef void fetch(self, int thread, const int* rows, size count, Row* out) noexcept nogil:
        cdef int picked[BATCH]
        cdef size i
        for i in range(count):
            picked[i] = <int>self.which[rows[i]]
        DenseRows.fetch(self, thread, picked, count, out)


cdef class BatchSums(Sums):
    """Sums that hold one batch at a time: `step` uses them up."""

    cdef double[::1] gained, seen

    def step(self, Centers centers, Rows rows, const int64_t[::1] labels, double[::1] seen):
        """Move the centres, add the batch's weight to `seen`, and return their squared shift."""
        cdef size i
        self.seen, self.gained = seen, seen.copy()
        with nogil:
            self.gained[:] = 0
            for i in range(rows.n):
                self.gained[labels[i]] += 1 if rows.weight == NULL else rows.weight[i]
            self.update(&centers.matrix)
        return self.shift()

    cdef char place(self, size k, double* mean) noexcept nogil:
        cdef const void* center = row_of(&self.centers, k)
        cdef bint single = self.centers.single
        cdef int64_t* limbs = self.cluster(0, k)
        cdef size j, header = self.stride - self.scale.grid.depth * self.scale.grid.width
        cdef double old, share
        memset(limbs - header, 0, self.stride * sizeof(int64_t))
        self.seen[k] += self.gained[k]
        share = self.gained[k] / self.seen[k]
        if share < 1:  # a centre's first rows replace it, and leave no trace of its rounding
            for j in range(self.centers.d):
                old = value_at(center, j, single)
                mean[j] = old + (mean[j] - old) * share
        return Sums.place(self, k, mean)

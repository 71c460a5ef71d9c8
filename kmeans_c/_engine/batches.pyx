"""The centre update of mini-batches: each centre steps towards the exact mean of its new rows.

A step is a difference, a product and a sum in float64, so it has the same bits everywhere.
"""
from libc.stdint cimport int64_t
from libc.string cimport memset

from kmeans_c._engine.rows cimport Centers, Rows
from kmeans_c._engine.simd.table cimport row_of, size, value_at
from kmeans_c._engine.sums cimport Sums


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

from libc.stdint cimport int64_t

from kmeans_c._engine.search.scan cimport Scan
from kmeans_c._engine.simd.table cimport Boxed, size


cdef class Tiled(Scan):
    cdef size leaves
    cdef int64_t* known  # the labels, in the order; k-means++ borrows it for two floats a row
    cdef float* boxes
    cdef size box_floats  # for one block
    cdef float* across
    cdef bint boxed

    cdef size rows_in(self, size leaf) noexcept nogil
    cdef void pack_leaf(self, int thread, size leaf) noexcept nogil
    cdef Boxed block_at(self, size start) noexcept nogil

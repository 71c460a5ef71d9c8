from libc.stdint cimport int64_t

from kmeans_c._engine.rows cimport BATCH
from kmeans_c._engine.search.scan cimport Scan
from kmeans_c._engine.simd.table cimport MOST_TILE, Ranking, size


cdef struct Changes:  # rows waiting to be moved in the sums
    size count
    int rows[BATCH + MOST_TILE]
    int old[BATCH + MOST_TILE]
    int new[BATCH + MOST_TILE]


cdef class Leaves(Scan):
    cdef size leaves
    cdef int* order
    cdef int64_t* known  # the labels, in that order
    cdef int* owners     # per leaf, the label of all its rows, or -1
    cdef bint published

    cdef size rows_in(self, size leaf) noexcept nogil
    cdef void pack_leaf(self, int thread, size leaf) noexcept nogil
    cdef int label_leaf(
        self, int thread, size leaf, Ranking* ranking, Changes* changes
    ) except -1 nogil
    cdef void flush(self, int thread, Changes* changes) noexcept nogil
    cdef int unsort(self, size start, size stop, int thread) except -1 nogil

from kmeans_c._engine.rows cimport BATCH
from kmeans_c._engine.search.tiled cimport Tiled
from kmeans_c._engine.simd.table cimport MOST_TILE, Ranking, size


cdef struct Changes:  # rows waiting to be moved in the sums
    size count
    int rows[BATCH + MOST_TILE]
    int old[BATCH + MOST_TILE]
    int new[BATCH + MOST_TILE]


cdef class Leaves(Tiled):
    cdef int* owners  # per leaf, the label of all its rows, or -1
    cdef bint published

    cdef int label_leaf(
        self, int thread, size leaf, Ranking* ranking, Changes* changes
    ) except -1 nogil
    cdef void flush(self, int thread, Changes* changes) noexcept nogil
    cdef int unsort(self, size start, size stop, int thread) except -1 nogil

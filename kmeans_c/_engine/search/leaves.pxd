from kmeans_c._engine.search.scan cimport Changes
from kmeans_c._engine.search.tiled cimport Tiled
from kmeans_c._engine.simd.table cimport Ranking, size


cdef class Leaves(Tiled):
    cdef int* owners  # per leaf, the label of all its rows, or -1
    cdef bint published

    cdef int label_leaf(
        self, int thread, size leaf, Ranking* ranking, Changes* changes
    ) except -1 nogil
    cdef int unsort(self, size start, size stop, int thread) except -1 nogil

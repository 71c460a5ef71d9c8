from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.simd.table cimport Grid, size


cdef class Scale:
    cdef Grid grid
    cdef Arena arena
    cdef int* tops
    cdef size rows
    cdef tuple arguments
    cdef readonly double spread, largest

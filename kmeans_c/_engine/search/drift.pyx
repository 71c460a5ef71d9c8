"""How far each centre has moved since a search last saw it, which is what loosens its bounds."""
from libc.math cimport sqrt
from libc.string cimport memcmp, memcpy

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.table cimport Matrix, item_bytes, padded, row_of, size


cdef Drift new_drift(Arena arena, size k, size d) except *:
    return Drift(<char*>arena.zeros(k * d, sizeof(double)), <float*>arena.zeros(padded(k, 64), 4))


cdef bint follow(Drift drift, Search search, size k) noexcept nogil:
    """Note the drift of the search's centre k, and return whether it moved at all."""
    cdef const Matrix* centers = &search.centers
    cdef size length = centers.d * item_bytes(centers.single)
    cdef char* previous = drift.previous + k * length
    cdef double square
    drift.moved[k] = 0
    if memcmp(previous, row_of(centers, k), length) == 0:
        return False
    search.kernels.squares_from(previous, centers.single, centers, k, 1, &square)
    memcpy(previous, row_of(centers, k), length)
    drift.moved[k] = above(&search.frame, sqrt(square), 0)
    return True

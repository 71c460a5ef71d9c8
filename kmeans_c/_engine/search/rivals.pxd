from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport Frame, Sweep, size


cdef struct Slots:  # where the centres lie in the panels
    const int* center_at
    const int* group_of  # by centre
    const Frame* frame


cdef int resolve(
    Rows rows, int thread, size start, Sweep* s, size count, const Slots* slots, int* found
) except -1 nogil

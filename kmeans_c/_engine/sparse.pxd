from libc.stdint cimport int64_t

from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport size
from kmeans_c._engine.total cimport Total


cdef struct Norm:  # a centre's sum of squares: exactly, and as high + low, give or take `error`
    Total exact
    double high, low, error


cdef class SparseRows(Rows):
    cdef const double[::1] values
    cdef const int[::1] columns
    cdef const int64_t[::1] starts
    cdef Norm* norms
    cdef size room

    cdef int make_room(self, size centers) except -1 nogil
    cdef int sum_squares(self, size start, size stop, int thread) except -1 nogil
    cdef double square(self, int row, size k) noexcept nogil

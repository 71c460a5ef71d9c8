from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena, Scratch
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.scale cimport Scale
from kmeans_c._engine.simd.table cimport Kernels, Matrix, size
from kmeans_c._engine.threads cimport Team


cdef class Sums:
    cdef readonly Scale scale
    cdef Team team
    cdef const Kernels* kernels
    cdef Arena arena
    cdef size k, copies, stride
    cdef bint unit
    cdef int64_t* limbs
    cdef Scratch means
    cdef Matrix centers
    cdef double* shifts
    cdef char* outcomes

    cdef int64_t* cluster(self, size copy, size k) noexcept nogil
    cdef void move(
        self, int thread, Rows rows, const int* which, const int* old, const int* new, size count
    ) noexcept nogil
    cdef int64_t count(self, size k) noexcept nogil
    cdef bint any_empty(self) noexcept nogil
    cdef void touch_all(self) noexcept nogil
    cdef bint gather(self, size k) noexcept nogil
    cdef char place(self, size k, double* mean) noexcept nogil
    cdef int update_chunk(self, size start, size stop, int thread) except -1 nogil
    cdef int settle(self, size k) except -1 nogil
    cdef int update(self, const Matrix* centers) except -1 nogil
    cdef double shift(self) noexcept nogil
    cdef object integer(self, const int64_t* limbs)
    cdef exact_mean(self, const int64_t* limbs, int64_t count, double* mean)

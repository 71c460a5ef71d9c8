from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena, Scratch
from kmeans_c._engine.simd.table cimport Extent, Grid, Kernels, Matrix, size
from kmeans_c._engine.threads cimport Team

cdef enum:
    BATCH = 256  # the most rows in one call of `move`, and the size of lists on the stack


cdef class Centers:
    cdef readonly object array
    cdef Py_buffer view
    cdef Matrix matrix


cdef class Rows:
    cdef readonly size n, d
    cdef readonly bint single  # the data is float32, and so are its centres
    cdef readonly bint sparse
    cdef readonly Team team
    cdef readonly object weights
    cdef const double[::1] weight_view
    cdef const double* weight  # NULL without weights
    cdef const Kernels* kernels
    cdef Arena arena
    cdef Matrix target
    cdef double cycles         # roughly, for one exact distance
    cdef double skim_error     # relative, in the root of an estimate from `skim`
    cdef Scratch extents
    cdef double squares        # of every value, summed in no set order; NaN if that is not known

    cdef setup(self, size n, size d, Team team, weights)
    cdef int aim(self, const Matrix* centers) except -1 nogil
    cdef int measure(
        self, int thread, const int* rows, const int* ids, size count, double* out
    ) except -1 nogil
    cdef int measure_row(
        self, int thread, int row, size start, size count, double* out
    ) except -1 nogil
    cdef int skim_row(
        self, int thread, int row, size start, size count, double* out
    ) except -1 nogil
    cdef int skim(
        self, int thread, const int* rows, const int* ids, size count, double* out
    ) except -1 nogil
    cdef void move(
        self, int thread, const Grid* grid, const int* rows, size count, const double* weights,
        int64_t** gains, int64_t** loses,
    ) noexcept nogil
    cdef void survey(self, int thread, size start, size stop, Extent* extent) noexcept nogil
    cdef int survey_chunk(self, size start, size stop, int thread) except -1 nogil
    cdef void copy_row(self, int row, double* out) noexcept nogil


cdef inline void count_from(size start, size count, int* out) noexcept nogil:
    cdef size i
    for i in range(count):
        out[i] = <int>(start + i)

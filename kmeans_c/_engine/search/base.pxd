from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport Frame, Kernels, Matrix, Trials, size
from kmeans_c._engine.sums cimport Sums
from kmeans_c._engine.threads cimport Team

cdef enum:
    BLOCK = 1024  # the most rows in one `commit`


cdef class Search:
    cdef readonly Rows rows
    cdef Team team
    cdef const Kernels* kernels
    cdef Arena arena      # for what depends on the rows alone
    cdef Arena run_arena  # for what depends on the centres too
    cdef Frame frame
    cdef bint keep        # the screen's copy of the rows lasts from pass to pass...
    cdef bint packed      # ...and has been made
    cdef int64_t doubted  # some row may be out of range or not finite
    cdef int* order       # of the rows in k-means++'s blocks; NULL for their own
    cdef size k
    cdef Matrix centers
    cdef Py_buffer label_view
    cdef int64_t* labels
    cdef Sums sums
    cdef size passes

    cdef setup(self, Rows rows, size room)
    cpdef begin(self, size k, labels, Sums sums)
    cdef prepare(self)
    cdef int label(self, const Matrix* centers) except -1 nogil
    cdef int search(self) except -1 nogil
    cdef int publish(self) except -1 nogil
    cdef void end_pass(self) noexcept nogil
    cdef int compare_all(self, size start, size stop, int thread) except -1 nogil
    cdef int nearest(self, int thread, int row, const int* ids, size count) except -1 nogil
    cdef void commit(self, int thread, size start, const int* found, size count) noexcept nogil
    cdef begin_trials(self, size most)
    cdef int aim_trials(self, const Matrix* trials) except -1 nogil
    cdef void try_rows(self, int thread, size start, size count, Trials* trials) noexcept nogil
    cdef bint in_reach(self, size start, size trials) noexcept nogil
    cdef void narrow_values(
        self, const double* values, size start, size count, double scale, float* out
    ) noexcept nogil
    cdef void weigh_trials(
        self, int thread, size start, size count, const double* closest, Trials* trials
    ) noexcept nogil
    cdef void follow_closest(
        self, int thread, size start, unsigned words, const double* closest
    ) noexcept nogil

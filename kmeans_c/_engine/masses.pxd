from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.cpu cimport shared_get, shared_swap
from kmeans_c._engine.simd.table cimport size

cdef enum:
    RUN = 256  # rows whose masses are summed together
    GROUP = 16  # runs, likewise
    PIECE = 32  # rows that a draw skips at a time


cdef class Masses:
    cdef Rows rows
    cdef Arena arena
    cdef double[::1] closest
    cdef size runs, groups
    cdef double* sums     # per run
    cdef double* totals   # per group
    cdef double* running  # the sum of the totals before each group
    cdef int64_t* stale   # per run, whether a row has changed since its sum
    cdef const double* chances
    cdef int* drawn

    cdef double mass_of(self, size start, size most) noexcept nogil
    cdef int reset(self, size start, size stop, int thread) except -1 nogil
    cdef int reweigh(self, size start, size stop, int thread) except -1 nogil
    cdef int accumulate(self) except -1 nogil
    cdef object exact_mass(self, size start, size stop)
    cdef size draw_exactly(self, double chance) except -2 with gil
    cdef size draw_roughly(self, double chance) noexcept nogil
    cdef int draw_some(self, size start, size stop, int thread) except -1 nogil
    cdef int draw(self, const double* chances, size count, int* drawn) except -1 nogil


cdef inline void set_closest(Masses masses, size row, double square) noexcept nogil:
    """Threads may set different rows of one run."""
    masses.closest[row] = square
    if not shared_get(masses.stale + row // RUN):
        shared_swap(masses.stale + row // RUN, 1)

from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

from kmeans_c._engine.simd.table cimport size

# A method (self, start, stop, thread). It may raise only in a team of one.
ctypedef int (*Task)(void*, size, size, int) except -1 nogil


cdef struct Share:  # the chunks that one thread takes first
    int64_t next, stop
    char[112] apart


cdef struct Board:  # the job on offer
    Task task
    void* job
    size total, chunk
    int threads
    Share* shares
    int64_t cancelled, closing, alive
    char[128] apart
    int64_t unclaimed, unfinished


cdef struct Worker:
    Board* board
    int thread
    int64_t asleep
    PyThread_type_lock alarm


cdef class Team:
    cdef readonly int threads
    cdef readonly double shared_seconds  # spent in jobs that workers took part in
    cdef Board board
    cdef Worker* workers
    cdef int started
    cdef double next_check

    cdef int run(self, Task task, void* job, size total, size chunk) except -1 nogil
    cdef size chunk(self, size total, double cycles_each, size multiple) noexcept nogil
    cdef int attend(self) except -1 nogil
    cdef int hire(self) except -1 nogil
    cpdef close(self)

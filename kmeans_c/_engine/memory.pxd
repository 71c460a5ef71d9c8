from kmeans_c._engine.simd.table cimport size


cdef struct Scratch:  # one piece of memory for each thread
    char* base
    size stride


cdef class Arena:
    cdef list buffers

    cdef void* take(self, size count, size item) except NULL
    cdef void* zeros(self, size count, size item) except NULL
    cdef Scratch scratch(self, int threads, size count, size item) except *


cdef inline void* mine(Scratch scratch, int thread) noexcept nogil:
    return scratch.base + thread * scratch.stride

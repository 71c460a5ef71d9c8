"""Working memory. Python objects own it, so failure is a MemoryError and nothing can leak."""
import numpy as np

from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.string cimport memset

from kmeans_c._engine.simd.table cimport padded, size

cdef enum:
    LINE = 64
    LARGE = 1 << 18  # from here NumPy's huge pages and lazy zeros repay the cost of calling it


cdef void* aligned(const void* start) noexcept:
    return <char*>start + (LINE - <size_t>start % LINE) % LINE


cdef void* array_start(unsigned char[::1] array) noexcept:
    return aligned(&array[0])


cdef class Arena:
    """Hands out buffers that start on a cache line and live as long as it does."""

    def __cinit__(self):
        self.buffers = []

    cdef void* take(self, size count, size item) except NULL:
        cdef size length = count * item + LINE
        if length >= LARGE:
            self.buffers.append(np.empty(length, np.uint8))
            return array_start(self.buffers[len(self.buffers) - 1])
        buffer = PyBytes_FromStringAndSize(NULL, length)
        self.buffers.append(buffer)
        return aligned(PyBytes_AsString(buffer))

    cdef void* zeros(self, size count, size item) except NULL:
        if count * item < LARGE:
            return memset(self.take(count, item), 0, count * item)
        self.buffers.append(np.zeros(count * item + LINE, np.uint8))
        return array_start(self.buffers[len(self.buffers) - 1])

    cdef Scratch scratch(self, int threads, size count, size item) except *:
        """Zeroed, and apart far enough that neighbours' prefetches do not collide."""
        cdef size stride = padded(count * item, 2 * LINE)
        return Scratch(<char*>self.zeros(threads, stride), stride)

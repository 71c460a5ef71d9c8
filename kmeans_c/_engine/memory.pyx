"""Working memory. Python objects own it, so failure is a MemoryError and nothing can leak."""
from collections import deque

import numpy as np

from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.string cimport memset

from kmeans_c._engine.simd.table cimport padded, size

cdef enum:
    LINE = 64
    MEDIUM = 1 << 15
    LARGE = 1 << 22  # from here NumPy asks for huge pages

# The last few medium buffers wait for the next call. The allocator would hand them back to the
# system, and faulting their pages in again takes longer than a whole fit of that size.
cdef object spares = deque(maxlen=8)


cdef void* aligned(const void* start) noexcept:
    return <char*>start + (LINE - <size_t>start % LINE) % LINE


cdef void* array_start(unsigned char[::1] array) noexcept:
    return aligned(&array[0])


cdef object reused(size length):
    """A spare buffer of this length, or a new one."""
    for _ in range(len(spares)):
        try:
            buffer = spares.popleft()
        except IndexError:  # another thread took the last
            break
        if len(buffer) == length:
            return buffer
        spares.append(buffer)
    return PyBytes_FromStringAndSize(NULL, length)


cdef class Arena:
    """Hands out buffers that start on a cache line and live as long as it does."""

    def __cinit__(self):
        self.buffers = []

    def __dealloc__(self):
        for buffer in self.buffers or ():
            if MEDIUM <= len(buffer) < LARGE and spares is not None:
                spares.append(buffer)

    cdef void* take(self, size count, size item) except NULL:
        cdef size length = count * item + LINE
        if length >= LARGE:
            self.buffers.append(np.empty(length, np.uint8))
            return array_start(self.buffers[len(self.buffers) - 1])
        buffer = reused(length) if length >= MEDIUM else PyBytes_FromStringAndSize(NULL, length)
        self.buffers.append(buffer)
        return aligned(PyBytes_AsString(buffer))

    cdef void* zeros(self, size count, size item) except NULL:
        if count * item + LINE < LARGE:
            return memset(self.take(count, item), 0, count * item)
        self.buffers.append(np.zeros(count * item + LINE, np.uint8))
        return array_start(self.buffers[len(self.buffers) - 1])

    cdef Scratch scratch(self, int threads, size count, size item) except *:
        """Zeroed, and apart far enough that neighbours' prefetches do not collide."""
        cdef size stride = padded(count * item, 2 * LINE)
        return Scratch(<char*>self.zeros(threads, stride), stride)

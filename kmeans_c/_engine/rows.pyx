"""What the engine asks of data, however it is stored: exact distances, exact sums and ranges."""
import numpy as np

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena, mine
from kmeans_c._engine.simd.dispatch cimport current
from kmeans_c._engine.simd.table cimport Extent, Grid, Matrix, padded, size
from kmeans_c._engine.threads cimport Task, Team


cdef class Centers:
    """A C-ordered float32 or float64 matrix, used in place if it is aligned."""

    def __cinit__(self, array):
        PyObject_GetBuffer(array, &self.view, PyBUF_C_CONTIGUOUS)
        if <size_t>self.view.buf % self.view.itemsize:  # as an array from the network may be
            PyBuffer_Release(&self.view)
            array = array.copy()
            PyObject_GetBuffer(array, &self.view, PyBUF_C_CONTIGUOUS)
        self.array = array
        self.matrix = Matrix(
            <char*>self.view.buf, self.view.shape[0], self.view.shape[1], self.view.itemsize == 4
        )

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    @property
    def count(self):
        return self.matrix.count

    @property
    def d(self):
        return self.matrix.d

    def largest(self):
        """The largest magnitude, a millionth too low at most; not finite if a value is not."""
        return current().largest(&self.matrix)


cdef inline Extent extent_at(void* start, size width) noexcept nogil:
    cdef double* low = <double*>start
    return Extent(low, low + width, low + 2 * width, low + 3 * width)


cdef class Rows:
    """The rows of one call, with their weights and the threads that work on them."""

    cdef setup(self, size n, size d, Team team, weights):
        self.n, self.d, self.team, self.weights = n, d, team, weights
        self.kernels, self.arena, self.squares = current(), Arena(), NAN
        if weights is not None:
            self.weight_view = weights
            self.weight = &self.weight_view[0]

    cdef int aim(self, const Matrix* centers) except -1 nogil:
        """Name the centres that `measure` and `measure_row` refer to."""
        self.target = centers[0]
        return 0

    cdef int measure(
        self, int thread, const int* rows, const int* ids, size count, double* out
    ) except -1 nogil:
        """out[i] is the exact squared distance from rows[i] to centre ids[i]."""
        cdef size i
        for i in range(count):
            self.measure_row(thread, rows[i], ids[i], 1, out + i)
        return 0

    cdef int measure_row(
        self, int thread, int row, size start, size count, double* out
    ) except -1 nogil:
        """out[i] is the exact squared distance from the row to centre start + i."""
        raise NotImplementedError

    cdef int skim_row(
        self, int thread, int row, size start, size count, double* out
    ) except -1 nogil:
        """As `measure_row`, but a centre that is surely not the nearest may get an estimate."""
        return self.measure_row(thread, row, start, count, out)

    cdef int skim(
        self, int thread, const int* rows, const int* ids, size count, double* out
    ) except -1 nogil:
        """As `measure`, for up to BATCH pairs. A run of pairs that share a row may get estimates,
        if those leave no doubt which is nearest. The first and last runs may be parts of longer
        ones, and never do."""
        return self.measure(thread, rows, ids, count, out)

    cdef void move(
        self, int thread, const Grid* grid, const int* rows, size count, const double* weights,
        int64_t** gains, int64_t** loses,
    ) noexcept nogil:
        """Add each row to the limbs at gains[i], and take it from those at loses[i]."""

    cdef void survey(self, int thread, size start, size stop, Extent* extent) noexcept nogil:
        """Widen the extent to cover a range of rows."""

    cdef void copy_row(self, int row, double* out) noexcept nogil:
        """Write a row's values over zeros."""

    cdef int survey_chunk(self, size start, size stop, int thread) except -1 nogil:
        cdef Extent extent = extent_at(mine(self.extents, thread), padded(self.d, 8))
        self.survey(thread, start, stop, &extent)
        return 0

    def extent(self):
        """A 3 x d array: each column's least value, greatest value and least non-zero magnitude.

        The greatest is NaN where a column is not finite, and may be if it is far out of range.
        """
        cdef size j, width = padded(self.d, 8)
        cdef size chunk = self.team.chunk(self.n, self.cycles, 16)
        cdef int thread
        cdef Extent part
        cdef Arena arena = Arena()
        result = np.empty((3, self.d))
        cdef double[:, ::1] out = result
        self.extents = arena.scratch(self.team.threads, 4 * width, sizeof(double))
        with nogil:
            for thread in range(self.team.threads):
                part = extent_at(mine(self.extents, thread), width)
                for j in range(width):
                    part.low[j], part.high[j], part.finest[j] = INFINITY, -INFINITY, INFINITY
            self.team.run(<Task>Rows.survey_chunk, <void*>self, self.n, chunk)
            self.squares = NAN if self.sparse else 0
            for j in range(self.d):
                out[0, j], out[1, j], out[2, j] = INFINITY, -INFINITY, INFINITY
                for thread in range(self.team.threads):
                    part = extent_at(mine(self.extents, thread), width)
                    out[0, j] = min(out[0, j], part.low[j])
                    out[2, j] = min(out[2, j], part.finest[j])
                    self.squares += part.squares[j]
                    if part.high[j] > out[1, j] or part.high[j] != part.high[j]:
                        out[1, j] = part.high[j]
        return result

    def largest(self):
        """The largest magnitude; NaN if a value is not finite, and perhaps if far out of range."""
        return np.abs(self.extent()[:2]).max()

    def take(self, indices):
        """These rows as a dense array, in the type of the centres."""
        result = np.zeros((len(indices), self.d))
        cdef double[:, ::1] out = result
        cdef size i, row
        for i, row in enumerate(indices):
            if not 0 <= row < self.n:
                raise IndexError(f"row {row} of {self.n}")
            self.copy_row(<int>row, &out[i, 0])
        return result.astype(np.float32) if self.single else result

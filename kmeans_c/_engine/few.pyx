"""Labels a few float rows with no set-up: for these, planning a search costs more than the work.

It declines whatever is unusual or wrong, so the general path alone converts inputs and words errors.
"""
import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from kmeans_c._engine.rows cimport BATCH
from kmeans_c._engine.simd.dispatch cimport current
from kmeans_c._engine.simd.table cimport Kernels, Matrix, item_bytes, row_of, size

cdef enum:
    MOST_ROWS = 8          # from here a screen can repay packing the centres
    SCREEN_COLUMNS = 32    # from here float32 is faster; on sift it halves the time
    MOST_TERMS = 1 << 21   # a fraction of a millisecond, so the GIL is kept

cdef double IN_RANGE = 4e149  # a value and a distance below this put the centre below 1e150
cdef object ndarray = np.ndarray, empty = np.empty
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64), INT64 = np.dtype(np.int64)


cdef bint as_matrix(array, Matrix* out) except -1:
    """Whether it is a plain C-ordered float matrix. `out` lasts as long as the array does."""
    cdef Py_buffer view
    if type(array) is not ndarray:
        return False
    dtype = array.dtype
    if dtype is not FLOAT64 and dtype is not FLOAT32:
        return False
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef bint plain = view.ndim == 2 and view.len > 0 and PyBuffer_IsContiguous(&view, c"C")
    if plain:
        out[0] = Matrix(<char*>view.buf, view.shape[0], view.shape[1], dtype is FLOAT32)
    PyBuffer_Release(&view)
    return plain and <size_t>out.data % item_bytes(out.single) == 0


cdef size nearest(const Matrix* x, size row, const Matrix* centers) noexcept:
    """The row's label, or -1 if some centre may be out of range."""
    cdef const Kernels* kernels = current()
    cdef double distances[BATCH]
    cdef double best = INFINITY
    cdef size i, some, winner = 0, at = 0
    while at < centers.count:
        some = min(<size>BATCH, centers.count - at)
        kernels.squares_from(row_of(x, row), x.single, centers, at, some, distances)
        kernels.roots(distances, some)
        for i in range(some):
            if not distances[i] < IN_RANGE:
                return -1
            if distances[i] < best:
                best, winner = distances[i], at + i
        at += some
    return winner


cdef size screened(const Matrix* x, size row, const Matrix* centers) noexcept:
    """`nearest` for float32. A centre is passed over if its rough square is finite, and exceeds
    the best exact one by twice its error bound, and by more than underflow can explain."""
    cdef const Kernels* kernels = current()
    cdef float rough[BATCH]
    cdef double square, best = INFINITY, limit = INFINITY
    cdef size i, some, winner = 0, at = 0
    while at < centers.count:
        some = min(<size>BATCH, centers.count - at)
        kernels.rough_squares(
            <const float*>row_of(x, row), <const float*>row_of(centers, at), x.d, some, rough
        )
        for i in range(some):
            if limit < rough[i] < INFINITY:
                continue
            kernels.squares_from(row_of(x, row), True, centers, at + i, 1, &square)
            if not square < INFINITY:
                return -1
            if sqrt(square) < best:
                best, winner = sqrt(square), at + i
                limit = square * (1 + (x.d + 8) * 1.2e-7) + 1e-30
        at += some
    return winner


def predict(x, centers):
    """Each row's nearest centre by Euclidean distance, or None."""
    cdef Matrix rows, targets
    cdef Py_buffer view
    cdef size row, label = 0
    if not (
        as_matrix(x, &rows) and rows.count <= MOST_ROWS
        and as_matrix(centers, &targets) and rows.d == targets.d
        and rows.count * targets.count * rows.d <= MOST_TERMS
        and current().largest(&rows) < IN_RANGE
    ):
        return None
    labels = empty(rows.count, INT64)
    PyObject_GetBuffer(labels, &view, PyBUF_STRIDES)
    for row in range(rows.count):
        if rows.single and targets.single and rows.d >= SCREEN_COLUMNS:
            label = screened(&rows, row, &targets)
        else:
            label = nearest(&rows, row, &targets)
        (<int64_t*>view.buf)[row] = label
        if label < 0:
            break
    PyBuffer_Release(&view)
    return None if label < 0 else labels

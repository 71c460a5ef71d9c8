"""A short way into the searches for a small `predict`, whose cost is mostly in the arguments.

It declines whatever is unusual or wrong, so the general way alone converts inputs and words errors.
"""
import numpy as np

import kmeans_c._engine.plan as plan

from cpython.buffer cimport (
    PyBUF_STRIDES,
    PyBuffer_IsContiguous,
    PyBuffer_Release,
    PyObject_GetBuffer,
)

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.rows cimport Centers
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.dispatch cimport current
from kmeans_c._engine.simd.table cimport Matrix, item_bytes
from kmeans_c._engine.threads cimport Team

cdef enum:
    MOST_VALUES = 1 << 13  # with MOST_TERMS, too little work for a second thread
    MOST_TERMS = 1 << 21

cdef double IN_RANGE = 4e149
cdef object ndarray = np.ndarray, empty = np.empty
cdef object FLOAT32 = np.dtype("f4"), FLOAT64 = np.dtype("f8"), INT64 = np.dtype("i8")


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


def predict(x, centers):
    """Each row's nearest centre by Euclidean distance, or None."""
    cdef Matrix given, targets
    if not (
        as_matrix(x, &given) and given.count * given.d <= MOST_VALUES
        and as_matrix(centers, &targets) and given.d == targets.d
        and given.count * given.d * targets.count <= MOST_TERMS
        and current().largest(&given) < IN_RANGE
    ):
        return None
    cdef DenseRows rows = DenseRows(x, Team(1))
    kind = plan.search(rows, targets.count, 1, 0)
    # The plain search meets every centre, and doubts one that is far from these in-range rows.
    if kind is not Search and not current().largest(&targets) < IN_RANGE:
        return None
    labels = empty(given.count, INT64)
    return labels if kind(rows, 0).predict(Centers(centers), labels) else None

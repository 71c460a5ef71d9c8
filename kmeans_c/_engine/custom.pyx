"""Rows whose distance is a Python function: a subclass's own `dist`, on one thread."""
import numpy as np

from libc.math cimport fabs

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport row_of, size, value_at
from kmeans_c._engine.threads cimport Team


cdef class CustomRows(DenseRows):
    """The engine orders by squares, so a negative `dist` keeps its sign when it is squared."""

    cdef object dist

    def __init__(self, x, Team team, weights, dist):
        super().__init__(x, team, weights)
        self.dist, self.cycles, self.skims = dist, 1e4, False

    cdef int measure(
        self, int thread, const int* rows, const int* ids, size count, double* out
    ) except -1 nogil:
        return Rows.measure(self, thread, rows, ids, count, out)

    cdef int measure_row(
        self, int thread, int row, size start, size count, double* out
    ) except -1 nogil:
        return call_dist(self, row, start, count, out)


cdef int call_dist(
    CustomRows rows, int row, size start, size count, double* out
) except -1 with gil:
    cdef double[:, ::1] values
    cdef double distance
    cdef size i, j
    for i in range(count):
        values = pair = np.empty((2, rows.d))
        rows.copy_row(row, &values[0, 0])
        for j in range(rows.d):
            values[1, j] = value_at(row_of(&rows.target, start + i), j, rows.target.single)
        result = rows.dist(pair[0], pair[1])
        try:
            distance = result
        except TypeError:
            raise TypeError(f"dist returned {result!r} for row {row}, not one number") from None
        out[i] = distance * fabs(distance)
        if not fabs(distance) <= 1e154 or (out[i] == 0 and distance != 0):
            raise ValueError(
                f"dist returned {distance} for row {row}; its square must be within the range of "
                "float64"
            )
    return 0

"""Chooses the origin and scale of a screen. Any choice is safe; a central one screens best."""
from libc.math cimport fabs, frexp, ldexp, sqrt
from libc.string cimport memset

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.table cimport MOST_LANES, Frame, Matrix, Row, padded, size, value_at

cdef enum:
    SAMPLE = 64


cdef set_scale(Search search, double typical_square, double farthest_origin):
    cdef Frame* frame = &search.frame
    cdef int exponent, reach = 120 if search.rows.single else 500
    frexp(typical_square, &exponent)
    frame.scale = ldexp(1, min(max(-exponent // 2, -reach), reach))
    frame.scale32 = <float>frame.scale if search.rows.single else 0
    # Screens resolve 2^-40; the exact formula loses up to 2^-1075 a column to underflow.
    frame.floor = <float>(ldexp(1, -40) + sqrt(search.rows.d) * ldexp(frame.scale, -536))
    if not farthest_origin + ldexp(1, 46) / frame.scale < 1e149:
        search.doubted = 1  # a row could pass the screen and still be out of range


cdef void average(DenseRows rows, const int* sample, size count, double* out) noexcept:
    """Relative to the first row, so that a constant column comes out exactly."""
    cdef double* first = out + padded(rows.d, MOST_LANES)
    cdef size i, j
    cdef Row row
    rows.copy_row(sample[0], first)
    memset(out, 0, rows.d * sizeof(double))
    for i in range(1, count):
        rows.fetch(0, sample + i, 1, &row)
        for j in range(rows.d):
            out[j] += value_at(row, j, rows.single) - first[j]
    for j in range(rows.d):
        out[j] = first[j] + out[j] / count


cdef choose_frame(Search search):
    """Centre on the mean of a sample, trimmed of wild rows until none is left."""
    cdef DenseRows rows = search.rows
    cdef Frame* frame = &search.frame
    cdef size i, j, width = padded(rows.d, MOST_LANES), count = min(rows.n // 16 + 1, <size>SAMPLE)
    cdef int sample[SAMPLE]
    cdef double squares[SAMPLE]
    cdef double square, typical = 1, farthest = 0
    cdef Row row
    frame.d, frame.origin = rows.d, <double*>search.arena.zeros(3 * width, sizeof(double))
    cdef Matrix origin = Matrix(<char*>frame.origin, 1, rows.d, False)
    for i in range(count):
        sample[i] = <int>((2 * i + 1) * rows.n // (2 * count))
    while True:
        average(rows, sample, count, frame.origin)
        for i in range(count):  # an insertion sort, nearest first
            rows.fetch(0, sample + i, 1, &row)
            rows.kernels.squares_from(row, rows.single, &origin, 0, 1, &square)
            squares[i], j = square, i
            while j and squares[j - 1] > square:
                squares[j - 1], squares[j] = squares[j], squares[j - 1]
                sample[j - 1], sample[j] = sample[j], sample[j - 1]
                j -= 1
        if not 0 < squares[count // 2] < 1e305:
            break
        typical = squares[count // 2]
        if not squares[count - 1] > 16 * typical:
            break
        while squares[count - 1] > 16 * typical:
            count -= 1
    if rows.single:
        frame.origin32 = <float*>(frame.origin + 2 * width)
    for j in range(rows.d):
        if not fabs(frame.origin[j]) < (3e38 if rows.single else 1e151):
            frame.origin[j] = 0
        if rows.single:
            frame.origin32[j] = <float>frame.origin[j]
            frame.origin[j] = frame.origin32[j]
        farthest = max(farthest, fabs(frame.origin[j]))
    set_scale(search, typical, farthest)

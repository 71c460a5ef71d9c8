# Squared distances for the two jobs that need no search: every pair of rows, and a single row.


cdef enum:
    HEIGHT = 4 + 4 * (LANES / 16)  # rows at a time, as registers allow


cdef inline bint some_squares(
    const double* rows, const double* columns, size d, size count, double* out
) noexcept nogil:
    """out[r * count + i] is for row r of HEIGHT, and point i of `count`, a multiple of 16.

    A row or point is d values and then its squared length; `columns` interleaves LANES points at a
    time. |a|^2 + |b|^2 - 2 a.b errs by about d * 2^-53 of the first two terms at most. Where they
    cancel by more than 8 bits the result is -1, and the return value says whether any is.
    Sums run from left to right, unfused, so every instruction set gives the same bits.
    """
    cdef vd dots[2 * HEIGHT]
    cdef vd low, high, value, lengths, limit
    cdef const double* panel
    cdef unsigned doubts = 0
    cdef size j, r, i = 0
    while i < count:
        panel = columns + i * (d + 1)
        for r in range(2 * HEIGHT):
            dots[r] = d_set(0)
        for j in range(d):
            low, high = d_load(panel + LANES * j), d_load(panel + LANES * j + DLANES)
            for r in range(HEIGHT):
                value = d_set(rows[r * (d + 1) + j])
                dots[2 * r] = d_add(dots[2 * r], d_mul(low, value))
                dots[2 * r + 1] = d_add(dots[2 * r + 1], d_mul(high, value))
        for r in range(2 * HEIGHT):
            j = r % 2 * DLANES
            lengths = d_add(d_set(rows[r // 2 * (d + 1) + d]), d_load(panel + LANES * d + j))
            value, limit = d_sub(lengths, d_add(dots[r], dots[r])), d_mul(lengths, d_set(1 / 256.0))
            doubts |= d_less(value, limit)
            d_store(out + r // 2 * count + i + j, d_where_less(value, limit, d_set(-1), value))
        i += LANES
    return doubts != 0


cdef bint block_squares(
    const double* rows, const double* columns, size d, size count, double* out
) noexcept nogil:
    """The same for BLOCK_ROWS rows."""
    cdef bint doubts = False
    cdef size part
    for part in range(BLOCK_ROWS // HEIGHT):
        doubts |= some_squares(rows, columns, d, count, out)
        rows, out = rows + HEIGHT * (d + 1), out + HEIGHT * count
    return doubts


cdef void rough_squares(
    const float* row, const float* centers, size d, size count, float* out
) noexcept nogil:
    """In float32: out[i] errs by a relative (d + 8) u at most, unless it under- or overflows."""
    cdef vf total, gap
    cdef size i, j
    for i in range(count):
        total, j = f_set(0), 0
        while j + LANES <= d:
            gap = f_sub(f_load(row + j), f_load(centers + j))
            total = f_fma(gap, gap, total)
            j += LANES
        if j < d:
            gap = f_sub(f_first(row + j, <int>(d - j)), f_first(centers + j, <int>(d - j)))
            total = f_fma(gap, gap, total)
        out[i] = f_total(total)
        centers += d

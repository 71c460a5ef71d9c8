# Which centres can own part of a box (Kanungo et al., 2002), in float64 on the raw values.
# FAN sibling boxes lie in the lanes: for each column, FAN lows and then FAN highs.


cdef void enclose(const Row* rows, bint single, size count, size d, double* box) noexcept nogil:
    """Fit the box whose first low is at `box` around these rows."""
    cdef double ends[4][BOX_COLUMNS]
    cdef Extent extent = Extent(&ends[0][0], &ends[1][0], &ends[2][0], &ends[3][0])
    cdef size j
    for j in range(BOX_COLUMNS):
        ends[0][j], ends[1][j], ends[2][j], ends[3][j] = INFINITY, -INFINITY, 0, 0
    survey(rows, single, count, d, &extent)
    for j in range(d):
        box[2 * j * FAN], box[(2 * j + 1) * FAN] = ends[0][j], ends[1][j]


cdef inline void narrow_lanes(
    const double* boxes, const Matrix* centers, size d, const int* ids, size count,
    uint8_t* out, int shift,
) noexcept nogil:
    """A centre c is out if the centre s nearest the box's middle beats it all over the box.

    |x - c|^2 - |x - s|^2 is linear in x, and least at the corner v that leans towards c. The lead
    there must exceed the rounding of this test and of the exact formula anywhere in the box,
    which 2^-46 (|v - c|^2 + |farthest corner - s|^2) does, with 1e-307 for underflow.
    """
    cdef vd low[BOX_COLUMNS]
    cdef vd high[BOX_COLUMNS]
    cdef vd star[BOX_COLUMNS]
    cdef vd c, gap, corner, to_c, to_star, best = d_set(INFINITY), margin = d_set(0)
    cdef double rounding = 1.5e-14
    cdef const double* center
    cdef size i, j
    for j in range(d):
        low[j], high[j] = d_load(boxes + 2 * j * FAN), d_load(boxes + (2 * j + 1) * FAN)
        star[j] = d_set(NAN)
    for i in range(count):
        center, to_c = <const double*>centers.data + ids[i] * d, d_set(0)
        for j in range(d):
            gap = d_sub(d_mul(d_add(low[j], high[j]), d_set(0.5)), d_set(center[j]))
            to_c = d_add(to_c, d_mul(gap, gap))
        for j in range(d):
            star[j] = d_where_less(to_c, best, d_set(center[j]), star[j])
        best = d_min(to_c, best)
    for j in range(d):
        gap = d_max(d_sub(high[j], star[j]), d_sub(star[j], low[j]))
        margin = d_add(margin, d_mul(gap, gap))
    margin = d_add(d_mul(margin, d_set(rounding)), d_set(1e-307))
    for i in range(count):
        center, to_c, to_star = <const double*>centers.data + ids[i] * d, d_set(0), margin
        for j in range(d):
            c = d_set(center[j])
            corner = d_where_less(star[j], c, high[j], low[j])
            gap = d_sub(corner, c)
            to_c = d_add(to_c, d_mul(gap, gap))
            gap = d_sub(corner, star[j])
            to_star = d_add(to_star, d_mul(gap, gap))
        out[i] &= ~(d_less(to_star, d_mul(to_c, d_set(1 - rounding))) << shift)


cdef void narrow(
    const double* boxes, const Matrix* centers, const int* ids, size count, uint8_t* out
) noexcept nogil:
    """For each of the float64 centres `ids`, a bit for each sibling that it may own a row of."""
    cdef int part, at
    memset(out, 0xFF, count)
    for part in range(FAN // DLANES):
        at = part * DLANES
        if centers.d == 2:  # the usual cases, unrolled
            narrow_lanes(boxes + at, centers, 2, ids, count, out, at)
        elif centers.d == 3:
            narrow_lanes(boxes + at, centers, 3, ids, count, out, at)
        else:
            narrow_lanes(boxes + at, centers, centers.d, ids, count, out, at)

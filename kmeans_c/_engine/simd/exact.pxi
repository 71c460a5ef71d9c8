# The one exact distance between dense rows: float64 squares, summed in NumPy's order, unfused.

cdef enum:
    PARTS = 8 / DLANES  # vectors that hold the eight running sums


cdef inline vd widened(const real* p) noexcept nogil:
    if real is float:
        return d_widen(p)
    else:
        return d_load(p)


cdef inline double short_square(const real* a, const other_real* b, size d) noexcept nogil:
    """Up to 128 terms: eight running sums joined as a tree, then the leftovers in order."""
    cdef vd sums[PARTS]
    cdef vd gap
    cdef double total = 0, last
    cdef size j = 0, part
    if d >= 8:
        for part in range(PARTS):
            gap = d_sub(widened(a + part * DLANES), widened(b + part * DLANES))
            sums[part] = d_mul(gap, gap)
        j = 8
        while j + 8 <= d:
            for part in range(PARTS):
                gap = d_sub(widened(a + j + part * DLANES), widened(b + j + part * DLANES))
                sums[part] = d_add(sums[part], d_mul(gap, gap))
            j += 8
        total = d_total(sums[0])
        if DLANES <= 4:
            total += d_total(sums[1 % PARTS])
        if DLANES == 2:
            total += d_total(sums[2 % PARTS]) + d_total(sums[3 % PARTS])
    for part in range(7):
        if j + part == d:
            break
        last = <double>a[j + part] - <double>b[j + part]
        total += last * last
    return total


cdef double long_square(const real* a, const other_real* b, size d, size ahead) noexcept nogil:
    """Any number of terms. Meanwhile fetches what lies `ahead` bytes past a."""
    cdef size half = d // 16 * 8
    if d <= 128:
        if ahead:
            prefetch(<const char*>a + ahead, d * sizeof(real))
        return short_square(a, b, d)
    return long_square(a, b, half, ahead) + long_square(a + half, b + half, d - half, ahead)


cdef inline void sized_squares(
    const real* first, const Row* rows, const other_real* centers, const int* ids,
    size d, size count, double* out,
) noexcept nogil:
    """Pairs of rows and ids; or, without those, the row `first` against consecutive centres."""
    cdef size i, ahead = 0, lead = 2 if d > 128 else 8 if d > 32 else 16
    cdef const real* row = first
    cdef const other_real* center
    for i in range(count):
        if rows != NULL:
            row = <const real*>rows[i]
            ahead = <const char*>rows[min(i + lead, count - 1)] - <const char*>row
        center = centers + (i if rows == NULL else ids[i]) * d
        if d > 128:
            out[i] = long_square(row, center, d, ahead)
        else:
            if rows != NULL and d > 4:
                prefetch(<const char*>row + ahead, d * sizeof(real))
                cpu_prefetch(<const char*>(row + d - 1) + ahead)
            out[i] = short_square(row, center, d)


cdef inline void typed_squares(
    const real* first, const Row* rows, const other_real* centers, const int* ids,
    size d, size count, double* out,
) noexcept nogil:
    if d == 1:  # with these widths known, the compiler puts centres in the lanes
        sized_squares(first, rows, centers, ids, 1, count, out)
    elif d == 2:
        sized_squares(first, rows, centers, ids, 2, count, out)
    elif d == 3:
        sized_squares(first, rows, centers, ids, 3, count, out)
    elif d == 4:
        sized_squares(first, rows, centers, ids, 4, count, out)
    else:
        sized_squares(first, rows, centers, ids, d, count, out)


cdef inline void any_squares(
    Row first, const Row* rows, bint single, const Matrix* m, size start, const int* ids,
    size count, double* out,
) noexcept nogil:
    cdef Row c = row_of(m, start)
    if single and m.single:
        typed_squares(<const float*>first, rows, <const float*>c, ids, m.d, count, out)
    elif single:
        typed_squares(<const float*>first, rows, <const double*>c, ids, m.d, count, out)
    elif m.single:
        typed_squares(<const double*>first, rows, <const float*>c, ids, m.d, count, out)
    else:
        typed_squares(<const double*>first, rows, <const double*>c, ids, m.d, count, out)


cdef void squares(
    const Row* rows, bint single, const Matrix* centers, const int* ids, size count, double* out
) noexcept nogil:
    """out[i] is the squared distance from rows[i] to centre ids[i]."""
    if rows != NULL:
        any_squares(NULL, rows, single, centers, 0, ids, count, out)


cdef void squares_from(
    Row row, bint single, const Matrix* centers, size start, size count, double* out
) noexcept nogil:
    """out[i] is the squared distance from the row to centre start + i."""
    any_squares(row, NULL, single, centers, start, NULL, count, out)


cdef void roots(double* values, size count) noexcept nogil:
    cdef size i = 0
    while i + DLANES <= count:
        d_store(values + i, d_sqrt(d_load(values + i)))
        i += DLANES
    for i in range(i, count):
        values[i] = sqrt(values[i])

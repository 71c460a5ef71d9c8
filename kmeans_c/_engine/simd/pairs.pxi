# Squared distances from rows as they lie: every pair in float64, and a few centres in float32.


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


cdef inline void some_rough(
    const Row* rows, size height, const float** centers, size width, size d, const char* ahead,
    size step, float* out,
) noexcept nogil:
    """out[r * width + c] is the float32 sum of squared differences for row r and centre c, ten at
    most. Meanwhile fetches from `ahead` on, `step` bytes for each vector of columns."""
    cdef vf totals[2 * RANKED_ROWS]
    cdef vf center[4]
    cdef vf x, gap
    cdef size r, c, j = 0
    for r in range(height * width):
        totals[r] = f_set(0)
    while j + LANES <= d:
        if ahead != NULL:
            cpu_prefetch(ahead)
            ahead += step
        for c in range(width):
            center[c] = f_load(centers[c] + j)
        for r in range(height):
            x = f_load_once(<const float*>rows[r] + j)
            for c in range(width):
                gap = f_sub(x, center[c])
                totals[r * width + c] = f_fma(gap, gap, totals[r * width + c])
        j += LANES
    for r in range(height):
        for c in range(width):
            if j < d:
                x = f_first(<const float*>rows[r] + j, <int>(d - j))
                gap = f_sub(x, f_first(centers[c] + j, <int>(d - j)))
                totals[r * width + c] = f_fma(gap, gap, totals[r * width + c])
            out[r * width + c] = f_total(totals[r * width + c])


cdef void rough_squares(
    Row row, const Matrix* m, size start, const int* ids, size count, Row ahead, float* out
) noexcept nogil:
    """From one row to the centres `ids`, or else to those from `start` on. Four at a time are no
    slower than one, so `out` needs three places to spare."""
    cdef const float* centers[4]
    cdef size c, k, i = 0
    while i < count:
        for c in range(4):
            k = min(i + c, count - 1)
            centers[c] = <const float*>m.data + (start + k if ids == NULL else ids[k]) * m.d
        some_rough(&row, 1, centers, 4, m.d, <const char*>ahead, 4 * LANES, out + i)
        i, ahead = i + 4, NULL


cdef void rank_rows(const Row* rows, size count, const Matrix* m, int* found) noexcept nogil:
    """Each row's nearest centre, or -1 if that is not proven. `found` is padded to RANKED_ROWS."""
    cdef Row some[RANKED_ROWS]
    cdef const float* centers[2]
    cdef float best[RANKED_ROWS]
    cdef float second[RANKED_ROWS]
    cdef float scores[2 * RANKED_ROWS]
    cdef float score
    cdef const char* ahead
    cdef size r, c, k, d = m.d
    cdef size step = min(8 * RANKED_ROWS * LANES // padded(m.count, 2), 64)  # the next rows, evenly
    while count > 0:
        for r in range(RANKED_ROWS):
            some[r], best[r], second[r], found[r] = rows[min(r, count - 1)], INFINITY, INFINITY, 0
        k, ahead = 0, <const char*>some[RANKED_ROWS - 1] + 4 * d
        while k < m.count:
            for c in range(2):
                centers[c] = <const float*>m.data + min(k + c, m.count - 1) * d
            some_rough(some, RANKED_ROWS, centers, 2, d, ahead, step, scores)
            for c in range(min(m.count - k, 2)):
                for r in range(RANKED_ROWS):
                    score = scores[2 * r + c]
                    found[r] += (<int>(k + c) - found[r]) * (score < best[r])
                    second[r], best[r] = min(second[r], max(best[r], score)), min(best[r], score)
            k, ahead = k + 2, ahead + step * (d // LANES)
        for r in range(RANKED_ROWS):
            found[r] = found[r] if rough_limit(best[r], d) < min(second[r], FAR) else -1
        rows, found, count = rows + RANKED_ROWS, found + RANKED_ROWS, count - RANKED_ROWS

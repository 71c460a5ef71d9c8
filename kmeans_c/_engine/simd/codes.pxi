# The 8-bit screen. A row x is stood in for by x' = step * code, and a centre c by c', so that
# D is within |x - x'| + |c - c'| of |x' - c'|, which one exact integer dot product gives.
# Turning that product into a float32 score errs by at most 4u (|x'| + |c'|)^2, which moves its
# root by at most 2^-11 (|x'| + |c'|). Each side carries its own share of both in `error`.


cdef inline void encode(
    const float* values, vf top, int reach, const Frame* frame, Coded* out, size i
) noexcept nogil:
    """Code the framed `values`, whose largest magnitude is in some lane of `top`."""
    cdef float step = max(-f_least(f_sub(f_set(0), top)), <float>1e-15) / reach
    cdef vf inverse = f_set(1 / step), back = f_set(-step), lost = f_set(0), x, whole
    cdef vi code, total = i_set(0), square = i_set(0)
    cdef int8_t* codes = out.codes + i * out.stride
    cdef size j = 0, d = frame.d
    while j < d:
        x = f_load(values + j)
        code = f_round(f_mul(x, inverse))
        i_store_bytes(codes + j, code)
        whole = i_float(code)
        x = f_fma(whole, back, x)
        lost = f_fma(x, x, lost)
        total, square = i_add(total, code), i_add(square, f_round(f_mul(whole, whole)))
        j += LANES
    out.step[i], out.total[i] = step, i_total(total)
    out.square[i] = <float>(<double>step * step * i_total(square))
    out.error[i] = <float>(1.01 * sqrt(f_total(lost)) + 5e-4 * sqrt(out.square[i]) + frame.floor)


cdef inline void code_rows_as(
    const Row* rows, bint single, size count, const Frame* shared, Coded* out, size at,
    float* scratch,
) noexcept nogil:
    cdef Frame frame = shared[0]
    cdef size i, j
    cdef vf x, top
    cdef Row ahead
    for i in range(count):
        top, j, ahead = f_set(0), 0, rows[min(i + 2, count - 1)]
        while j < frame.d:
            prefetch(<const char*>ahead + j * item_bytes(single), LANES * item_bytes(single))
            x = framed(rows[i], j, single, &frame)
            f_store(scratch + j, x)
            top = f_max(f_abs(x), top)
            j += LANES
        encode(scratch, top, 127, &frame, out, at + i)
        if not (out.square[at + i] < TRUSTED * TRUSTED and out.error[at + i] < TRUSTED):
            memset(out.codes + (at + i) * out.stride, 0, out.stride)
            out.step[at + i] = out.square[at + i] = out.total[at + i] = 0
            out.error[at + i] = INFINITY


cdef void code_rows(
    const Row* rows, bint single, size count, const Frame* frame, Coded* out, size at,
    float* scratch,
) noexcept nogil:
    """Code rows into places `at` onwards. The scratch holds one padded row of floats."""
    if single:
        code_rows_as(rows, True, count, frame, out, at, scratch)
    else:
        code_rows_as(rows, False, count, frame, out, at, scratch)


cdef void code_panel(
    const Row* centers, bint single, size count, const Frame* frame, Panels* panels, size p,
    float* scratch,
) noexcept nogil:
    """Code up to LANES centres into panel p. The scratch holds two padded rows of floats."""
    cdef size lane, j, at = p * LANES
    cdef int totals[LANES]
    cdef int8_t* codes = <int8_t*>(scratch + padded(frame.d, LANES))
    cdef Coded out = Coded(
        0, codes, panels.step + at, panels.square + at, panels.error + at, &totals[0]
    )
    cdef uint8_t* panel = panels.codes + at * panels.quads * 4
    cdef vf x, top
    panels.worst[p] = 0
    for lane in range(count):
        top, j = f_set(0), 0
        while j < frame.d:
            x = framed_center(centers[lane], j, single, frame)
            f_store(scratch + j, x)
            top = f_max(f_abs(x), top)
            j += LANES
        encode(scratch, top, BYTE_REACH, frame, &out, lane)
        out.step[lane] *= -2
        panels.worst[p] = max(panels.worst[p], out.error[lane])
        for j in range(panels.quads):
            memcpy(panel + (j * LANES + lane) * 4, codes + 4 * j, 4)
    for lane in range(count, LANES):
        out.step[lane], out.square[lane], out.error[lane] = 0, INFINITY, 0
    for j in range(panels.quads * LANES * 4):
        panel[j] += BYTE_BIAS


cdef inline void score_eight(
    const Coded* rows, const int* which, const Panels* panels, size p, vf* out
) noexcept nogil:
    """|x' - c'|^2 for eight rows, with one panel's centres in the lanes."""
    cdef const uint8_t* panel = panels.codes + p * LANES * panels.quads * 4
    cdef const int8_t* codes[8]
    cdef vi dots[8]
    cdef vi centers
    cdef vf step = f_load(panels.step + p * LANES), square = f_load(panels.square + p * LANES)
    cdef size r, j = 0, end = 4 * panels.quads
    for r in range(8):
        codes[r] = rows.codes + which[r] * rows.stride
        dots[r] = i_set(-BYTE_BIAS * rows.total[which[r]])
    while j < end:
        centers = i_load(panel + j * LANES)
        for r in range(8):
            dots[r] = i_dot(dots[r], centers, i_set_bytes(codes[r] + j))
        j += 4
    for r in range(8):
        out[r] = f_add(
            f_fma(f_mul(i_float(dots[r]), step), f_set(rows.step[which[r]]), square),
            f_set(rows.square[which[r]]),
        )


cdef void score_sixteen(
    const Coded* rows, const int* which, size count, const Panels* panels, size p, vf* out
) noexcept nogil:
    """Score up to 16 rows. `which` is padded with valid rows; spare scores are infinite."""
    cdef size r
    score_eight(rows, which, panels, p, out)
    if count > 8:
        score_eight(rows, which + 8, panels, p, out + 8)
    else:
        for r in range(8):
            out[8 + r] = f_set(INFINITY)


cdef void try_coded(
    const Coded* rows, size count, const Panels* panels, Trials* trials
) noexcept nogil:
    """Fill in the scores and slack of a block of rows."""
    cdef vf scores[16]
    cdef vf closest, limit, error
    cdef int which[16]
    cdef size p, r, t, part, at = 0
    cdef float worst = 0
    for p in range(panels.count):
        worst = max(worst, panels.worst[p])
    while at < count:
        for r in range(16):
            which[r] = <int>min(at + r, count - 1)
        for p in range(panels.count):
            score_sixteen(rows, which, count - at, panels, p, scores)
            for part in range(16 // LANES):
                transpose(scores + part * LANES)
                for t in range(min(<size>LANES, trials.count - p * LANES)):
                    f_store(
                        trials.scores + (p * LANES + t) * trials.pitch + at + part * LANES,
                        scores[part * LANES + t],
                    )
        at += 16
    # Where either the estimate or the truth is below sqrt(closest), they differ by at most e,
    # and so their squares by at most (sqrt(closest) + e)^2 - closest.
    for part in range(ceil_div(count, LANES)):
        at = part * LANES
        closest = f_load(trials.closest + at)
        error = f_add(f_first(rows.error + at, <int>min(<size>LANES, count - at)), f_set(worst))
        limit = f_mul(f_add(f_sqrt(closest), error), f_set(1 + 8 * ROUNDING))
        limit = f_where_less(limit, f_set(TRUSTED), f_mul(limit, limit), f_set(INFINITY))
        f_store(trials.slack + at, f_sub(limit, closest))

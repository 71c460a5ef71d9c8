# Integer codes for rows and centres. A row x is stood in for by x' = step * code, and a centre c
# by c', so that D is within |x - x'| + |c - c'| of |x' - c'|, which one integer dot product gives.


cdef inline int reach_of(bint fine, int byte_reach, size d) noexcept nogil:
    """The largest code: its square is exact in float32, and a dot product fits in int32."""
    return min(4095, <int>sqrt(2e9 / d)) if fine else byte_reach


cdef inline Note encode(
    const float* values, vf top, int reach, bint fine, const Frame* frame, int8_t* codes
) noexcept nogil:
    """Code the framed `values`, whose largest magnitude is in some lane of `top`."""
    cdef float step = max(-f_least(f_sub(f_set(0), top)), <float>1e-15) / reach
    cdef vf inverse = f_set(1 / step), back = f_set(-step), lost = f_set(0), x, whole
    cdef vi code, total = i_set(0), squares = i_set(0)
    cdef size j = 0
    while j < frame.d:
        x = f_load(values + j)
        code = f_round(f_mul(x, inverse))
        if fine:
            i_store_shorts(codes + 2 * j, code)
        else:
            i_store_bytes(codes + j, code)
        whole = i_float(code)
        x = f_fma(whole, back, x)
        lost = f_fma(x, x, lost)
        total, squares = i_add(total, code), i_add(squares, f_round(f_mul(whole, whole)))
        j += LANES
    if not f_total(lost) < INFINITY:  # the codes mean nothing
        return Note(0, 0, INFINITY, 0)
    cdef double square = <double>step * step * i_total(squares)
    # 1% covers the rounding of `lost`; 16u |x| that of the frame, and of roots and sums of bounds.
    cdef float error = <float>1.01 * sqrtf(f_total(lost)) + 16 * ROUNDING * sqrtf(<float>square)
    return Note(
        step, <float>(square * (1 - 10 * ROUNDING)), error + frame.floor,
        0 if fine else -BYTE_BIAS * i_total(total),
    )


cdef inline bint code_rows_as(
    const Row* rows, bint single, size count, const Frame* shared, Coded* out, size at,
    float* scratch,
) noexcept nogil:
    cdef Frame frame = shared[0]
    cdef int reach = reach_of(out.fine, 127, frame.d)
    cdef size i, j, lead = 2 if frame.d > 128 else 8
    cdef bint wild = False
    cdef int8_t* codes
    cdef vf x, top
    cdef Row ahead
    cdef Note note
    for i in range(count):
        top, j, ahead = f_set(0), 0, rows[min(i + lead, count - 1)]
        while j < frame.d:
            prefetch(<const char*>ahead + j * item_bytes(single), LANES * item_bytes(single))
            x = framed(rows[i], j, single, &frame)
            f_store(scratch + j, x)
            top = f_max(f_abs(x), top)
            j += LANES
        codes = out.codes + (at + i) * out.stride
        note = encode(scratch, top, reach, out.fine, &frame, codes)
        if not (note.square < TRUSTED * TRUSTED and note.error < TRUSTED):
            memset(codes, 0, out.stride)
            note, wild = Note(0, 0, INFINITY, 0), True
        out.notes[at + i] = note
    return wild


cdef bint code_rows(
    const Row* rows, bint single, size count, const Frame* frame, Coded* out, size at,
    float* scratch,
) noexcept nogil:
    """Code rows into places `at` onwards, and return whether any is too long to screen.

    The scratch holds one padded row of floats.
    """
    if single:
        return code_rows_as(rows, True, count, frame, out, at, scratch)
    return code_rows_as(rows, False, count, frame, out, at, scratch)


cdef void code_panel(
    const Row* centers, bint single, size count, const Frame* frame, Panels* panels, size p,
    float* scratch,
) noexcept nogil:
    """Code up to LANES centres into panel p. The scratch holds one padded row of floats."""
    cdef size lane, j, slot, length = panels.length
    cdef int reach = reach_of(panels.fine, BYTE_REACH, frame.d)
    cdef int8_t* panel = panels.codes + p * LANES * length
    cdef int8_t* codes
    cdef vf x, top
    cdef Note note
    panels.worst[p] = 0
    for lane in range(LANES):
        slot, note = p * LANES + lane, Note(0, INFINITY, 0, 0)
        if lane < count:
            top, j, codes = f_set(0), 0, panels.flat + slot * padded(length, 64)
            while j < frame.d:
                x = framed_center(centers[lane], j, single, frame)
                f_store(scratch + j, x)
                top = f_max(f_abs(x), top)
                j += LANES
            note = encode(scratch, top, reach, panels.fine, frame, codes)
            for j in range(0 if panels.fine else length):
                (<uint8_t*>codes)[j] += BYTE_BIAS
            for j in range(length // 4):
                memcpy(panel + (j * LANES + lane) * 4, codes + 4 * j, 4)
        panels.step[slot], panels.square[slot] = -2 * note.step, note.square
        panels.error[slot], panels.worst[p] = note.error, max(panels.worst[p], note.error)

# Integer codes for rows and centres. A row x is stood in for by x' = step * code, and a centre c
# by c', so that D is within |x - x'| + |c - c'| of |x' - c'|, which one integer dot product gives.
#
# Without a dot-product instruction, 8-bit products are summed in 16 bits, in runs of BYTE_RUN
# columns: one sum takes the first two of every four, and another the rest. By Cauchy-Schwarz such a
# sum is at most the product of its two sides' lengths. Steps keep those within the reach over
# 0.503, plus 2 for rounding: 255 * 128 fits. The bias wraps around, and cancels.


cdef inline int reach_of(bint fine, int byte_reach, size d) noexcept nogil:
    """The largest code: its square is exact in float32, and a dot product fits in int32."""
    return min(4095, <int>sqrt(2e9 / d)) if fine else byte_reach


cdef inline vf longest_run(const float* values, size d) noexcept nogil:
    """Some lane gets the greatest length of the values that meet in a 16-bit sum."""
    cdef vf most = f_set(0), squares, x
    cdef size v, j = 0
    while j < d:
        squares = f_set(0)
        for v in range(BYTE_RUN // LANES):
            if j < d:
                x = f_load(values + j)
                squares = f_fma(x, x, squares)
            j += LANES
        most = f_max(f_pair_totals(squares), most)
    return f_sqrt(most)


cdef inline Note encode(
    const float* values, vf top, int reach, int bias, bint fine, const Frame* frame, int8_t* codes,
    Row ahead, size item,
) noexcept nogil:
    """Code the framed `values`, whose largest magnitude is in some lane of `top`.

    Meanwhile fetches the row `ahead`, whose values have `item` bytes each.
    """
    if BYTE_RUN and not fine:
        top = f_max(f_mul(longest_run(values, frame.d), f_set(0.503)), top)
    cdef float step = max(greatest(top), <float>1e-15) / reach
    cdef vf inverse = f_set(1 / step), back = f_set(-step), lost = f_set(0), x, whole
    cdef vi code, squares = i_set(0)
    cdef size j = 0
    while j < frame.d:
        prefetch(<const char*>ahead + j * item, LANES * item)
        x = f_load(values + j)
        code = f_round(f_mul(x, inverse))
        if fine:
            i_store_shorts(codes + 2 * j, code)
        else:
            i_store_bytes(codes + j, i_xor(code, i_set(-bias)))
        whole = i_float(code)
        x = f_fma(whole, back, x)
        lost = f_fma(x, x, lost)
        squares = i_add(squares, f_round(f_mul(whole, whole)))
        j += LANES
    if not f_total(lost) < INFINITY:  # the codes mean nothing
        return Note(0, 0, INFINITY)
    cdef double square = <double>step * step * i_total(squares)
    # 1% covers the rounding of `lost`; 16u |x| that of the frame, and of roots and sums of bounds.
    cdef float error = <float>1.01 * sqrtf(f_total(lost)) + 16 * ROUNDING * sqrtf(<float>square)
    return Note(step, <float>(square * (1 - 10 * ROUNDING)), error + frame.floor)


cdef inline bint code_rows_as(
    const Row* rows, bint single, size count, const Frame* shared, Coded* out, size at,
    float* scratch,
) noexcept nogil:
    cdef Frame frame = shared[0]
    cdef int reach = reach_of(out.fine, 127, frame.d)
    cdef size i, lead = 2 if frame.d > 128 else 8
    cdef bint wild = False
    cdef int8_t* codes
    cdef vf top
    cdef Note note
    for i in range(count):
        top = frame_row(rows[i], single, False, &frame, scratch)
        codes = out.codes + (at + i) * out.stride
        note = encode(
            scratch, top, reach, BYTE_BIAS, out.fine, &frame, codes, rows[min(i + lead, count - 1)],
            item_bytes(single),
        )
        if not (note.square < TRUSTED * TRUSTED and note.error < TRUSTED):
            memset(codes, 0, out.stride)
            note, wild = Note(0, 0, INFINITY), True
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


cdef inline int* run_starts(const Panels* panels, size p) noexcept nogil:
    return panels.run_starts + p * LANES * (panels.length // max(BYTE_RUN, 1))


cdef inline void cancel_bias(Panels* panels, size p) noexcept nogil:
    """Start each sum at minus what a row of zeros adds. That is ~(x - 1), in its own width."""
    cdef const int8_t* panel = panels.codes + p * LANES * panels.length
    cdef int* starts = run_starts(panels, p)
    cdef vi zeros = i_set(-0x7F7F7F80), ones = i_set(-1), total = ones, run = ones, four
    cdef size j = 0
    while j < panels.length:
        four, j = i_load(panel + j * LANES), j + 4
        total, run = i_dot(total, zeros, four), i_dot_run(run, zeros, four)
        if BYTE_RUN and j & (BYTE_RUN - 1) == 0:
            i_store(starts, i_xor(run, ones))
            starts, run = starts + LANES, ones
    i_store(panels.start + p * LANES, i_xor(total, ones))


cdef void code_panel(
    const Row* centers, bint single, size count, const Frame* frame, Panels* panels, size p,
    float* scratch,
) noexcept nogil:
    """Code up to LANES centres into panel p. The scratch holds one padded row of floats."""
    cdef size lane, j, slot, length = panels.length
    cdef int reach = reach_of(panels.fine, BYTE_REACH, frame.d)
    cdef int8_t* panel = panels.codes + p * LANES * length
    cdef int8_t* codes
    cdef float* notes
    cdef vf top
    cdef Note note
    panels.worst[p] = 0
    for lane in range(LANES):
        slot, note = p * LANES + lane, Note(0, INFINITY, 0)
        if lane < count:
            codes = panels.flat + slot * padded(length, 64)
            top = frame_row(centers[lane], single, True, frame, scratch)
            note = encode(scratch, top, reach, 0, panels.fine, frame, codes, NULL, 0)
            for j in range(length // 4):
                memcpy(panel + (j * LANES + lane) * 4, codes + 4 * j, 4)
        panels.step[slot], panels.square[slot] = -2 * note.step, note.square
        panels.error[slot], panels.worst[p] = note.error, max(panels.worst[p], note.error)
    if BYTE_BIAS and not panels.fine:
        cancel_bias(panels, p)
    for slot in range(p * LANES, (p + 1) * LANES):
        notes = panels.flat_notes + 4 * slot
        notes[0], notes[1], notes[2] = panels.step[slot], panels.square[slot], panels.error[slot]
        memcpy(notes + 3, panels.start + slot, 4)

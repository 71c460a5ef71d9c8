# Wide rows against many centres. Scores of coded sketches rule out most, and the others get sharp
# scores. Rows lie in the lanes, so a pair of a centre and a row is centre * LANES + row.

cdef enum:
    QUADS = SKETCH / 4


cdef apart score_sketches(
    const int8_t* codes, const Note* notes, const Panels* shared, vf* scores, int* firsts
) noexcept nogil:
    """The scores of scores.pxi, for LANES rows. `firsts` gets the panel with each row's best."""
    cdef Panels panels = shared[0]
    cdef float lanes[QUADS + 2][LANES]
    cdef vi dots[LANES]
    cdef const int* starts = panels.run_starts if BYTE_RUN else panels.start
    cdef vi quad, four
    cdef vf score, least, best = f_set(INFINITY), first = f_set(0)
    cdef size p, q, i, slot
    for i in range(LANES):
        for q in range(QUADS):
            memcpy(&lanes[q][i], codes + i * SKETCH + 4 * q, 4)
        lanes[QUADS][i], lanes[QUADS + 1][i] = notes[i].step, notes[i].square
    cdef vf step = f_load(lanes[QUADS]), square = f_load(lanes[QUADS + 1])
    for p in range(panels.count):
        least = f_set(INFINITY)
        for i in range(LANES):
            dots[i] = i_set_bytes(<const int8_t*>(starts + p * LANES + i))
        for q in range(QUADS):
            quad = i_load(lanes[q])
            for i in range(LANES):
                four = i_set_bytes(panels.codes + (p * SKETCH + 4 * q) * LANES + 4 * i)
                dots[i] = i_dot_run(dots[i], quad, four) if BYTE_RUN else i_dot(dots[i], quad, four)
        for i in range(LANES):
            slot = p * LANES + i
            if BYTE_RUN:
                dots[i] = i_end_run(i_set(0), dots[i])
            score = coded_score(
                i_float(dots[i]), f_set(panels.step[slot]), f_set(panels.square[slot]), step, square
            )
            scores[slot], least = score, f_min(score, least)
        first = f_where_less(least, best, i_bits(i_set(<int>p)), first)
        best = f_min(least, best)
    i_store(firsts, f_bits(first))


cdef size list_pairs(
    const vf* scores, const Panels* panels, vf upper, uint64_t* words, int* out
) noexcept nogil:
    """List the pairs whose sketches may be within `upper`, and count them. `words` is scratch."""
    cdef uint64_t clear
    cdef vf reach
    cdef size i, v, slot = 0, count = 0, used = 0
    while slot < panels.slots:
        clear = 0
        for v in range(WORD_VECTORS):
            if v % LANES == 0:
                i = min((slot + v) // LANES, panels.count - 1)
                reach = f_add(upper, f_set(panels.worst[i]))
                reach = f_mul(reach, reach)
            clear |= <uint64_t>f_less(reach, scores[slot + v]) << (v * LANES)
        words[2 * used] = ~clear & first_bits((panels.slots - slot) * LANES)
        words[2 * used + 1] = slot * LANES
        used, slot = used + (words[2 * used] != 0), slot + WORD_VECTORS
    for i in range(used):
        count += list_bits(words[2 * i], words[2 * i + 1], out + count)
    return count


cdef void score_pairs(
    const float* rows, size pitch, const TileCenters* centers, const int* pairs, size count,
    float* out,
) noexcept nogil:
    """Sharp scores. The rows are padded with zeros, and `out` to a multiple of four."""
    cdef const float* row[4]
    cdef const float* center[4]
    cdef vf totals[4]
    cdef vf gap
    cdef size i, j, at = 0, d = centers.d
    cdef unsigned pair
    while at < count:
        for i in range(4):
            pair, totals[i] = pairs[min(at + i, count - 1)], f_set(0)
            row[i], center[i] = rows + pair % LANES * pitch, centers.plain + pair // LANES * d
        j = 0
        while j + LANES <= d:
            for i in range(4):
                gap = f_sub(f_load(row[i] + j), f_load(center[i] + j))
                totals[i] = f_fma(gap, gap, totals[i])
            j += LANES
        for i in range(4):
            if j < d:
                gap = f_sub(f_load(row[i] + j), f_first(center[i] + j, <int>(d - j)))
                totals[i] = f_fma(gap, gap, totals[i])
            out[at + i] = f_total(totals[i])
        at += 4


cdef inline uint64_t sift(
    const Sketches* all, const float* rows, size pitch, vf length, vf error, vf* scores, int* found,
    size* scored,
) noexcept nogil:
    """Score LANES rows against the centre with the nearest sketch, and then against its rivals.

    At first `found` has that centre's panel.
    """
    cdef size i, r, count, room = padded(all.panels.slots, 16) * LANES
    cdef float* estimates = <float*>scores
    cdef int* pairs = <int*>scores + room
    cdef float best[LANES]
    cdef float second[LANES]
    cdef int pair
    for r in range(LANES):
        pair = pairs[r] = found[r] * LANES * LANES + <int>r
        for i in range(1, LANES):
            pair += LANES
            pairs[r] = pair if estimates[pair] < estimates[pairs[r]] else pairs[r]
        found[r], second[r], estimates[pairs[r]] = pairs[r] // LANES, INFINITY, INFINITY
    score_pairs(rows, pitch, all.centers, pairs, LANES, best)
    error = f_add(error, f_sqrt(score_limit(f_load(best), length, all.centers, True, 0)))
    count = list_pairs(scores, &all.panels, error, <uint64_t*>(pairs + room), pairs)
    score_pairs(rows, pitch, all.centers, pairs, count, estimates)
    for i in range(count):
        r = pairs[i] & LANES - 1
        found[r] += (pairs[i] // LANES - found[r]) * (estimates[i] < best[r])
        second[r], best[r] = min(second[r], max(best[r], estimates[i])), min(best[r], estimates[i])
    scored[0] += count + LANES
    error = score_limit(f_load(best), length, all.centers, True, 0)
    return f_less(error, f_load(second)) ^ ALL_LANES


cdef uint64_t rank_sketched(
    const Row* rows, bint single, const Sketches* all, void* scratch, int* found, size* scored
) noexcept nogil:
    """Find the likely nearest centre of 16 rows. Return a bit for each that is not proven, and add
    the number of sharp scores to `scored`. The scratch has `sketch_bytes`."""
    cdef Frame frame = all.frame[0]
    cdef float sketches[16][SKETCH]
    cdef float squares[16]
    cdef float errors[16]
    cdef float spare[SKETCH]
    cdef int8_t codes[16][SKETCH]
    cdef Note notes[16]
    cdef Row which[16]
    cdef size r, part, d = frame.d, pitch = padded(d, 16), item = item_bytes(single)
    cdef float* framed_rows = <float*>scratch
    cdef vf* scores = <vf*>(framed_rows + 16 * pitch)
    cdef Coded coded = Coded(16, SKETCH, False, &codes[0][0], &notes[0])
    cdef uint64_t doubts = 0
    for r in range(16):
        if single:
            frame_row(rows[r], True, False, &frame, framed_rows + r * pitch)
        else:
            frame_row(rows[r], False, False, &frame, framed_rows + r * pitch)
        squares[r] = square_of(framed_rows + r * pitch, d)
    multiply_rows(
        framed_rows, pitch, 1, 16, all.basis, d, <const char*>rows[15] + d * item, item,
        &sketches[0][0],
    )
    for r in range(16):
        errors[r], which[r] = finish_sketch(sketches[r], squares[r], d), sketches[r]
    code_rows(which, True, 16, &all.inner, &coded, 0, spare)
    for r in range(16):
        errors[r] += notes[r].error
    for part in range(16 // LANES):
        r = part * LANES
        score_sketches(codes[r], notes + r, &all.panels, scores, found + r)
        doubts |= sift(
            all, framed_rows + r * pitch, pitch, f_sqrt(f_load(squares + r)), f_load(errors + r),
            scores, found + r, scored,
        ) << r
    return doubts

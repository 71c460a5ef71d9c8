# Wide rows against centres that lie near a few directions. A sketch is a row's coordinates along
# those, and then the length of the rest. Two rows are never closer than their sketches, so scores
# of coded sketches rule out most centres, and the others get sharp scores.
#
# The basis is within 6u of an orthonormal one, so the coordinates err by e |x| together, with
# e = (6d + 32) u. The rest's square is |x|^2 less theirs, and errs by t = 3e |x|^2 at most. So its
# root r errs by t / r, and by sqrt(t).


cdef inline void multiply_some(
    const float* a, size down, size across, size height, const float* b, size length,
    const char* ahead, size step, float* out,
) noexcept nogil:
    """Two vectors of the sums of `multiply`, for up to six rows."""
    cdef vf sums[12]
    cdef vf low, high, x
    cdef size r, j
    for r in range(2 * height):
        sums[r] = f_set(0)
    for j in range(length):
        cpu_prefetch(ahead + j * step)
        low, high = f_load(b + j * SKETCH), f_load(b + j * SKETCH + LANES)
        for r in range(height):
            x = f_set(a[r * down + j * across])
            sums[2 * r] = f_fma(x, low, sums[2 * r])
            sums[2 * r + 1] = f_fma(x, high, sums[2 * r + 1])
    for r in range(2 * height):
        f_store(out + r // 2 * SKETCH + r % 2 * LANES, sums[r])


cdef inline void multiply_rows(
    const float* a, size down, size across, size count, const float* b, size length,
    const char* ahead, size item, float* out,
) noexcept nogil:
    """Meanwhile fetches `item` bytes from `ahead` on, for each value of a."""
    cdef size part, height, step
    while count:
        height = 6 if count >= 6 else 4 if count >= 4 else 1
        step = height * item * 2 * LANES // SKETCH
        for part in range(SKETCH // (2 * LANES)):
            if height == 6:
                multiply_some(a, down, across, 6, b + 2 * LANES * part, length, ahead, step, out)
            elif height == 4:
                multiply_some(a, down, across, 4, b + 2 * LANES * part, length, ahead, step, out)
            else:
                multiply_some(a, down, across, 1, b + 2 * LANES * part, length, ahead, step, out)
            ahead, out = ahead + step * length, out + 2 * LANES
        a, out, count = a + height * down, out + (height - 1) * SKETCH, count - height


cdef void multiply(
    const float* a, size down, size across, size count, const float* b, size length, float* out
) noexcept nogil:
    """Row i of `out` sums a[i * down + j * across] times row j of b. Both are SKETCH wide."""
    multiply_rows(a, down, across, count, b, length, <const char*>a, 0, out)


cdef inline float square_of(const float* values, size d) noexcept nogil:
    cdef vf totals[4]
    cdef vf x
    cdef size v, j = 0
    for v in range(4):
        totals[v] = f_set(0)
    while j + TILE <= d:
        for v in range(4):
            x, j = f_load(values + j), j + LANES
            totals[v] = f_fma(x, x, totals[v])
    while j < d:
        x, j = f_first(values + j, <int>min(d - j, <size>LANES)), j + LANES
        totals[0] = f_fma(x, x, totals[0])
    return f_total(f_add(f_add(totals[0], totals[1]), f_add(totals[2], totals[3])))


cdef inline float finish_sketch(float* sketch, float square, size d) noexcept nogil:
    """Append the length of the rest to the coordinates, and return the whole sketch's error."""
    cdef float e = quick_error(d), t = 3 * e * square + <float>1e-36
    sketch[SKETCH - 1] = sqrtf(max(square - square_of(sketch, SKETCH), <float>0))
    return e * sqrtf(square) + t / max(sketch[SKETCH - 1], sqrtf(t))


cdef void sketch_panel(Sketches* all, size p) noexcept nogil:
    """Sketch and code the centres of panel p."""
    cdef float sketches[LANES][SKETCH]
    cdef float scratch[SKETCH]
    cdef float errors[LANES]
    cdef Row which[LANES]
    cdef Panels* panels = &all.panels
    cdef size i, d = all.centers.d, count = min(<size>LANES, panels.slots - p * LANES)
    cdef const float* centers = all.centers.plain + p * LANES * d
    multiply(centers, d, 1, count, all.basis, d, &sketches[0][0])
    for i in range(count):
        errors[i] = finish_sketch(sketches[i], square_of(centers + i * d, d), d)
        which[i] = sketches[i]
    code_panel(which, True, count, &all.inner, panels, p, scratch)
    for i in range(count):
        panels.error[p * LANES + i] += errors[i]
        panels.worst[p] = max(panels.worst[p], panels.error[p * LANES + i])


cdef void score_pairs(
    const float* rows, size pitch, const TileCenters* centers, Rival* pairs, size count
) noexcept nogil:
    """Set each pair's `lower` to its sharp score. The rows are padded with zeros."""
    cdef const float* row[4]
    cdef const float* center[4]
    cdef vf totals[4]
    cdef vf gap
    cdef size i, j, at = 0, d = centers.d
    while at < count:
        for i in range(4):
            j = min(at + i, count - 1)
            row[i], center[i] = rows + pairs[j].row * pitch, centers.plain + pairs[j].slot * d
            totals[i] = f_set(0)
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
            pairs[min(at + i, count - 1)].lower = f_total(totals[i])
        at += 4


cdef inline uint64_t settle_sketched(
    Sweep* s, const TileCenters* centers, const float* rows, size pitch, const float* squares,
    size at, vf* scores, int* found, size* scored,
) noexcept nogil:
    """Score LANES rows against the centre with the nearest sketch, and then against its rivals."""
    cdef vf* least = <vf*>s.scratch
    cdef float best[LANES]
    cdef float second[LANES]
    cdef Rival* pair = s.rivals
    cdef vf* panel
    cdef vf limit, length = f_sqrt(f_load(squares + at))
    cdef size i, r, lane, count
    best_panels(s.panels, scores, least, found)
    for r in range(LANES):
        panel = scores + 16 * found[r] + r
        lane = lowest_bit(~f_less(f_set((<float*>(least + found[r]))[r]), panel[0]))
        pair[r] = Rival(<int>(at + r), <int>min(found[r] * LANES + lane, s.panels.slots - 1), 0)
    score_pairs(rows, pitch, centers, pair, LANES)
    for r in range(LANES):
        found[r], best[r], second[r] = pair[r].slot, pair[r].lower, INFINITY
        (<float*>(scores + 16 * (found[r] // LANES) + r))[found[r] % LANES] = INFINITY
    limit = f_sqrt(score_limit(f_load(best), length, centers, True, 0))
    f_store(s.upper + at, f_add(f_load(s.upper + at), limit))
    count = list_rivals(s, at, LANES, scores, least, False, 0)
    score_pairs(rows, pitch, centers, pair, count)
    for i in range(count):
        r = pair[i].row - at
        found[r] += (pair[i].slot - found[r]) * (pair[i].lower < best[r])
        second[r] = min(second[r], max(best[r], pair[i].lower))
        best[r] = min(best[r], pair[i].lower)
    scored[0] += count + LANES
    return f_less(score_limit(f_load(best), length, centers, True, 0), f_load(second)) ^ ALL_LANES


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
    cdef int8_t codes[17][SKETCH]
    cdef Note notes[16]
    cdef Row which[16]
    cdef size r, d = frame.d, pitch = padded(d, 16), item = item_bytes(single)
    cdef float* framed_rows = <float*>scratch
    cdef vf* scores = <vf*>(framed_rows + 16 * pitch)
    cdef uint64_t doubts = 0
    cdef Sweep s
    s.rows = Coded(16, SKETCH, False, &codes[0][0], &notes[0])
    s.panels, s.upper = &all.panels, errors
    s.scratch, s.room = scores + 16 * all.panels.count, LANES * all.panels.slots
    s.rivals = <Rival*>(scores + 17 * all.panels.count)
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
    code_rows(which, True, 16, &all.inner, &s.rows, 0, spare)
    for r in range(16):
        errors[r] += notes[r].error
    score_run(&s.rows, 0, s.panels, 0, s.panels.count, scores)
    for r in range(16 // LANES):
        doubts |= settle_sketched(
            &s, all.centers, framed_rows, pitch, squares, r * LANES, scores + r * LANES,
            found + r * LANES, scored,
        ) << (r * LANES)
    return doubts

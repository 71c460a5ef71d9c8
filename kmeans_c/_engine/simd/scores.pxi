# Scores from integer codes, with a panel of centres in the lanes.
#
# A score is |x'|^2 + |c'|^2 - 2 x'.c' in float32, which errs by at most 4u (|x'| + |c'|)^2, or
# 8u (|x'|^2 + |c'|^2). Both squares are stored 10u too small, so a score never exceeds
# t = |x' - c'|^2, and falls short by at most 19u (|x'|^2 + |c'|^2) <= 19u (3 |x'|^2 + 2t).


cdef inline vf most_for(vf score, vf row_square) noexcept nogil:
    """The most that t can be, for this score."""
    score = f_max(score, f_set(0))
    return f_fma(f_add(score, row_square), f_set(64 * ROUNDING), score)


cdef inline float trusted(float upper) noexcept nogil:
    return upper if upper < TRUSTED else INFINITY


cdef inline vi dot_step(vi total, vi centers, vi rows, bint fine) noexcept nogil:
    return i_dot_shorts(total, centers, rows) if fine else i_dot(total, centers, rows)


cdef inline void score_eight(
    const Coded* rows, const int* which, const Panels* panels, size p, bint fine, bint in_order,
    vf* out,
) noexcept nogil:
    """Scores of eight rows. If they are `in_order`, the next eight are fetched meanwhile."""
    cdef const int8_t* panel = panels.codes + p * LANES * panels.length
    cdef const int8_t* codes[8]
    cdef const Note* note
    cdef vi dots[8]
    cdef vi centers
    cdef size r, j = 0, end = panels.length, ahead = max(8 * rows.stride, 2048)
    for r in range(8):
        codes[r] = rows.codes + which[r] * rows.stride
        dots[r] = i_set(0 if fine else rows.notes[which[r]].start)
    while True:
        centers = i_load(panel + j * LANES)
        if in_order:
            cpu_prefetch(codes[0] + ahead + 8 * j)
        for r in range(8):
            dots[r] = dot_step(dots[r], centers, i_set_bytes(codes[r] + j), fine)
        j += 4
        if j == end:
            break
    cdef vf step = f_load(panels.step + p * LANES), square = f_load(panels.square + p * LANES)
    for r in range(8):
        note = rows.notes + which[r]
        out[r] = f_add(
            f_fma(f_mul(i_float(dots[r]), step), f_set(note.step), square), f_set(note.square)
        )


cdef inline void score_sixteen(
    const Coded* rows, const int* which, size count, const Panels* panels, size p, bint in_order,
    vf* out,
) noexcept nogil:
    """Score up to 16 rows. `which` is padded with valid rows; spare scores mean nothing."""
    cdef size half, r
    for half in range(2):
        if 8 * half >= count:
            for r in range(8):
                out[8 + r] = f_set(0)
        elif panels.fine:
            score_eight(rows, which + 8 * half, panels, p, True, in_order, out + 8 * half)
        else:
            score_eight(rows, which + 8 * half, panels, p, False, in_order, out + 8 * half)


cdef void score_run(const Coded* rows, size at, const Panels* panels, size p, vf* out) noexcept nogil:
    """Score the 16 rows from `at` on."""
    cdef int which[16]
    cdef size r
    for r in range(16):
        which[r] = <int>min(at + r, rows.count - 1)
    if p == 0:
        score_sixteen(rows, which, rows.count - at, panels, p, True, out)
    else:
        score_sixteen(rows, which, rows.count - at, panels, p, False, out)


cdef inline size list_rivals(
    Sweep* s, size row, size p, unsigned bits, const float* lowers, size found
) noexcept nogil:
    while bits:
        s.rivals[found] = Rival(<int>row, <int>p * LANES + lowest_bit(bits), lowers[lowest_bit(bits)])
        found += s.rivals[found].slot < s.panels.slots
        bits &= bits - 1
    return found


cdef size score_all(Sweep* s) noexcept nogil:
    """With no bounds: list every row's rivals, set its upper bound, and return how many there are."""
    cdef const Panels* panels = s.panels
    cdef vf* scores = <vf*>s.scratch
    cdef float unknown[LANES]
    cdef vf best, its_error, score, reach
    cdef const Note* note
    cdef size p, r, found = 0, at = 0
    cdef unsigned bits
    f_store(unknown, f_set(0))
    while at < s.rows.count:
        for p in range(panels.count):
            score_run(&s.rows, at, panels, p, scores + 16 * p)
        for r in range(min(16, s.rows.count - at)):
            note, best, its_error = s.rows.notes + at + r, f_set(INFINITY), f_set(0)
            for p in range(panels.count):
                score = scores[16 * p + r]
                its_error = f_where_less(score, best, f_load(panels.error + p * LANES), its_error)
                best = f_min(score, best)
            best = f_add(f_sqrt(most_for(best, f_set(note.square))), its_error)
            s.upper[at + r] = trusted(f_least(best) + 2 * note.error)
            for p in range(panels.count):
                reach = f_add(f_set(s.upper[at + r]), f_load(panels.error + p * LANES))
                bits = f_less(f_mul(reach, reach), scores[16 * p + r]) ^ ALL_LANES
                found = list_rivals(s, at + r, p, bits, unknown, found)
        at += 16
    return found


cdef void try_coded(const Coded* rows, const Panels* panels, Trials* trials) noexcept nogil:
    """Fill in the scores and slack of a block of rows."""
    cdef vf scores[16]
    cdef float errors[LANES]
    cdef float squares[LANES]
    cdef vf closest, limit
    cdef size p, r, t, part, at = 0
    cdef float worst = 0
    while at < rows.count:
        for p in range(panels.count):
            worst = max(worst, panels.worst[p])
            score_run(rows, at, panels, p, scores)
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
    for part in range(ceil_div(rows.count, LANES)):
        at = part * LANES
        for r in range(LANES):
            t = min(at + r, rows.count - 1)
            errors[r], squares[r] = rows.notes[t].error + worst, rows.notes[t].square
        closest = f_load(trials.closest + at)
        limit = f_add(f_sqrt(closest), f_load(errors))
        limit = most_for(f_mul(limit, limit), f_load(squares))
        limit = f_where_less(limit, f_set(TRUSTED * TRUSTED), limit, f_set(INFINITY))
        f_store(trials.slack + at, f_sub(limit, closest))

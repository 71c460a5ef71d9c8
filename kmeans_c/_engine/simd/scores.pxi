# Scores from integer codes, with a panel of centres in the lanes.
#
# A score is |x'|^2 + |c'|^2 - 2 x'.c' in float32, which errs by at most 4u (|x'| + |c'|)^2, or
# 8u (|x'|^2 + |c'|^2). Both squares are stored 10u too small, so a score never exceeds
# t = |x' - c'|^2, and falls short by at most 19u (|x'|^2 + |c'|^2) <= 19u (3 |x'|^2 + 2t).


cdef inline vf coded_score(vf dot, vf step, vf square, vf row_step, vf row_square) noexcept nogil:
    return f_add(f_fma(f_mul(dot, step), row_step, square), row_square)


cdef inline vf most_for(vf score, vf row_square) noexcept nogil:
    """The most that t can be, for this score."""
    score = f_max(score, f_set(0))
    return f_fma(f_add(score, row_square), f_set(64 * ROUNDING), score)


cdef inline float trusted(float upper) noexcept nogil:
    return upper if upper < TRUSTED else INFINITY


cdef inline vi dot_step(vi total, vi centers, vi rows, bint fine) noexcept nogil:
    return i_dot_shorts(total, centers, rows) if fine else i_dot(total, rows, centers)


cdef inline void add_products(
    const int8_t** codes, size height, const int8_t* panel, size length, size width, size j,
    size stop, bint fine, size ahead, vi* dots,
) noexcept nogil:
    """Add bytes j to `stop`, at least four, of some rows and of one or two panels."""
    cdef vi centers[2]
    cdef vi four
    cdef size r, w
    while True:
        for w in range(width):
            centers[w] = i_load(panel + (w * length + j) * LANES)
        if ahead:
            cpu_prefetch(codes[0] + ahead + 8 * j)
        for r in range(height):
            four = i_set_bytes(codes[r] + j)
            for w in range(width):
                if BYTE_RUN and not fine:
                    dots[8 * w + r] = i_dot_run(dots[8 * w + r], four, centers[w])
                else:
                    dots[8 * w + r] = dot_step(dots[8 * w + r], centers[w], four, fine)
        j += 4
        if j == stop:
            break


cdef inline void add_runs(
    const int8_t** codes, size height, const Panels* panels, size p, size width, size ahead,
    vi* dots,
) noexcept nogil:
    """Add whole rows, in runs of 16-bit sums."""
    cdef const int8_t* panel = panels.codes + p * LANES * panels.length
    cdef const int* starts = run_starts(panels, p)
    cdef vi runs[16]
    cdef size r, w, gap = run_starts(panels, p + 1) - starts, j = 0, end = panels.length
    while j < end:
        for w in range(width):
            for r in range(height):
                runs[8 * w + r] = i_load(starts + w * gap)
        add_products(codes, height, panel, end, width, j, j + BYTE_RUN, False, ahead, runs)
        for w in range(width):
            for r in range(height):
                dots[8 * w + r] = i_end_run(dots[8 * w + r], runs[8 * w + r])
        j, starts = j + BYTE_RUN, starts + LANES


cdef inline void score_some(
    const Coded* rows, const int* which, size height, const Panels* panels, size p, size width,
    bint fine, bint in_order, vf* out,
) noexcept nogil:
    """Scores of up to eight rows for one panel, or for two and 16 vectors apart. If the rows are
    `in_order`, the next ones are fetched meanwhile."""
    cdef const int8_t* panel = panels.codes + p * LANES * panels.length
    cdef const int8_t* codes[8]
    cdef const Note* note
    cdef vi dots[16]
    cdef vf step, square
    cdef size r, w, end = panels.length, ahead = in_order * max(8 * rows.stride, 2048)
    for r in range(height):
        codes[r] = rows.codes + which[r] * rows.stride
        for w in range(width):
            dots[8 * w + r] = i_set(0) if fine or BYTE_RUN else i_load(
                panels.start + (p + w) * LANES
            )
    if fine or not BYTE_RUN:
        add_products(codes, height, panel, end, width, 0, end, fine, ahead, dots)
    else:
        add_runs(codes, height, panels, p, width, ahead, dots)
    for w in range(width):
        step = f_load(panels.step + (p + w) * LANES)
        square = f_load(panels.square + (p + w) * LANES)
        for r in range(height):
            note = rows.notes + which[r]
            out[16 * w + r] = coded_score(
                i_float(dots[8 * w + r]), step, square, f_set(note.step), f_set(note.square)
            )


cdef inline void score_sixteen(
    const Coded* rows, const int* which, size count, const Panels* panels, size p, size width,
    bint in_order, vf* out,
) noexcept nogil:
    """Score up to 16 rows. `which` is padded with valid rows; spare scores mean nothing."""
    cdef size part, r, height = 8 if LANES == 16 else 8 // width  # as registers allow
    for part in range(16 // height):
        if part * height >= count:
            for r in range(height):
                out[r] = out[16 * (width - 1) + r] = f_set(0)
        elif panels.fine:
            score_some(rows, which, height, panels, p, width, True, in_order, out)
        else:
            score_some(rows, which, height, panels, p, width, False, in_order, out)
        which, out = which + height, out + height


cdef void score_run(
    const Coded* rows, size at, const Panels* panels, size p, size stop, vf* out
) noexcept nogil:
    """Score the 16 rows from `at` on, for panels p to `stop`, panel by panel."""
    cdef int which[16]
    cdef size r, width, count = rows.count - at
    for r in range(16):
        which[r] = <int>(at + min(r, count - 1))
    while p < stop:
        width = 2 if p + 1 < stop and (LANES == 16 or BYTE_RUN and not panels.fine) else 1
        if width == 2:
            score_sixteen(rows, which, count, panels, p, 2, False, out)
        elif p == 0:
            score_sixteen(rows, which, count, panels, p, 1, True, out)
        else:
            score_sixteen(rows, which, count, panels, p, 1, False, out)
        p, out = p + width, out + 16 * width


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
            score_run(rows, at, panels, p, p + 1, scores)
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

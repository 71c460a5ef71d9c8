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


cdef struct Product:  # some rows, and one or two panels
    const int8_t* codes[8]
    const int8_t* panel
    size height, width
    size length  # of a centre
    size ahead   # if not 0, the bytes past the first row at which to fetch meanwhile


cdef inline void add_products(const Product* b, size j, bint fine, vi* dots) noexcept nogil:
    """Add the four bytes from j on."""
    cdef vi centers[2]
    cdef vi four
    cdef size r, w
    for w in range(b.width):
        centers[w] = i_load(b.panel + (w * b.length + j) * LANES)
    if b.ahead:
        cpu_prefetch(b.codes[0] + b.ahead + 8 * j)
    for r in range(b.height):
        four = i_set_bytes(b.codes[r] + j)
        for w in range(b.width):
            if BYTE_RUN and not fine:
                dots[8 * w + r] = i_dot_run(dots[8 * w + r], four, centers[w])
            else:
                dots[8 * w + r] = dot_step(dots[8 * w + r], centers[w], four, fine)


cdef inline void add_half_run(const Product* b, size j, vi* runs) noexcept nogil:
    """Written out, since GCC would keep a loop and copy every sum in it."""
    add_products(b, j, False, runs)
    add_products(b, j + 4, False, runs)
    add_products(b, j + 8, False, runs)
    add_products(b, j + 12, False, runs)


cdef inline void add_runs(const Product* b, const int* starts, size gap, vi* dots) noexcept nogil:
    """Add whole rows, in runs of 32 bytes with 16-bit sums. The panels' starts are `gap` apart."""
    cdef vi runs[16]
    cdef size r, w, j = 0
    while j < b.length:
        for w in range(b.width):
            for r in range(b.height):
                runs[8 * w + r] = i_load(starts + w * gap)
        add_half_run(b, j, runs)
        add_half_run(b, j + 16, runs)
        for w in range(b.width):
            for r in range(b.height):
                dots[8 * w + r] = i_end_run(dots[8 * w + r], runs[8 * w + r])
        j, starts = j + BYTE_RUN, starts + LANES


cdef inline void score_some(
    const Coded* rows, const int* which, size height, const Panels* panels, size p, size width,
    bint fine, bint in_order, vf* out,
) noexcept nogil:
    """Scores of up to eight rows for one panel, or for two and 16 vectors apart. If the rows are
    `in_order`, the next ones are fetched meanwhile."""
    cdef Product b
    cdef const Note* note
    cdef vi dots[16]
    cdef vf step, square
    cdef size r, w, j = 0
    b.panel, b.length = panels.codes + p * LANES * panels.length, panels.length
    b.height, b.width, b.ahead = height, width, in_order * max(8 * rows.stride, 2048)
    for r in range(height):
        b.codes[r] = rows.codes + which[r] * rows.stride
        for w in range(width):
            dots[8 * w + r] = i_set(0) if fine or BYTE_RUN else i_load(
                panels.start + (p + w) * LANES
            )
    if BYTE_RUN and not fine:
        add_runs(&b, run_starts(panels, p), run_starts(panels, 1) - run_starts(panels, 0), dots)
    while fine or not BYTE_RUN:
        add_products(&b, j, fine, dots)
        j += 4
        if j == b.length:
            break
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

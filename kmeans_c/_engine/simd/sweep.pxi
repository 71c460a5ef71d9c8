# One epoch of group bounds (Ding et al., 2015) over a block of rows.
# Bounds are tested with rows in the lanes; the rows that fail a group's test are then scored
# against its panels together. Every bound is rounded outwards.

cdef float HOLE[32]
HOLE[LANES] = INFINITY


cdef inline vf hole(int slot, size p) noexcept nogil:
    """Infinity in the slot's lane, if it lies in panel p, and zeros elsewhere."""
    return f_load(HOLE + LANES - min(<unsigned>(slot - p * LANES), <unsigned>LANES))


cdef inline uint64_t failing(const float* lower, const float* upper) noexcept nogil:
    """A bit for each of 64 rows whose lower bound does not clear its upper."""
    cdef uint64_t clear = 0
    cdef size v
    for v in range(WORD_VECTORS):
        clear |= <uint64_t>f_less(f_load(upper), f_load(lower)) << (v * LANES)
        upper, lower = upper + LANES, lower + LANES
    return ~clear


cdef inline uint64_t age_bounds(Sweep* s, size at) noexcept nogil:
    """Lower the bounds of 64 rows by each group's drift, and return the rows that then fail any."""
    cdef float* bounds = bound_at(s, at, 0)
    cdef const float* drift = s.drift
    cdef vf least[WORD_VECTORS]
    cdef vf lower
    cdef size g, v
    for v in range(WORD_VECTORS):
        least[v] = f_set(FAR)
    for g in range(s.groups):
        for v in range(WORD_VECTORS):
            lower = f_mul(f_sub(f_load(bounds), f_set(drift[g])), f_set(1 - 4 * ROUNDING))
            cpu_prefetch(bounds + 512)
            f_store(bounds, lower)
            least[v] = f_min(least[v], lower)
            bounds += LANES
    return failing(<const float*>least, s.upper + at)


cdef inline void tighten(
    Sweep* s, const int* rows, size count, bint fine, float* own
) noexcept nogil:
    """Score up to 64 rows against their own centres, for fresh upper bounds. Scores go to `own`."""
    cdef Panels panels = s.panels[0]
    cdef Coded coded = s.rows
    cdef size i, j, slot, pitch = padded(panels.length, 64), lead = 4 if pitch > 128 else 16
    cdef const int8_t* codes
    cdef const int8_t* ahead
    cdef const Note* note
    cdef float scores[64]
    cdef float steps[64]
    cdef float center_steps[64]
    cdef float squares[64]
    cdef float center_squares[64]
    cdef float errors[64]
    cdef float uppers[64]
    cdef int dots[64]
    cdef vf score, square
    cdef vi dot
    for i in range(count):
        slot, note, dot, j = s.slot[rows[i]], coded.notes + rows[i], i_set(0), 0
        codes = coded.codes + rows[i] * coded.stride
        ahead = coded.codes + rows[i + lead] * coded.stride
        while j < panels.length:
            cpu_prefetch(ahead + j)
            dot = dot_step(dot, i_load(panels.flat + slot * pitch + j), i_load(codes + j), fine)
            j += 4 * LANES
        dots[i] = i_total(dot) + panels.start[slot]
        steps[i], center_steps[i] = note.step, panels.step[slot]
        squares[i], center_squares[i] = note.square, panels.square[slot]
        errors[i] = panels.error[slot] + (note.error + note.error)
    for i in range(ceil_div(count, LANES)):
        j = i * LANES
        square = f_load(squares + j)
        score = f_mul(i_float(i_load(dots + j)), f_load(center_steps + j))
        score = f_add(f_fma(score, f_load(steps + j), f_load(center_squares + j)), square)
        f_store(scores + j, score)
        score = f_add(f_sqrt(most_for(score, square)), f_load(errors + j))
        f_store(uppers + j, f_where_less(score, f_set(TRUSTED), score, f_set(INFINITY)))
    for i in range(count):
        own[rows[i]], s.upper[rows[i]] = scores[i], min(s.upper[rows[i]], uppers[i])


cdef size take_rivals(
    Sweep* s, size row, size p, const vf* scores, float* own, float* rest, size found
) noexcept nogil:
    """List the centres of panel p that may be nearest to a row, and bound the `rest` of them."""
    cdef float lowers[LANES]
    cdef int lane
    cdef const Note* note = s.rows.notes + row
    cdef vf error = f_load(s.panels.error + p * LANES)
    cdef vf others = f_add(scores[0], hole(s.slot[row], p))
    cdef vf lower = f_sub(f_sqrt(f_max(others, f_set(0))), error)
    cdef vf upper = f_add(f_sqrt(most_for(others, f_set(note.square))), error)
    s.upper[row] = min(s.upper[row], trusted(f_least(upper) + 2 * note.error))
    upper = f_set(s.upper[row])
    rest[0] = f_least(f_where_less(upper, lower, f_min(lower, f_set(FAR)), f_set(FAR)))
    if found + LANES >= s.room:
        return s.room
    if own[row] == own[row]:  # the row's own centre joins its first rivals
        own[row] = sqrtf(max(own[row], <float>0)) - s.panels.error[s.slot[row]]
        s.rivals[found] = Rival(<int>row, s.slot[row], own[row])
        found, own[row] = found + 1, NAN
    f_store(lowers, lower)
    cdef unsigned bits = ~f_less(upper, lower) & f_less(lower, f_set(INFINITY))
    while bits:
        lane = lowest_bit(bits)
        s.rivals[found] = Rival(<int>row, <int>p * LANES + lane, lowers[lane])
        found, bits = found + 1, bits & (bits - 1)
    return found


cdef apart bound_rows(
    const Sweep* s, const int* rows, size count, size p, vf* scores, float* lowers, float* uppers
) noexcept nogil:
    """Score rows against a panel, and bound their distances to all of it but their own centres."""
    cdef vf copy[LANES]
    cdef vf worst = f_set(s.panels.worst[p])
    cdef const int* slot = s.slot
    cdef const float* upper = s.upper
    cdef size r, at = 0
    while at < count:
        score_sixteen(&s.rows, rows + at, count - at, s.panels, p, 1, False, scores + at)
        at += 16
    at = 0
    while at < count:
        for r in range(LANES):
            copy[r] = f_add(scores[at + r], hole(slot[rows[at + r]], p))
            uppers[at + r] = upper[rows[at + r]]
        f_store(lowers + at, least_of_each(copy))
        at += LANES
    for r in range(ceil_div(count, LANES)):
        f_store(lowers + r * LANES, least_for(f_load(lowers + r * LANES), worst))


cdef size score_bucket(
    Sweep* s, const int* rows, size count, size g, size p, float* own, size found
) noexcept nogil:
    """Refresh group g's bound from one of its panels, for up to 64 rows that failed it."""
    cdef vf scores[64]
    cdef float lowers[64]
    cdef float uppers[64]
    cdef float* bound
    cdef Sweep local = s[0]  # a copy, which the stores below cannot alias
    cdef size r
    bound_rows(s, rows, count, p, scores, lowers, uppers)
    cdef uint64_t hits = failing(lowers, uppers) & first_bits(count)
    while hits:
        r = lowest_bit(hits)
        hits &= hits - 1
        found = take_rivals(s, rows[r], p, scores + r, own, lowers + r, found)
    for r in range(count):
        bound = bound_at(&local, rows[r], g)
        bound[0] = lowers[r] if p == g * local.span else min(bound[0], lowers[r])
    return found


cdef size sweep(Sweep* s) noexcept nogil:
    """Refresh the bounds that fail, and return the number of rivals.

    Afterwards a row with no rivals keeps its label. For any other, the nearest centre is among its
    rivals, and its lower bounds cover every centre but those.
    """
    cdef size g, p, word, count = 0, found = 0, words = ceil_div(s.rows.count, 64)
    cdef uint64_t* fails = <uint64_t*>s.scratch  # per group, a bit a row
    cdef float* own = <float*>(fails + s.groups * words)
    cdef int* rows = <int*>(own + 64 * words)
    cdef uint64_t active
    for word in range(words):
        active = age_bounds(s, 64 * word) & first_bits(s.rows.count - 64 * word)
        count = list_many(active, 64 * word, rows)
        for p in range(16):
            rows[count + p] = 64 * <int>(word + 1) + <int>p  # only ever prefetched
        if s.panels.fine:
            tighten(s, rows, count, True, own)
        else:
            tighten(s, rows, count, False, own)
        for g in range(s.groups):
            fails[g * words + word] = active and active & failing(
                bound_at(s, 64 * word, g), s.upper + 64 * word
            )
    for g in range(s.groups):
        count = 0
        for word in range(words):
            count += list_many(fails[g * words + word], 64 * word, rows + count)
        for p in range(16):
            rows[count + p] = 0
        for p in range(g * s.span, min((g + 1) * s.span, s.panels.count)):
            for word in range(ceil_div(count, 64)):
                found = score_bucket(
                    s, rows + 64 * word, min(count - 64 * word, 64), g, p, own, found
                )
    return found

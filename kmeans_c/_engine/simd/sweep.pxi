# One epoch of group bounds (Ding et al., 2015) over a block of rows, on the 8-bit screen.
# Bounds are tested with rows in the lanes; the rows that fail a group's test are then scored
# against its panels together. Every bound is rounded outwards.

# The rows that one group must score, and their bounds, side by side.
cdef struct Bucket:
    size count
    int* rows
    float* error
    float* upper
    float* before  # the group's bound until now
    float* lower   # the least bound among the centres scored so far, rivals apart


cdef inline void age_bounds(Sweep* s, float* active) noexcept nogil:
    """Lower each bound by its group's drift; `active` gets the least of a row's bounds."""
    cdef size g, i
    cdef vf lower, drift
    cdef float* bounds
    for i in range(padded(s.count, LANES)):
        active[i] = FAR
    for g in range(s.groups):
        bounds, drift, i = s.lower + g * s.pitch, f_set(s.drift[g]), 0
        while i < s.count:
            lower = f_mul(f_sub(f_load(bounds + i), drift), f_set(1 - 4 * ROUNDING))
            f_store(bounds + i, lower)
            f_store(active + i, f_min(f_load(active + i), lower))
            i += LANES


cdef inline uint64_t wanted(const Sweep* s, size g, size at, const float* home) noexcept nogil:
    """A bit for each of 64 rows that fails this group's test, or is active and lives in it."""
    cdef uint64_t bits = 0
    cdef unsigned lanes
    cdef size part, i
    for part in range(64 // LANES):
        i = at + part * LANES
        lanes = f_less(f_load(s.upper + i), f_load(s.lower + g * s.pitch + i)) ^ ALL_LANES
        lanes |= f_less(f_abs(f_sub(f_load(home + i), f_set(g))), f_set(0.5))
        bits |= <uint64_t>lanes << (part * LANES)
    return bits


cdef inline void fill_bucket(const Sweep* s, size g, const float* home, Bucket* b) noexcept nogil:
    cdef size i, row, count = 0, at = 0
    cdef uint64_t bits
    while at < s.count:
        bits = ~(<uint64_t>0) if s.drift == NULL else wanted(s, g, at, home)
        bits &= ~(<uint64_t>0) >> max(at + 64 - s.count, 0)
        while bits:
            row = at + lowest_bit(bits)
            bits &= bits - 1
            b.rows[count], b.error[count], b.upper[count] = <int>row, s.rows.error[row], s.upper[row]
            b.before[count], b.lower[count] = s.lower[g * s.pitch + row], FAR
            count += 1
        at += 64
    b.count = count
    for i in range(count, padded(count, 16)):
        b.rows[i], b.error[i], b.upper[i], b.lower[i] = b.rows[0], 0, -INFINITY, FAR


cdef inline size take_rivals(
    Sweep* s, Bucket* b, size i, size p, vf scores, size found
) noexcept nogil:
    """List the centres of panel p that may be nearest to the bucket's row i, and bound the rest."""
    cdef float lanes[LANES]
    cdef float highs[LANES]
    cdef int lane, row = b.rows[i], first = <int>p * LANES
    cdef vf error = f_add(f_load(s.panels.error + first), f_set(b.error[i]))
    cdef vf root = f_sqrt(f_max(scores, f_set(0))), upper = f_set(b.upper[i])
    # Padding has an infinite score; where the error is infinite too, it must still be no rival.
    cdef vf lower = f_where_less(scores, f_set(INFINITY), f_sub(root, error), f_set(FAR))
    cdef unsigned bits = (f_less(upper, lower) ^ ALL_LANES) & f_less(scores, f_set(INFINITY))
    b.lower[i] = min(b.lower[i], f_least(f_where_less(upper, lower, lower, f_set(FAR))))
    f_store(lanes, lower)
    f_store(highs, f_add(root, error))
    while bits:
        lane = lowest_bit(bits)
        bits &= bits - 1
        if first + lane != s.slot[row]:
            lanes[lane] = max(lanes[lane], b.before[i])
        s.rivals[found] = Rival(row, first + lane, lanes[lane])
        found += 1
        if highs[lane] < TRUSTED:
            b.upper[i] = min(b.upper[i], highs[lane])
    return found


cdef inline size score_bucket(Sweep* s, Bucket* b, size p, size found) noexcept nogil:
    cdef vf scores[16]
    cdef vf copy[LANES]
    cdef vf root, error, lower, upper, high
    cdef size r, part, i, at = 0
    cdef unsigned hits
    while at < b.count:
        score_sixteen(&s.rows, b.rows + at, b.count - at, s.panels, p, scores)
        for part in range(16 // LANES):
            i = at + part * LANES
            for r in range(LANES):
                copy[r] = scores[part * LANES + r]
            root = f_sqrt(f_max(least_of_each(copy), f_set(0)))
            error = f_add(f_load(b.error + i), f_set(s.panels.worst[p]))
            lower, high, upper = f_sub(root, error), f_add(root, error), f_load(b.upper + i)
            upper = f_where_less(high, f_set(TRUSTED), f_min(high, upper), upper)
            f_store(b.upper + i, upper)
            hits = f_less(upper, lower) ^ ALL_LANES
            lower = f_where_less(upper, lower, lower, f_set(FAR))
            f_store(b.lower + i, f_min(lower, f_load(b.lower + i)))
            while hits:
                r = lowest_bit(hits)
                hits &= hits - 1
                found = take_rivals(s, b, i + r, p, scores[part * LANES + r], found)
        at += 16
    return found


cdef size sweep(Sweep* s) noexcept nogil:
    """Refresh the bounds that fail, and return the number of rivals.

    Afterwards a row with no rivals keeps its label. For any other, the nearest centre is among its
    rivals, and its lower bounds cover every centre but those.
    """
    cdef float* home = s.scratch
    cdef Bucket b = Bucket(
        0, <int*>(home + s.pitch), home + 2 * s.pitch, home + 3 * s.pitch, home + 4 * s.pitch,
        home + 5 * s.pitch,
    )
    cdef size g, p, i, found = 0
    cdef float lower
    if s.drift != NULL:
        age_bounds(s, home)
        for i in range(s.count):
            home[i] = -1 if s.upper[i] < home[i] else s.home[i]
    for g in range(s.groups):
        fill_bucket(s, g, home, &b)
        for p in range(g * s.span, min((g + 1) * s.span, s.panels.count)):
            found = score_bucket(s, &b, p, found)
        for i in range(b.count):
            lower = b.lower[i]
            if s.home[b.rows[i]] != g:  # at home, the row's own centre may just have lost
                lower = max(lower, b.before[i])
            s.lower[g * s.pitch + b.rows[i]], s.upper[b.rows[i]] = lower, b.upper[i]
    return found

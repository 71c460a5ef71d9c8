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
    found = add_own(s, row, own, found)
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


cdef size refresh_group(
    Sweep* s, const uint64_t* fails, size g, int* rows, float* own, size found
) noexcept nogil:
    """Refresh group g's bound for the rows that have a bit in `fails`."""
    cdef size p, word, count = 0
    for word in range(ceil_div(s.rows.count, 64)):
        count += list_many(fails[word * s.groups], 64 * word, rows + count)
    memset(rows + count, 0, 16 * sizeof(int))
    for p in range(g * s.span, min((g + 1) * s.span, s.panels.count)):
        s.work += count * LANES
        for word in range(ceil_div(count, 64)):
            found = score_bucket(s, rows + 64 * word, min(count - 64 * word, 64), g, p, own, found)
    return found


cdef size sweep(Sweep* s) noexcept nogil:
    """Refresh the bounds that fail, and return the number of rivals.

    Afterwards a row with no rivals keeps its label. For any other, the nearest centre is among its
    rivals, and its lower bounds cover every centre but those.
    """
    cdef size g, half, word, count, found = 0, words = ceil_div(s.rows.count, 64)
    cdef uint64_t* all_fails = <uint64_t*>s.scratch  # per word and group, a bit a row
    cdef float* own = <float*>(all_fails + s.groups * words)
    cdef int* listed = <int*>(own + 64 * words)
    cdef uint64_t* fails
    cdef uint64_t active
    for word in range(words):
        fails = all_fails + word * s.groups
        active = age_bounds(s, 64 * word) & first_bits(s.rows.count - 64 * word)
        tighten(s, 64 * word, active, own)
        for g in range(s.groups):
            fails[g] = active and active & failing(bound_at(s, 64 * word, g), s.upper + 64 * word)
        for half in range(2 if active and not s.span else 0):
            count = list_singles(s, fails, 32 * half, listed)
            if word == 0 and count * SINGLE_COST > 32 * s.groups:
                return score_all(s)
            found = refresh_singles(s, 64 * word, listed, count, own, found)
    for g in range(s.groups if s.span else 0):
        found = refresh_group(s, all_fails + g, g, listed, own, found)
    return found

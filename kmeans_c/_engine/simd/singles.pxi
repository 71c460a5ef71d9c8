# Coded rows against one centre each, with the columns in the lanes: a row's own centre, or those
# whose bounds fail where each has its own. Scores are those of scores.pxi.

cdef struct Singles:  # up to 64 pairs of a row and a centre
    int rows[64 + 32]   # padded with valid rows, which are fetched meanwhile
    int slots[64 + 32]  # padded with valid slots
    float lowers[64]
    float uppers[64]


cdef inline void dot_singles(
    const Sweep* s, const Singles* pairs, size count, bint fine, bint own, int* out
) noexcept nogil:
    """Meanwhile fetches later rows if the centres are their `own`, and otherwise later centres."""
    cdef const int8_t* codes[4]
    cdef const int8_t* centers[4]
    cdef const int8_t* ahead[4]
    cdef vi dots[4]
    cdef vf totals[LANES]
    cdef size j, r, at = 0, length = s.panels.length, pitch = padded(length, 64)
    cdef size stride = s.rows.stride
    cdef const int8_t* first_row = s.rows.codes
    cdef const int8_t* flat = s.panels.flat
    cdef const int8_t* fetched = first_row if own else flat
    cdef const int* later = &pairs.rows[4 if pitch > 128 else 16] if own else &pairs.slots[8]
    while at < padded(count, LANES):
        for r in range(4):
            dots[r] = i_set(0)
            codes[r] = first_row + pairs.rows[at + r] * stride
            centers[r] = flat + pairs.slots[at + r] * pitch
            ahead[r] = fetched + later[at + r] * (stride if own else pitch)
        j = 0 if at < count else length
        while j < length:
            for r in range(4):
                cpu_prefetch(ahead[r] + j)
                dots[r] = dot_step(dots[r], i_load(centers[r] + j), i_load(codes[r] + j), fine)
            j += 4 * LANES
        for r in range(4):
            totals[at % LANES + r] = i_bits(dots[r])
        at += 4
        if at % LANES == 0:
            i_store(out + at - LANES, f_bits(fold_each(totals, True)))


cdef inline void gather_four(const float** places, vf* out) noexcept nogil:
    """Lane i of out[j] gets places[i][j]."""
    cdef size r
    for r in range(4):
        out[r] = f_quads(places + r, 0)
    zip_four(out)
    zip_four(out)


cdef apart score_singles(const Sweep* s, Singles* pairs, size count, bint own) noexcept nogil:
    """Fill in the pairs' lower and upper bounds."""
    cdef const float* row_notes[LANES]
    cdef const float* center_notes[LANES]
    cdef int dots[64]
    cdef vf row[4]     # step, square and error
    cdef vf center[4]  # the same, and the start of its sum
    cdef vf score
    cdef size r, at = 0
    if s.panels.fine:
        dot_singles(s, pairs, count, True, own, dots)
    else:
        dot_singles(s, pairs, count, False, own, dots)
    while at < count:
        for r in range(LANES):
            row_notes[r] = &s.rows.notes[pairs.rows[at + r]].step
            center_notes[r] = s.panels.flat_notes + 4 * pairs.slots[at + r]
        gather_four(row_notes, row)
        gather_four(center_notes, center)
        score = i_float(i_add(i_load(dots + at), f_bits(center[3])))
        score = coded_score(score, center[0], center[1], row[0], row[1])
        f_store(pairs.lowers + at, least_for(score, center[2]))
        score = f_add(f_sqrt(most_for(score, row[1])), f_fma(row[2], f_set(2), center[2]))
        f_store(pairs.uppers + at, f_where_less(score, f_set(TRUSTED), score, f_set(INFINITY)))
        at += LANES


cdef inline void tighten(Sweep* s, size at, uint64_t active, float* own) noexcept nogil:
    """Give fresh upper bounds to the active ones of 64 rows. Their lower bounds go to `own`."""
    cdef Singles pairs
    cdef size i, row, count = list_many(active, at, pairs.rows)
    for i in range(32):
        pairs.rows[count + i] = <int>min(at + 64 + i, s.rows.count - 1)
    memset(pairs.slots + count, 0, 32 * sizeof(int))
    for i in range(count):
        pairs.slots[i] = s.slot[pairs.rows[i]]
    score_singles(s, &pairs, count, True)
    for i in range(count):
        row = pairs.rows[i]
        own[row], s.upper[row] = pairs.lowers[i], min(s.upper[row], pairs.uppers[i])


cdef inline size add_own(Sweep* s, size row, float* own, size found) noexcept nogil:
    """A row's own centre joins its first rivals."""
    if own[row] == own[row]:
        s.rivals[found] = Rival(<int>row, s.slot[row], own[row])
        found, own[row] = found + 1, NAN
    return found


cdef inline size list_singles(Sweep* s, const uint64_t* fails, size first, int* out) noexcept nogil:
    """List the failed bounds of 32 rows, so few that they stay in the first-level cache."""
    cdef size p, slot, count = 0
    cdef uint64_t either
    for p in range(s.panels.count):
        either = 0
        for slot in range(p * LANES, min((p + 1) * LANES, s.groups)):
            count += list_bytes(fails[slot] >> first, 4, 64 * slot + first, out + count)
            either |= fails[slot] >> first
        s.work += list_bytes(either, 4, 0, out + count) * LANES
    s.work -= count * SINGLE_COST
    return count


cdef size refresh_singles(
    Sweep* s, size at, const int* failed, size count, float* own, size found
) noexcept nogil:
    """Refresh some bounds of the 64 rows from `at` on, given as slot * 64 + row."""
    cdef Singles pairs
    cdef size i, row, some
    cdef float* bounds = bound_at(s, at, 0)
    cdef float lower
    memset(&pairs, 0, sizeof(pairs))
    while count:
        some = min(count, <size>64)
        if found + 2 * some >= s.room:
            return s.room
        for i in range(min(count, <size>72)):
            pairs.rows[i], pairs.slots[i] = <int>at + (failed[i] & 63), failed[i] >> 6
        score_singles(s, &pairs, some, False)
        for i in range(some):
            row, lower = pairs.rows[i], pairs.lowers[i]
            if not s.upper[row] < lower:
                if pairs.slots[i] != s.slot[row]:
                    s.upper[row] = min(s.upper[row], pairs.uppers[i])
                    found = add_own(s, row, own, found) + 1
                    s.rivals[found - 1] = Rival(<int>row, pairs.slots[i], lower)
                lower = FAR
            bounds[failed[i]] = lower
        failed, count = failed + some, count - some
    return found

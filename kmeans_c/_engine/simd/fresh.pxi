# A pass that scores a block of coded rows against every centre, and so needs no earlier bounds.
# A vector of rows is judged at a time, by each one's least score in each panel.


cdef inline void set_uppers(
    Sweep* s, size at, size count, const vf* scores, vf* least
) noexcept nogil:
    """Bound up to LANES rows from their best panels. `least` gets their best in each panel."""
    cdef int firsts[LANES]
    cdef vf uppers[LANES]
    cdef vf best = f_set(INFINITY), first = f_set(0)
    cdef const Note* note
    cdef size p, r
    for p in range(s.panels.count):
        least[p] = least_of_each(scores + 16 * p)
        first = f_where_less(least[p], best, i_bits(i_set(<int>p)), first)
        best = f_min(least[p], best)
    i_store(firsts, f_bits(first))
    for r in range(LANES):
        note, p = s.rows.notes + at + min(r, count - 1), firsts[r]
        best = f_sqrt(most_for(scores[16 * p + r], f_set(note.square)))
        uppers[r] = f_add(f_add(best, f_load(s.panels.error + p * LANES)), f_set(2 * note.error))
    best = least_of_each(uppers)
    f_store(<float*>uppers, f_where_less(best, f_set(TRUSTED), best, f_set(INFINITY)))
    for r in range(count):
        s.upper[at + r] = (<float*>uppers)[r]


cdef inline vf least_for(vf score, vf error) noexcept nogil:
    """A lower bound on the distance, from a score and the centre's coding error."""
    return f_sub(f_sqrt(f_min(f_max(score, f_set(0)), f_set(FAR))), error)


cdef inline size list_rivals(
    Sweep* s, size at, size count, const vf* scores, vf* least, bint bounded, size found
) noexcept nogil:
    """First the panels that each row's bound reaches, and then the centres in those.

    If `bounded`, `least` becomes a lower bound for the rest of each panel.
    """
    cdef const Panels* panels = s.panels
    cdef vf error, reach, uppers = f_first(s.upper + at, <int>count)
    cdef size r, p, i, first = 0
    cdef uint64_t pairs, lanes
    while first < panels.count:
        pairs = 0
        for i in range(min(<size>WORD_VECTORS, panels.count - first)):
            p, error = first + i, f_set(panels.worst[first + i])
            reach = f_mul(f_add(uppers, error), f_add(uppers, error))
            pairs |= (~f_less(reach, least[p]) & first_bits(count)) << (i * LANES)
            if bounded:
                least[p] = least_for(least[p], error)
        while pairs:
            i, pairs = lowest_bit(pairs), pairs & (pairs - 1)
            p, r = first + i // LANES, i % LANES
            error, reach = f_load(panels.error + p * LANES), f_set(s.upper[at + r])
            reach = f_mul(f_add(reach, error), f_add(reach, error))
            lanes = (f_less(reach, scores[16 * p + r]) ^ ALL_LANES) & first_bits(
                panels.slots - p * LANES
            )
            while lanes and found < s.room:
                s.rivals[found] = Rival(<int>(at + r), <int>p * LANES + lowest_bit(lanes), 0)
                found, lanes = found + 1, lanes & (lanes - 1)
            if bounded:
                error = least_for(scores[16 * p + r], error)
                error = f_where_less(reach, scores[16 * p + r], error, f_set(FAR))
                (<float*>(least + p))[r] = f_least(error)
        first += WORD_VECTORS
    return found


cdef inline void set_lowers(Sweep* s, size at, const vf* least) noexcept nogil:
    cdef vf lower
    cdef size g, p
    for g in range(s.groups):
        lower = least[g * s.span]
        for p in range(g * s.span + 1, min((g + 1) * s.span, s.panels.count)):
            lower = f_min(least[p], lower)
        f_store(bound_at(s, at, g), lower)


cdef inline void set_single_lowers(Sweep* s, size at, vf* scores) noexcept nogil:
    """Bound every centre, even a row's own. The next sweep then strikes that one out."""
    cdef size i, p
    for p in range(s.panels.count):
        transpose(scores + 16 * p)
        for i in range(p * LANES, min((p + 1) * LANES, s.groups)):
            f_store(
                bound_at(s, at, i), least_for(scores[16 * p + i % LANES], f_set(s.panels.error[i]))
            )


cdef size score_all(Sweep* s) noexcept nogil:
    """Score every centre. Set each row's bounds afresh, list its rivals, and count those."""
    cdef vf* scores = <vf*>s.scratch
    cdef vf* least = scores + 16 * s.panels.count
    cdef size count, found = 0, at = 0
    while at < s.rows.count:
        if at % 16 == 0:
            score_run(&s.rows, at, s.panels, 0, s.panels.count, scores)
        count = min(<size>LANES, s.rows.count - at)
        set_uppers(s, at, count, scores + at % 16, least)
        if s.lower == NULL or s.span == 0:
            found = list_rivals(s, at, count, scores + at % 16, least, False, found)
            if s.lower != NULL:
                set_single_lowers(s, at, scores + at % 16)
        else:
            found = list_rivals(s, at, count, scores + at % 16, least, True, found)
            set_lowers(s, at, least)
        at += LANES
    return found

# A leaf's gap to a centre: at most the least, over its rows, of the distance to that centre less
# the distance to the nearest. A centre that owns a row has no gap.


cdef size close_gaps(float* gaps, const float* drift, size count, int* ids) noexcept nogil:
    """Take off what the centres' moves may have closed, and list the centres with no gap left.

    `ids` has MOST_LANES places to spare.
    """
    cdef vf zero = f_set(0), owners = zero, gap
    cdef size v, k = 0, found = 0, vectors = ceil_div(count, LANES)
    cdef uint64_t clear
    for v in range(vectors):
        gap = f_where_less(zero, f_load(gaps + v * LANES), zero, f_load(drift + v * LANES))
        owners = f_max(owners, gap)
    owners = f_set(greatest(owners))
    while k < count:
        clear = 0
        for v in range(min(<size>WORD_VECTORS, vectors - k // LANES)):
            gap = f_sub(f_load(gaps + k + v * LANES), f_add(f_load(drift + k + v * LANES), owners))
            gap = f_max(f_mul(gap, f_set(1 - 4 * ROUNDING)), zero)
            f_store(gaps + k + v * LANES, gap)
            clear |= <uint64_t>f_less(zero, gap) << (v * LANES)
        found += list_many(~clear & first_bits(count - k), k, ids + found)
        k += 64
    return found


cdef void measure_gaps(const Ranking* ranking, size d, float* gaps) noexcept nogil:
    """Set the gaps of the centres just ranked, from their scores.

    A row's limit L covers the absolute errors of both scores, so a centre with score s loses it by
    at least sqrt(s') - sqrt(L), where s' is s less its relative error. That is no less than
    sqrt(M + s' - L) - sqrt(M), for the leaf's greatest limit M, which leaves one root a centre.
    """
    cdef vf shrink = f_set(1 - 2 * quick_error(d)), zero = f_set(0), most = zero, lead
    cdef vf less_limit[4]
    cdef vf leads[LANES]
    cdef float lanes[LANES]
    cdef const float* scores
    cdef size v, i, at = 0
    for v in range(4):
        less_limit[v] = f_sub(zero, f_load(ranking.limits + v * LANES))
        most = f_max(most, f_load(ranking.limits + v * LANES))
    most = f_set(greatest(most))
    while at < ranking.count:
        for i in range(LANES):
            scores, leads[i] = ranking.scores + (at + i) * TILE, f_set(FAR)
            for v in range(4):
                leads[i] = f_min(f_fma(f_load(scores + v * LANES), shrink, less_limit[v]), leads[i])
        lead = f_max(least_of_each(leads), zero)
        lead = f_div(lead, f_add(f_sqrt(f_add(most, lead)), f_sqrt(most)))
        f_store(lanes, f_mul(lead, f_set(1 - 8 * ROUNDING)))
        for i in range(min(<size>LANES, ranking.count - at)):
            gaps[ranking.ids[at + i]] = lanes[i]
        at += LANES

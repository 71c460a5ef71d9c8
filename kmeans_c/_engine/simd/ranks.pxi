# Each row's nearest centre by the scores of its tile, and whether that is proven.
#
# An index rides in the low bits of a score, and scores are compared as integers. That misorders
# negative scores among themselves, but two of those are a close call anyway.

cdef enum:
    FOLDED = 2 + 2 * (LANES / 16)  # centres at a time in `rank_all`, as registers allow

cdef struct Leaders:  # each row's best two
    vi keep  # the bits above the index
    vi best[4]
    vi second[4]


cdef inline void clear_leaders(Leaders* leaders, int tags) noexcept nogil:
    cdef size v
    leaders.keep = i_set(~tags)
    for v in range(4):
        leaders.best[v] = leaders.second[v] = i_and(f_bits(f_set(FAR)), leaders.keep)


cdef inline void enter_tagged(Leaders* leaders, size v, vi tagged) noexcept nogil:
    leaders.second[v] = i_min(leaders.second[v], i_max(leaders.best[v], tagged))
    leaders.best[v] = i_min(leaders.best[v], tagged)


cdef inline void enter(Leaders* leaders, size v, vf score, int index) noexcept nogil:
    enter_tagged(leaders, v, i_tag(f_bits(score), leaders.keep, i_set(index)))


cdef inline void square_lengths(const float* tile, size d, vf* out) noexcept nogil:
    cdef size v
    for v in range(4):
        out[v] = f_mul(f_load(tile + d * TILE + v * LANES), f_load(tile + d * TILE + v * LANES))


cdef inline uint64_t declare(
    const float* tile, const TileCenters* centers, const Leaders* leaders, int tags, bint sharp,
    Ranking* ranking, int* found,
) noexcept nogil:
    cdef uint64_t doubts = 0
    cdef vf limit, length
    cdef size v
    for v in range(4):
        length = f_load(tile + centers.d * TILE + v * LANES)
        limit = score_limit(i_bits(leaders.best[v]), length, centers, sharp, 2 * tags * ROUNDING)
        f_store(ranking.limits + v * LANES, limit)
        i_store(ranking.seconds + v * LANES, leaders.second[v])
        i_store(found + v * LANES, i_and(leaders.best[v], i_set(tags)))
        doubts |= <uint64_t>(f_less(limit, i_bits(leaders.second[v])) ^ ALL_LANES) << (v * LANES)
    return doubts


cdef inline void rank_some(
    const float* tile, const TileCenters* centers, const int* ids, size k, size width, bint sharp,
    const vf* squares, Leaders* leaders, float* out,
) noexcept nogil:
    cdef vf scores[8]
    cdef size c, v
    score_tile(tile, centers, ids + k, width, sharp, squares, scores)
    for c in range(width):
        for v in range(4):
            if out != NULL:
                f_store(out + (k + c) * TILE + v * LANES, scores[4 * c + v])
            enter(leaders, v, scores[4 * c + v], ids[k + c])


cdef inline uint64_t rank_as(
    const float* tile, const TileCenters* shared, Ranking* ranking, bint sharp, float* out,
    int* found,
) noexcept nogil:
    cdef TileCenters centers = shared[0]  # a copy, which the stores below cannot alias
    cdef const int* ids = ranking.ids
    cdef int tags = (1 << centers.tag_bits) - 1
    cdef Leaders leaders
    cdef vf squares[4]
    cdef size k = 0, count = ranking.count, step = ranking.step
    cdef const char* ahead = ranking.ahead
    clear_leaders(&leaders, tags)
    square_lengths(tile, centers.d, squares)
    while k + 2 <= count:
        prefetch(ahead + k // 2 * step, step)
        rank_some(tile, &centers, ids, k, 2, sharp, squares, &leaders, out)
        k += 2
    if k < count:
        rank_some(tile, &centers, ids, k, 1, sharp, squares, &leaders, out)
    return declare(tile, &centers, &leaders, tags, sharp, ranking, found)


cdef uint64_t rank(
    const float* tile, const TileCenters* centers, Ranking* ranking, int* found
) noexcept nogil:
    """Find each row's likely nearest centre. Return a bit for each row that is not proven."""
    if ranking.sharp:
        return rank_as(tile, centers, ranking, True, ranking.scores, found)
    if ranking.scores == NULL:
        return rank_as(tile, centers, ranking, False, NULL, found)
    return rank_as(tile, centers, ranking, False, ranking.scores, found)


cdef inline void fold_some(
    const float* tile, const TileCenters* centers, int k, size width, vf* line, vf* files
) noexcept nogil:
    cdef vf scores[16]
    cdef int ids[4]
    cdef size c, v
    for c in range(width):
        ids[c] = k + <int>c
    score_tile(tile, centers, ids, width, False, NULL, scores)
    for c in range(width):
        for v in range(4):
            files[4 * c + v] = f_min(scores[4 * c + v], files[4 * c + v])
            line[v] = f_min(scores[4 * c + v], line[v])


cdef uint64_t rank_all(
    const float* tile, const TileCenters* shared, Ranking* ranking, int* found
) noexcept nogil:
    """A quick `rank` of the first `count` centres, with fewer steps for each when there are many.

    They stand in a grid, and only the least score of each line and of each file is entered. The
    best line and the best file meet at the winner, and any other centre lies in another of either.
    """
    cdef TileCenters centers = shared[0]
    cdef int k, first = 0, count = <int>ranking.count, width = 8 if count < 200 else 16
    cdef int tags = (1 << centers.tag_bits) - 1
    cdef Leaders by_line, by_file
    cdef vf files[4 * 16]
    cdef vf line[4]
    cdef vf squares[4]
    cdef const char* ahead = ranking.ahead
    cdef size v, step = ranking.step * FOLDED // 2
    clear_leaders(&by_line, tags)
    clear_leaders(&by_file, tags)
    square_lengths(tile, centers.d, squares)
    for v in range(4 * width):
        files[v] = f_set(FAR)
    while first < count:
        for v in range(4):
            line[v] = f_set(FAR)
        k = 0
        while k + FOLDED <= min(width, count - first):
            prefetch(ahead, step)
            ahead += step
            fold_some(tile, &centers, first + k, FOLDED, line, files + 4 * k)
            k += FOLDED
        while k < min(width, count - first):
            fold_some(tile, &centers, first + k, 1, line, files + 4 * k)
            k += 1
        for v in range(4):
            enter(&by_line, v, f_add(line[v], squares[v]), first)
        first += width
    for k in range(width):
        for v in range(4):
            enter(&by_file, v, f_add(files[4 * k + v], squares[v]), k)
    for v in range(4):
        by_line.best[v] = i_add(by_line.best[v], i_and(by_file.best[v], i_set(tags)))
        by_line.second[v] = i_min(by_line.second[v], by_file.second[v])
    return declare(tile, &centers, &by_line, tags, False, ranking, found)


cdef void shortlist(
    const float* tile, const TileCenters* centers, size count, const float* limits, uint64_t* out
) noexcept nogil:
    """For each centre, a bit for each row whose limit, from a sharp `rank`, admits it."""
    cdef vf scores[4]
    cdef size v
    cdef int k, center
    for k in range(count):
        center = k
        score_tile(tile, centers, &center, 1, True, NULL, scores)
        out[k] = 0
        for v in range(4):
            out[k] |= (
                <uint64_t>(f_less(f_load(limits + v * LANES), scores[v]) ^ ALL_LANES) << (v * LANES)
            )

# The float32 screen, with rows in the lanes. A tile holds TILE rows column by column, then their
# lengths. A score estimates a squared distance, in one of two forms:
#
# quick: |x|^2 + |c|^2 - 2 x.c, one multiply-add a column. Its d + 1 partial sums, its inputs and
#   |c|^2 err by (d + 5) u (|x| + |c|)^2, and |x|^2 by (d + 3) u |x|^2. As |c| <= |x| + D,
#   (|x| + |c|)^2 <= 5 (|x|^2 + D^2), so |score - D^2| <= (6d + 32) u (|x|^2 + D^2).
# sharp: the sum of squared differences, which does not suffer far from the origin. The inputs move
#   D by u (|x| + |c|) <= u (2|x| + D), and the sum errs by a relative (d + 2) u, so
#   |sqrt(score) - D| <= (d/2 + 8) u D + 2.1 u |x|.


cdef inline void pack_lanes_as(
    const Row* rows, bint single, const Frame* shared, float* tile
) noexcept nogil:
    cdef Frame frame = shared[0]
    cdef vf v[LANES]
    cdef vf square = f_set(0)
    cdef size i, j = 0
    while j < frame.d:
        for i in range(LANES):
            v[i] = framed(rows[i], j, single, &frame)
        transpose(v)
        for i in range(LANES):
            if j + i < frame.d:
                f_store(tile + (j + i) * TILE, v[i])
                square = f_fma(v[i], v[i], square)
        j += LANES
    f_store(tile + frame.d * TILE, f_sqrt(square))


cdef void pack_lanes(const Row* rows, bint single, const Frame* frame, float* tile) noexcept nogil:
    """Fill the LANES places of a tile that start at `tile`."""
    if single:
        pack_lanes_as(rows, True, frame, tile)
    else:
        pack_lanes_as(rows, False, frame, tile)


cdef void pack_center(
    Row row, bint single, const Frame* frame, TileCenters* centers, size k
) noexcept nogil:
    cdef size i, j = 0, d = frame.d
    cdef float lanes[LANES]
    cdef double square = 0
    while j < d:
        f_store(lanes, framed_center(row, j, single, frame))
        for i in range(min(<size>LANES, d - j)):
            centers.plain[k * d + j + i] = lanes[i]
            centers.doubled[k * (d + 1) + j + i] = -2 * lanes[i]
            square += <double>lanes[i] * lanes[i]
        j += LANES
    centers.doubled[k * (d + 1) + d] = <float>square


cdef inline void score_tile(
    const float* tile, const TileCenters* centers, const int* ids, size width, bint sharp,
    const vf* squares, vf* out,
) noexcept nogil:
    """Four vectors of scores for each of `width` centres, one or two. The quick form lacks |x|^2
    unless the rows' `squares` are given."""
    cdef size v, c, j, d = centers.d
    cdef const float* center[2]
    cdef vf x, gap
    for c in range(width):
        center[c] = centers.plain + ids[c] * d if sharp else centers.doubled + ids[c] * (d + 1)
        for v in range(4):
            out[4 * c + v] = f_set(0) if sharp else f_set(center[c][d])
            if squares != NULL and not sharp:
                out[4 * c + v] = f_add(out[4 * c + v], squares[v])
    for j in range(d):
        for v in range(4):
            x = f_load_once(tile + j * TILE + v * LANES)
            for c in range(width):
                if sharp:
                    gap = f_sub(x, f_set(center[c][j]))
                    out[4 * c + v] = f_fma(gap, gap, out[4 * c + v])
                else:
                    out[4 * c + v] = f_fma(x, f_set(center[c][j]), out[4 * c + v])


cdef inline float quick_error(size d) noexcept nogil:
    return (6 * d + 32) * ROUNDING


cdef inline vf score_limit(
    vf score, vf length, const TileCenters* centers, bint sharp, float tag_error
) noexcept nogil:
    """The highest score of a centre that is truly no farther than the one with this score.

    From |estimate - truth| <= a truth + b, applied up and then down, that is r (estimate + b) + b
    with r = (1 + a) / (1 - a), which is at most 1 + 2a + 3a^2 for a up to a third. Tags change a
    score by a relative `tag_error`.
    """
    cdef float a, quick = quick_error(centers.d)
    cdef vf b, limit
    score = f_max(f_set(0), score)
    if sharp:
        a = (<float>0.5 * centers.d + 8) * ROUNDING + <float>0.6 * tag_error
        b = f_fma(length, f_set(<float>2.1 * ROUNDING), f_set(centers.floor))
        limit = f_fma(f_set(1 + a * (2 + 3 * a)), f_add(f_sqrt(score), b), b)
        limit = f_mul(limit, limit)
    else:
        a = quick + <float>1.2 * tag_error
        b = f_mul(f_mul(length, length), f_set(quick * (1 + tag_error)))
        b = f_add(b, f_set(centers.floor * centers.floor))
        limit = f_fma(f_set(1 + a * (2 + 3 * a)), f_add(score, b), b)
    return f_where_less(
        f_fma(length, length, limit), f_set(TRUSTED * TRUSTED), limit, f_set(INFINITY)
    )


# The best two scores of each row. An index rides in the low bits of each, and they are compared as
# integers. That misorders negative scores among themselves, but two of those are a close call anyway.
cdef struct Leaders:
    vi keep  # the bits above the index
    vi best[4]
    vi second[4]


cdef inline void clear_leaders(Leaders* leaders, int tags) noexcept nogil:
    cdef size v
    leaders.keep = i_set(~tags)
    for v in range(4):
        leaders.best[v] = leaders.second[v] = i_and(f_bits(f_set(FAR)), leaders.keep)


cdef inline void enter(Leaders* leaders, size v, vf score, int index) noexcept nogil:
    cdef vi tagged = i_tag(f_bits(score), leaders.keep, i_set(index))
    leaders.second[v] = i_min(leaders.second[v], i_max(leaders.best[v], tagged))
    leaders.best[v] = i_min(leaders.best[v], tagged)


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
    cdef size k = 0, count = ranking.count
    clear_leaders(&leaders, tags)
    square_lengths(tile, centers.d, squares)
    while k + 2 <= count:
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
    cdef vf scores[8]
    cdef int pair[2]
    cdef size c, v
    pair[0], pair[1] = k, k + 1
    score_tile(tile, centers, pair, width, False, NULL, scores)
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
    cdef size v
    clear_leaders(&by_line, tags)
    clear_leaders(&by_file, tags)
    square_lengths(tile, centers.d, squares)
    for v in range(4 * width):
        files[v] = f_set(FAR)
    while first < count:
        for v in range(4):
            line[v] = f_set(FAR)
        k = 0
        while k + 2 <= min(width, count - first):
            fold_some(tile, &centers, first + k, 2, line, files + 4 * k)
            k += 2
        if k < min(width, count - first):
            fold_some(tile, &centers, first + k, 1, line, files + 4 * k)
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


cdef void try_tile(
    const float* tile, const TileCenters* centers, Trials* trials, size at
) noexcept nogil:
    """Fill in the scores and slack of a tile's rows, which start at row `at` of the block."""
    cdef vf scores[8]
    cdef vf closest, length
    cdef int pair[2]
    cdef size v, c, t = 0
    while t < trials.count:
        pair[0], pair[1] = <int>t, <int>min(t + 1, trials.count - 1)
        score_tile(tile, centers, pair, 2, True, NULL, scores)
        for c in range(2):
            for v in range(4):
                f_store(trials.scores + pair[c] * trials.pitch + at + v * LANES, scores[4 * c + v])
        t += 2
    for v in range(4):
        closest = f_load(trials.closest + at + v * LANES)
        length = f_load(tile + centers.d * TILE + v * LANES)
        f_store(
            trials.slack + at + v * LANES,
            f_sub(score_limit(closest, length, centers, True, 0), closest),
        )

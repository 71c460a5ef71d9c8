# The float32 screen, with rows in the lanes. A tile holds TILE rows column by column, then their
# lengths. A score estimates a squared distance, in one of two forms:
#
# quick: |x|^2 + |c|^2 - 2 x.c, one multiply-add a column. Its d + 1 partial sums, its inputs and
#   |c|^2 err by (d + 5) u (|x| + |c|)^2, and |x|^2 by (d + 3) u |x|^2. As |c| <= |x| + D,
#   (|x| + |c|)^2 <= 5 (|x|^2 + D^2), so |score - D^2| <= (6d + 32) u (|x|^2 + D^2).
# sharp: the sum of squared differences, which does not suffer far from the origin. The inputs move
#   D by u (|x| + |c|) <= u (2|x| + D), and the sum errs by a relative (d + 2) u, so
#   |sqrt(score) - D| <= (d/2 + 8) u D + 2.1 u |x|.

cdef enum:
    RUN_COLUMNS = 4  # the most in `deal_run`


cdef inline void pack_lanes_as(
    const Row* rows, bint single, const Frame* shared, size ahead, float* tile
) noexcept nogil:
    cdef Frame frame = shared[0]
    cdef vf v[LANES]
    cdef vf square = f_set(0)
    cdef size i, j = 0
    while j < frame.d:
        for i in range(LANES):
            v[i] = framed(rows[i], j, single, &frame)
            cpu_prefetch(<const char*>rows[i] + ahead + j * item_bytes(single))
        transpose(v)
        for i in range(LANES):
            if j + i < frame.d:
                f_store(tile + (j + i) * TILE, v[i])
                square = f_fma(v[i], v[i], square)
        j += LANES
    f_store(tile + frame.d * TILE, f_sqrt(square))


cdef void pack_lanes(
    const Row* rows, bint single, const Frame* frame, size ahead, float* tile
) noexcept nogil:
    """Fill the LANES places of a tile that start at `tile`. Meanwhile fetches what lies `ahead`
    bytes past each row."""
    if single:
        pack_lanes_as(rows, True, frame, ahead, tile)
    else:
        pack_lanes_as(rows, False, frame, ahead, tile)


cdef inline void deal_run(
    const real* rows, size d, const real* origin, real scale, float* tile
) noexcept nogil:
    cdef real middle[RUN_COLUMNS]
    cdef size i, j
    for j in range(d):
        middle[j] = origin[j]
    for i in range(TILE):
        for j in range(d):
            tile[j * TILE + i] = <float>((rows[i * d + j] - middle[j]) * scale)


cdef inline void deal_any_run(
    const real* rows, size d, const real* origin, real scale, float* tile
) noexcept nogil:
    if d == 1:  # with these widths known, the compiler puts rows in the lanes
        deal_run(rows, 1, origin, scale, tile)
    elif d == 2:
        deal_run(rows, 2, origin, scale, tile)
    elif d == 3:
        deal_run(rows, 3, origin, scale, tile)
    else:
        deal_run(rows, 4, origin, scale, tile)


cdef void pack_run(Row first, bint single, const Frame* frame, float* tile) noexcept nogil:
    """Fill a whole tile from rows that lie end to end."""
    cdef Row rows[LANES]
    cdef vf x, square
    cdef size v, j, d = frame.d
    if d > RUN_COLUMNS:
        for v in range(4):
            for j in range(LANES):
                rows[j] = <const char*>first + (v * LANES + j) * d * item_bytes(single)
            pack_lanes(rows, single, frame, 2 * TILE * d * item_bytes(single), tile + v * LANES)
        return
    if single:
        deal_any_run(<const float*>first, d, frame.origin32, frame.scale32, tile)
    else:
        deal_any_run(<const double*>first, d, frame.origin, frame.scale, tile)
    for v in range(4):
        square = f_set(0)
        for j in range(d):
            x = f_load(tile + j * TILE + v * LANES)
            square = f_fma(x, x, square)
        f_store(tile + d * TILE + v * LANES, f_sqrt(square))


cdef void pack_center(
    Row row, bint single, const Frame* frame, TileCenters* centers, size k
) noexcept nogil:
    cdef size i, j = 0, d = frame.d
    cdef float* plain = centers.plain + k * d
    cdef float* doubled = centers.doubled + k * (d + 1)
    cdef float lanes[LANES]
    cdef vd x, squares = d_set(0)
    cdef double rest = 0
    while j + LANES <= d:
        f_store(plain + j, framed_center(row, j, single, frame))
        f_store(doubled + j, f_mul(f_load(plain + j), f_set(-2)))
        for i in range(2):
            x, j = d_widen(plain + j), j + DLANES
            squares = d_add(squares, d_mul(x, x))
    if j < d:
        f_store(lanes, framed_center(row, j, single, frame))
    for i in range(d - j):
        plain[j + i], doubled[j + i] = lanes[i], -2 * lanes[i]
        rest += <double>lanes[i] * lanes[i]
    doubled[d] = <float>(d_total(squares) + rest)


cdef inline void score_tile(
    const float* tile, const TileCenters* centers, const int* ids, size width, bint sharp,
    const vf* squares, vf* out,
) noexcept nogil:
    """Four vectors of scores for each of `width` centres, up to four. The quick form lacks |x|^2
    unless the rows' `squares` are given."""
    cdef size v, c, j, d = centers.d
    cdef const float* center[4]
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


cdef void try_tile(
    const float* tile, const TileCenters* shared, Trials* out, size at
) noexcept nogil:
    """Fill in the scores and slack of a tile's rows, which start at row `at` of the block."""
    cdef TileCenters centers = shared[0]  # copies, which the stores below cannot alias
    cdef Trials trials = out[0]
    cdef vf scores[8]
    cdef vf closest, length
    cdef int pair[2]
    cdef size v, c, t = 0
    cdef size step = 8 * TILE * (centers.d + 1) // padded(trials.count, 2)
    while t < trials.count:
        prefetch(<const char*>(tile + 2 * TILE * (centers.d + 1)) + t // 2 * step, step)
        pair[0], pair[1] = <int>t, <int>min(t + 1, trials.count - 1)
        score_tile(tile, &centers, pair, 2, True, NULL, scores)
        for c in range(2):
            for v in range(4):
                f_store(trials.scores + pair[c] * trials.pitch + at + v * LANES, scores[4 * c + v])
        t += 2
    for v in range(4):
        closest = f_load(trials.closest + at + v * LANES)
        length = f_load(tile + centers.d * TILE + v * LANES)
        f_store(
            trials.slack + at + v * LANES,
            f_sub(score_limit(closest, length, &centers, True, 0), closest),
        )

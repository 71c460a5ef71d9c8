# k-means++ on tiles of neighbours: a trial is scored only against the tiles whose box it reaches.
#
# A box's score is computed as a row's sharp score is, from gaps that are no wider. Rounding is
# monotonic, so it never exceeds the score of a row inside, and needs no margin of its own.
# The trials lie in the lanes here: `across` has d vectors for each LANES of them.


cdef inline float* box_of(const Boxed* block, size tile, size d) noexcept nogil:
    return block.boxes + (tile + 1) * (2 * d + 1)


cdef void box_tiles(const Boxed* block, size d) noexcept nogil:
    """Fit the boxes around a block's rows."""
    cdef const float* column
    cdef vf low, high, lowest, highest
    cdef size tile, j, v
    for j in range(d):
        lowest, highest = f_set(INFINITY), f_set(-INFINITY)
        for tile in range(ceil_div(block.count, TILE)):
            column = block.tiles + (tile * (d + 1) + j) * TILE
            low = high = f_load(column)
            for v in range(1, 4):
                low = f_min(low, f_load(column + v * LANES))
                high = f_max(high, f_load(column + v * LANES))
            box_of(block, tile, d)[j], box_of(block, tile, d)[d + j] = f_least(low), greatest(high)
            lowest, highest = f_min(low, lowest), f_max(high, highest)
        block.boxes[j], block.boxes[d + j] = f_least(lowest), greatest(highest)


cdef void set_reach(const Boxed* block, const TileCenters* centers, unsigned words) noexcept nogil:
    """Renew slack and reach where `closest` has changed; `words` has a bit for each 64 rows."""
    cdef size tile, v, i, d = centers.d
    cdef vf closest, limit, most
    cdef float reach = 0
    for tile in range(ceil_div(block.count, TILE)):
        if words >> (tile * TILE // 64) & 1:
            most = f_set(0)
            for v in range(4):
                i = tile * TILE + v * LANES
                closest = f_load(block.closest + i)
                limit = f_load(block.tiles + (tile * (d + 1) + d) * TILE + v * LANES)
                limit = score_limit(closest, limit, centers, True, 0)
                f_store(block.slack + i, f_sub(limit, closest))
                most = f_max(most, limit)
            box_of(block, tile, d)[2 * d] = greatest(most)
        reach = max(reach, box_of(block, tile, d)[2 * d])
    block.boxes[2 * d] = reach


cdef inline uint64_t reaching(
    const float* box, const float* across, size d, size count
) noexcept nogil:
    """A bit for each of the first `count` trials, up to a vector of them, that reach the box."""
    cdef vf gap, trial, score = f_set(0)
    cdef size j
    for j in range(d):
        trial = f_load(across + j * LANES)
        gap = f_sub(f_max(f_min(trial, f_set(box[d + j])), f_set(box[j])), trial)
        score = f_fma(gap, gap, score)
    return (f_less(f_set(box[2 * d]), score) ^ ALL_LANES) & first_bits(count)


cdef bint reach_box(const float* box, const float* across, size d, size count) noexcept nogil:
    """Whether any of the trials does."""
    cdef size first = 0
    while first < count:
        if reaching(box, across + first * d, d, count - first):
            return True
        first += LANES
    return False


cdef inline void weigh_tile(
    const Boxed* block, const TileCenters* centers, Trials* trials, size tile, int t
) noexcept nogil:
    cdef vf scores[4]
    cdef vf least = f_set(0), most = f_set(0)
    cdef uint64_t bits = 0
    cdef size v, at = tile * TILE
    score_tile(block.tiles + at * (centers.d + 1), centers, &t, 1, True, NULL, scores)
    for v in range(4):
        bits |= may_gain(scores[v], trials, at + v * LANES) << (v * LANES)
    if bits:
        for v in range(4):
            add_gains(scores[v], trials, at + v * LANES, &least, &most)
        trials.flags[t * TRIAL_WORDS + at // 64] |= (bits & first_bits(block.count - at)) << at % 64
        trials.gains[2 * t] += f_total(least)
        trials.gains[2 * t + 1] += f_total(most)


cdef void weigh_boxed(
    const Boxed* block, const TileCenters* centers, const float* across, Trials* shared
) noexcept nogil:
    """As `weigh`, with the scoring."""
    cdef Trials trials = shared[0]
    cdef uint64_t reached[16]  # the most tiles in a block
    cdef uint64_t bits
    cdef size tile, first = 0, d = centers.d, tiles = ceil_div(block.count, TILE)
    trials.closest, trials.slack = block.closest, block.slack
    memset(trials.flags, 0, trials.count * TRIAL_WORDS * sizeof(uint64_t))
    while first < trials.count:
        for tile in range(tiles):
            reached[tile] = reaching(
                box_of(block, tile, d), across + first * d, d, trials.count - first
            )
        for tile in range(tiles):
            bits = reached[tile]
            while bits:
                weigh_tile(block, centers, &trials, tile, <int>first + lowest_bit(bits))
                bits &= bits - 1
        first += LANES

# Narrow rows against the few centres that can own their cell, which lie in the lanes.


cdef inline void find_cells(
    const float* tile, const CellMap* cells, size d, int* out
) noexcept nogil:
    """Each row's cell. A value x lies in the bin of x / (1 + |x|), give or take 6u."""
    cdef vf numbers[4]
    cdef vf x, bins, half
    cdef size v, j
    for v in range(4):
        numbers[v] = f_set(0)
    for j in range(d):
        bins = f_set(cells.bins[j])
        half = f_mul(bins, f_set(0.5))
        for v in range(4):
            x = f_load(tile + j * TILE + v * LANES)
            x = f_fma(f_div(x, f_add(f_abs(x), f_set(1))), half, f_sub(half, f_set(0.5)))
            x = i_float(f_round(f_min(f_max(x, f_set(0)), f_sub(bins, f_set(1)))))
            numbers[v] = f_fma(numbers[v], bins, x)
    for v in range(4):
        i_store(out + v * LANES, f_round(numbers[v]))


cdef inline void enter_panels(
    const float* rows, const float* panels, const int* which, size d, Leaders* leaders, size v
) noexcept nogil:
    """Enter the sharp scores of LANES rows, each against a panel of its own."""
    cdef vf scores[LANES]
    cdef vf gap, score
    cdef const float* panel
    cdef size r, j
    for r in range(LANES):
        panel, score = panels + which[r] * (d + 1) * LANES, f_set(0)
        for j in range(d):
            gap = f_sub(f_set(rows[j * TILE + r]), f_load(panel + j * LANES))
            score = f_fma(gap, gap, score)
        scores[r] = i_bits(i_tag(f_bits(score), leaders.keep, i_load(panel + d * LANES)))
    transpose(scores)
    for r in range(LANES):
        enter_tagged(leaders, v, f_bits(scores[r]))


cdef inline bint any_more(const CellMap* cells, const int* panels) noexcept nogil:
    cdef uint8_t more = 0
    cdef size i
    for i in range(LANES):
        more |= cells.more[panels[i]]
    return more


cdef inline uint64_t rank_cells_as(
    const float* tile, const TileCenters* shared, const CellMap* cells, size d, int* homes,
    int* found,
) noexcept nogil:
    cdef TileCenters centers = shared[0]  # a copy, which the stores below cannot alias
    cdef int which[LANES]
    cdef int tags = (1 << centers.tag_bits) - 1
    cdef const int* panels
    cdef Leaders leaders
    cdef Ranking ranking
    cdef uint64_t outside = 0
    cdef size i, v
    centers.d = d
    find_cells(tile, cells, d, homes)
    for i in range(TILE):
        homes[i] = cells.homes[homes[i]]
    clear_leaders(&leaders, tags)
    for v in range(4):
        enter_panels(tile + v * LANES, cells.panels, homes + v * LANES, d, &leaders, v)
    for v in range(4):
        panels = homes + v * LANES
        while any_more(cells, panels):
            for i in range(LANES):
                which[i] = (panels[i] + 1) * cells.more[panels[i]]
            panels = which
            enter_panels(tile + v * LANES, cells.panels, panels, d, &leaders, v)
        i = f_less(f_load(tile + d * TILE + v * LANES), f_set(CELL_REACH)) ^ ALL_LANES
        outside |= <uint64_t>i << (v * LANES)
    for i in range(TILE if outside else 0):
        homes[i] *= not outside >> i & 1
    return outside | declare(tile, &centers, &leaders, tags, True, &ranking, found)


cdef uint64_t rank_cells(
    const float* tile, const TileCenters* centers, const CellMap* cells, int* homes, int* found
) noexcept nogil:
    """As `rank`. `homes` gets each row's first panel, or 0 if its candidates are not listed."""
    if centers.d == 2:
        return rank_cells_as(tile, centers, cells, 2, homes, found)
    if centers.d == 3:
        return rank_cells_as(tile, centers, cells, 3, homes, found)
    return rank_cells_as(tile, centers, cells, centers.d, homes, found)

# The float32 screen for sparse rows, with centres in the lanes. It is the quick form of tiles.pxi,
# and has that bound, with the row's non-zeros in place of d.


cdef inline float score_sparse(
    const SparseRow* row, const SparseCenters* centers, float* scores
) noexcept nogil:
    """Score every centre, and return the row's length."""
    cdef double square = 0
    cdef const float* column
    cdef vf total[4]
    cdef vf value
    cdef size i, v, k = 0
    for i in range(row.count):
        square += (row.values[i] * centers.scale) * (row.values[i] * centers.scale)
    while k < centers.pitch:
        for v in range(4):
            if k + v * LANES < centers.pitch:
                total[v] = f_add(f_load(centers.square + k + v * LANES), f_set(<float>square))
            else:
                total[v] = f_set(0)
        for i in range(row.count):
            value = f_set(<float>(row.values[i] * centers.scale))
            column = centers.columns + row.columns[i] * centers.pitch + k
            for v in range(4):
                if k + v * LANES < centers.pitch:
                    total[v] = f_fma(value, f_load(column + v * LANES), total[v])
        for v in range(4):
            if k + v * LANES < centers.pitch:
                f_store(scores + k + v * LANES, total[v])
        k += 4 * LANES
    return <float>sqrt(square)


cdef inline vf sparse_limit(
    float score, float length, const SparseRow* row, const SparseCenters* centers
) noexcept nogil:
    cdef TileCenters form = TileCenters(row.count, NULL, NULL, 0, centers.floor)
    if row.count > 1 << 20:  # the bound would exceed the score itself
        return f_set(INFINITY)
    return score_limit(f_set(score), f_set(length), &form, False, 0)


cdef size screen_sparse(
    const SparseRow* row, const SparseCenters* centers, float* scores, int* ids
) noexcept nogil:
    """List the centres that may be nearest, in order, and return how many there are."""
    cdef float length = score_sparse(row, centers, scores)
    cdef vf limit, least = f_set(INFINITY)
    cdef size v, found = 0
    cdef unsigned bits
    for v in range(centers.pitch // LANES):
        least = f_min(f_load(scores + v * LANES), least)
    limit = sparse_limit(f_least(least), length, row, centers)
    for v in range(centers.pitch // LANES):
        bits = f_less(limit, f_load(scores + v * LANES)) ^ ALL_LANES
        while bits:
            ids[found] = <int>v * LANES + lowest_bit(bits)
            found += ids[found] < centers.count
            bits &= bits - 1
    return found


cdef void try_sparse(
    const SparseRow* row, const SparseCenters* centers, float* scores, Trials* trials, size at
) noexcept nogil:
    """Fill in the scores and slack of row `at` of the block."""
    cdef float length = score_sparse(row, centers, scores)
    cdef float limit[LANES]
    cdef size t
    for t in range(trials.count):
        trials.scores[t * trials.pitch + at] = scores[t]
    f_store(limit, sparse_limit(trials.closest[at], length, row, centers))
    trials.slack[at] = limit[0] - trials.closest[at]

# The float32 screen for sparse rows, with centres in the lanes. It is the quick form of tiles.pxi,
# and has that bound, with the row's non-zeros in place of d.


cdef void pack_columns(
    const Row* rows, bint single, const Frame* frame, size start, size stop, float* out, size pitch
) noexcept nogil:
    """Write -2c for LANES centres, from a column that is a multiple of LANES up to `stop`."""
    cdef vf v[LANES]
    cdef size i
    while start < stop:
        for i in range(LANES):
            v[i] = f_mul(framed_center(rows[i], start, single, frame), f_set(-2))
        transpose(v)
        for i in range(min(<size>LANES, stop - start)):
            f_store(out + (start + i) * pitch, v[i])
        start += LANES


cdef inline float score_sparse(
    const SparseRow* row, const SparseCenters* centers, size k, size width, float* scores
) noexcept nogil:
    """Score `width` vectors of centres from k on, and return the row's squared length."""
    cdef const float* columns = centers.columns + k
    cdef size i, v, pitch = centers.pitch
    cdef double value, square = 0
    cdef vf total[8]
    for v in range(width):
        total[v] = f_load(centers.square + k + v * LANES)
    for i in range(row.count):
        value = row.values[i] * centers.scale
        square += value * value
        prefetch(columns + row.columns[i + row.ahead] * pitch, width * LANES * sizeof(float))
        for v in range(width):
            total[v] = f_fma(
                f_set(<float>value), f_load(columns + row.columns[i] * pitch + v * LANES), total[v]
            )
    for v in range(width):
        f_store(scores + k + v * LANES, f_add(total[v], f_set(<float>square)))
    return <float>square


cdef inline float score_columns(
    const SparseRow* row, const SparseCenters* centers, float* scores
) noexcept nogil:
    """Score every centre, and return the row's length."""
    cdef size width, k = 0
    cdef float square = 0
    while k < centers.pitch:
        width = (centers.pitch - k) // LANES  # known widths keep their sums in registers
        if width >= 8:
            square, width = score_sparse(row, centers, k, 8, scores), 8
        elif width >= 4:
            square, width = score_sparse(row, centers, k, 4, scores), 4
        elif width >= 2:
            square, width = score_sparse(row, centers, k, 2, scores), 2
        else:
            square = score_sparse(row, centers, k, 1, scores)
        k += width * LANES
    return sqrtf(square)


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
    cdef float length = score_columns(row, centers, scores)
    cdef vf limit, least = f_set(INFINITY)
    cdef size v, k = 0, found = 0
    cdef uint64_t clear
    for v in range(centers.pitch // LANES):
        least = f_min(f_load(scores + v * LANES), least)
    limit = sparse_limit(f_least(least), length, row, centers)
    while k < centers.count:
        clear = 0
        for v in range(min(<size>WORD_VECTORS, (centers.pitch - k) // LANES)):
            clear |= <uint64_t>f_less(limit, f_load(scores + k + v * LANES)) << (v * LANES)
        found += list_bits(~clear & first_bits(centers.count - k), k, ids + found)
        k += 64
    return found


cdef void try_sparse(
    const SparseRow* row, const SparseCenters* centers, float* scores, Trials* trials, size at
) noexcept nogil:
    """Fill in the scores and slack of row `at` of the block."""
    cdef float length = score_columns(row, centers, scores)
    cdef float limit[LANES]
    cdef size t
    for t in range(trials.count):
        trials.scores[t * trials.pitch + at] = scores[t]
    f_store(limit, sparse_limit(trials.closest[at], length, row, centers))
    trials.slack[at] = limit[0] - trials.closest[at]

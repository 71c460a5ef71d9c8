# Single passes that summarise: the range of each column, the largest magnitude, changed labels.


cdef inline void survey_columns(
    const Row* rows, bint single, size count, size d, size j, size width, size ahead, Extent* extent
) noexcept nogil:
    """One or two vectors of columns from j on. Meanwhile fetches what lies `ahead` bytes on."""
    cdef vd low[2]
    cdef vd high[2]
    cdef vd finest[2]
    cdef vd squares[2]
    cdef vd x, zero = d_set(0)
    cdef size i, v, at
    for v in range(width):
        at = j + v * DLANES
        low[v], high[v] = d_load(extent.low + at), d_set(-INFINITY)
        finest[v], squares[v] = l_bits(l_sub(d_bits(d_load(extent.finest + at)), l_set(1))), zero
    for i in range(count):
        cpu_prefetch(<const char*>rows[i] + ahead + j * item_bytes(single))
        for v in range(width):
            at = j + v * DLANES
            x = doubles(rows[i], at, at + DLANES if width == 2 else d, single)
            low[v], high[v] = d_min(x, low[v]), d_max(x, high[v])
            squares[v] = d_add(squares[v], d_mul(x, x))
            # One step down, zero becomes NaN, which the minimum passes over.
            finest[v] = d_min(l_bits(l_sub(d_bits(d_abs(x)), l_set(1))), finest[v])
    for v in range(width):
        at = j + v * DLANES
        x = d_add(d_max(high[v], d_load(extent.high + at)), d_mul(squares[v], zero))
        d_store(extent.low + at, low[v])
        d_store(extent.high + at, x)
        d_store(extent.finest + at, l_bits(l_add(d_bits(finest[v]), l_set(1))))
        d_store(extent.squares + at, d_add(d_load(extent.squares + at), squares[v]))


cdef inline void survey_as(
    const Row* rows, bint single, size count, size d, Extent* extent
) noexcept nogil:
    cdef size j = 0, ahead = <const char*>rows[count - 1] - <const char*>rows[0]
    ahead += d * item_bytes(single)
    while j + LANES <= d:
        survey_columns(rows, single, count, d, j, 2, ahead, extent)
        j += LANES
    while j < d:
        survey_columns(rows, single, count, d, j, 1, ahead, extent)
        j += DLANES


cdef void survey(const Row* rows, bint single, size count, size d, Extent* extent) noexcept nogil:
    """Widen the extent to cover these rows."""
    if single:
        survey_as(rows, True, count, d, extent)
    else:
        survey_as(rows, False, count, d, extent)


cdef Cut widest(const Row* rows, bint single, size count, size d) noexcept nogil:
    """The column of greatest variance, and its mean."""
    cdef double means[DLANES]
    cdef double spreads[DLANES]
    cdef vd x, first, total, squares
    cdef Cut cut = Cut(0, INFINITY)
    cdef double most = 0
    cdef size i, j = 0
    while j < d:
        first, total, squares = doubles(rows[0], j, d, single), d_set(0), d_set(0)
        for i in range(1, count):
            x = d_sub(doubles(rows[i], j, d, single), first)
            total, squares = d_add(total, x), d_add(squares, d_mul(x, x))
        x = d_mul(total, d_set(1.0 / count))
        d_store(means, d_add(first, x))
        d_store(spreads, d_sub(squares, d_mul(x, total)))
        for i in range(DLANES):
            if spreads[i] > most:
                cut, most = Cut(j + i, means[i]), spreads[i]
        j += DLANES
    return cut


cdef double largest(const Matrix* m) noexcept nogil:
    """The largest magnitude, rounded down to 20 bits; not finite if any value is not.

    Magnitudes order as their bits do, with NaN on top; a double's upper word is enough.
    """
    cdef size i = 0, words = m.count * m.d * item_bytes(m.single) // 4
    cdef vi keep = i_set(0x7FFFFFFF), top = i_set(0)
    cdef int64_t lanes[DLANES]
    cdef double value, best = 0
    if not m.single:
        l_store(lanes, l_set((<int64_t>0x7FFFFFFF) << 32))
        keep = i_load(lanes)
    while i + LANES <= words:
        top = i_max(top, i_and(i_load(<const float*>m.data + i), keep))
        i += LANES
    top = i_max(top, i_and(f_bits(f_first(<const float*>m.data + i, <int>(words - i))), keep))
    i_store(lanes, top)
    for i in range(LANES if m.single else DLANES):
        value = value_at(lanes, i, m.single)
        if value > best or value != value:
            best = value
    return best


cdef inline uint64_t differ_at(const int* found, const int64_t* known, size i) noexcept nogil:
    return <uint64_t>l_differ(l_widen(found + i), l_load(known + i)) << i


cdef size differing(const int* found, const int64_t* known, size count, int* out) noexcept nogil:
    """List the places where the two differ, and return how many there are."""
    cdef size start = 0, i, end, changes = 0
    cdef uint64_t bits
    while start < count:
        bits, end = 0, min(count - start, 64)
        for i in range(0 if end < 32 else 32 // DLANES):
            bits |= differ_at(found + start, known + start, i * DLANES)
        for i in range(32 // DLANES, 0 if end < 64 else 64 // DLANES):
            bits |= differ_at(found + start, known + start, i * DLANES)
        for i in range(end // 32 * 32, end):
            bits |= <uint64_t>(found[start + i] != known[start + i]) << i
        changes += list_bits(bits, start, out + changes)
        start += 64
    return changes

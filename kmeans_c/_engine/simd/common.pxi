# Loads and reshuffles that several kernels share.
#
# Error bounds in these files write u = 2^-24 for float32's rounding, D for the true distance in
# the frame, and |x| for a length there. Each has slack for the exact formula's own rounding.

cdef enum:
    TILE = 4 * LANES
    ALL_LANES = (1 << LANES) - 1
    WORD_VECTORS = 64 / LANES

# Centres are clamped to +-2^50 in the frame. That never lengthens a distance to a row inside the
# clamp, so lower bounds hold. An upper bound is trusted only below 2^45, which no clamped centre
# reaches from a row shorter than 2^45. Longer rows, and NaN, always take the exact path.
cdef extern from *:
    const float ROUNDING "5.9604645e-8f"
    const float CLAMP "1125899906842624.0f"
    const float TRUSTED "35184372088832.0f"
    const float FAR "1e37f"  # beyond every distance, yet safe to subtract from

ctypedef fused real:
    float
    double

ctypedef fused other_real:
    float
    double


cdef inline vd doubles(Row row, size j, size d, bint single) noexcept nogil:
    """Columns from j on, with zeros past the last."""
    if j + DLANES <= d:
        return d_widen(<const float*>row + j) if single else d_load(<const double*>row + j)
    if single:
        return d_widen_first(<const float*>row + j, <int>(d - j))
    return d_first(<const double*>row + j, <int>(d - j))


cdef inline vf framed(Row row, size j, bint single, const Frame* frame) noexcept nogil:
    """Columns from j on as the screens see them, each within a relative u."""
    cdef vf x
    cdef vd low, high = d_set(0), scale = d_set(frame.scale)
    if single and frame.origin32 != NULL:
        if j + LANES <= frame.d:
            x = f_load(<const float*>row + j)
        else:
            x = f_first(<const float*>row + j, <int>(frame.d - j))
        return f_mul(f_sub(x, f_load(frame.origin32 + j)), f_set(frame.scale32))
    low = d_sub(doubles(row, j, frame.d, single), d_load(frame.origin + j))
    if j + DLANES < frame.d:
        high = d_sub(doubles(row, j + DLANES, frame.d, single), d_load(frame.origin + j + DLANES))
    return f_narrow(d_mul(low, scale), d_mul(high, scale))


cdef inline vf framed_center(Row row, size j, bint single, const Frame* frame) noexcept nogil:
    """As `framed`, but clamped, and in float64 lest a difference overflow before it is scaled."""
    cdef Frame wide = frame[0]
    wide.origin32 = NULL
    return f_max(f_min(framed(row, j, single, &wide), f_set(CLAMP)), f_set(-CLAMP))


cdef inline vf frame_row(
    Row row, bint single, bint center, const Frame* frame, float* out
) noexcept nogil:
    """Store a whole row or centre. Some lane of the result gets the largest magnitude."""
    cdef vf x, top = f_set(0)
    cdef size j = 0
    while j + LANES <= frame.d and not center:  # apart, so that these need no tests for the end
        x = framed(row, j, single, frame)
        f_store(out + j, x)
        top, j = f_max(f_abs(x), top), j + LANES
    while j < frame.d:
        x = framed_center(row, j, single, frame) if center else framed(row, j, single, frame)
        f_store(out + j, x)
        top, j = f_max(f_abs(x), top), j + LANES
    return top


cdef inline float square_of(const float* values, size d) noexcept nogil:
    cdef vf totals[4]
    cdef vf x
    cdef size v, j = 0
    for v in range(4):
        totals[v] = f_set(0)
    while j + TILE <= d:
        for v in range(4):
            x, j = f_load(values + j), j + LANES
            totals[v] = f_fma(x, x, totals[v])
    while j < d:
        x, j = f_first(values + j, <int>min(d - j, <size>LANES)), j + LANES
        totals[0] = f_fma(x, x, totals[0])
    return f_total(f_add(f_add(totals[0], totals[1]), f_add(totals[2], totals[3])))


cdef inline float greatest(vf a) noexcept nogil:
    return -f_least(f_sub(f_set(0), a))


cdef inline void zip_four(vf* v) noexcept nogil:
    v[0], v[1], v[2], v[3] = (
        f_zip_low(v[0], v[2]), f_zip_high(v[0], v[2]), f_zip_low(v[1], v[3]), f_zip_high(v[1], v[3])
    )


cdef inline void deal_quads(vf* v) noexcept nogil:
    cdef vf was[LANES]
    cdef int i, j
    for i in range(LANES):
        was[i] = v[i]
    for i in range(LANES // 8):
        for j in range(4):
            v[4 * i + j] = f_even_quads(was[8 * i + j], was[8 * i + j + 4])
            v[4 * i + j + LANES // 2] = f_odd_quads(was[8 * i + j], was[8 * i + j + 4])


cdef inline void transpose(vf* v) noexcept nogil:
    """Transpose LANES vectors: within quads first, where shuffles are cheap, and then the quads."""
    cdef int i
    for i in range(LANES // 4):
        zip_four(v + 4 * i)
        zip_four(v + 4 * i)
    for i in range(LANES // 8):
        deal_quads(v)


cdef inline vf join(vf a, vf b, bint add) noexcept nogil:
    return i_bits(i_add(f_bits(a), f_bits(b))) if add else f_min(a, b)


cdef inline vf fold(vf a, vf b, bint add) noexcept nogil:
    return join(f_zip_low(a, b), f_zip_high(a, b), add)


cdef inline vf fold_quads(vf a, vf b, bint add) noexcept nogil:
    return join(f_even_quads(a, b), f_odd_quads(a, b), add)


cdef inline vf fold_each(const vf* v, bint add) noexcept nogil:
    """Lane i is the least lane of v[i], or to `add`, its total as int32. For LANES vectors."""
    cdef vf quads[4]
    cdef int i
    for i in range(LANES // 4):
        quads[i] = fold(
            fold(v[4 * i], v[4 * i + 2], add), fold(v[4 * i + 1], v[4 * i + 3], add), add
        )
    for i in range(LANES // 8):
        quads[i] = fold_quads(quads[2 * i], quads[2 * i + 1], add)
    return fold_quads(quads[0], quads[1], add) if LANES == 16 else quads[0]


cdef inline vf least_of_each(const vf* v) noexcept nogil:
    return fold_each(v, False)


cdef inline uint64_t first_bits(size count) noexcept nogil:
    """The lowest `count` bits, for a count of one or more."""
    return ~(<uint64_t>0) >> max(64 - count, 0)


cdef int PLACES[256 + 1][8]  # of each byte's set bits; a vector may be read past the last
cdef uint8_t SET_BITS[256]


cdef void tabulate_bits() noexcept:
    cdef int byte, bit
    for byte in range(256):
        for bit in range(8):
            if byte >> bit & 1:
                PLACES[byte][SET_BITS[byte]] = bit
                SET_BITS[byte] += 1


cdef inline size list_bytes(uint64_t bits, size parts, size first, int* out) noexcept nogil:
    """As `list_bits` for the low bytes, with no branch. It may write MOST_LANES places too many."""
    cdef size part, v, byte, count = 0
    cdef vi start = i_set(<int>first)
    for part in range(parts):
        byte = bits >> 8 * part & 255
        for v in range(ceil_div(8, LANES)):
            i_store(out + count + v * LANES, i_add(i_load(&PLACES[byte][v * LANES]), start))
        count, start = count + SET_BITS[byte], i_add(start, i_set(8))
    return count


cdef inline size list_many(uint64_t bits, size first, int* out) noexcept nogil:
    return list_bytes(bits, 8, first, out)

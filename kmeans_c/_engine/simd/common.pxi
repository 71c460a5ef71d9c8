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
        return f_mul(f_sub(x, f_load(frame.origin32 + j)), f_set(<float>frame.scale))
    low = d_sub(doubles(row, j, frame.d, single), d_load(frame.origin + j))
    if j + DLANES < frame.d:
        high = d_sub(doubles(row, j + DLANES, frame.d, single), d_load(frame.origin + j + DLANES))
    return f_narrow(d_mul(low, scale), d_mul(high, scale))


cdef inline vf framed_center(Row row, size j, bint single, const Frame* frame) noexcept nogil:
    """As `framed`, but clamped, and in float64 lest a difference overflow before it is scaled."""
    cdef Frame wide = frame[0]
    wide.origin32 = NULL
    return f_max(f_min(framed(row, j, single, &wide), f_set(CLAMP)), f_set(-CLAMP))


cdef inline void zip_halves(vf* v) noexcept nogil:
    cdef vf was[LANES]
    cdef int i
    for i in range(LANES):
        was[i] = v[i]
    for i in range(LANES // 2):
        f_zip(was[i], was[i + LANES // 2], &v[2 * i], &v[2 * i + 1])


cdef inline void transpose(vf* v) noexcept nogil:
    """Transpose LANES vectors: log2(LANES) perfect shuffles."""
    zip_halves(v)
    zip_halves(v)
    if LANES > 4:
        zip_halves(v)
    if LANES > 8:
        zip_halves(v)


cdef inline size fold(vf* v, size count) noexcept nogil:
    cdef vf low, high
    cdef size i
    for i in range(count // 2):
        f_zip(v[i], v[i + count // 2], &low, &high)
        v[i] = f_min(low, high)
    return count // 2


cdef inline vf least_of_each(vf* v) noexcept nogil:
    """Lane i is the least lane of v[i], for LANES vectors, which are overwritten."""
    fold(v, fold(v, LANES))
    fold(v, fold(v, LANES // 4))
    return v[0]


cdef inline void prefetch(const void* start, size count) noexcept nogil:
    cdef size at = 0
    while at < count:
        cpu_prefetch(<const char*>start + at)
        at += 64


cdef inline uint64_t first_bits(size count) noexcept nogil:
    """The lowest `count` bits, for a count of one or more."""
    return ~(<uint64_t>0) >> max(64 - count, 0)


cdef inline size list_bits(uint64_t bits, size first, int* out) noexcept nogil:
    cdef size count = 0
    while bits:
        out[count] = <int>first + lowest_bit(bits)
        count += 1
        bits &= bits - 1
    return count

# What each trial centre of k-means++ could gain, from any screen's scores.


cdef void to_floats(const double* values, size count, double scale, float* out) noexcept nogil:
    """values * scale as float32, and zeros up to a multiple of 64."""
    cdef size j = 0
    cdef vd low, high
    while j < padded(count, 64):
        low = doubles(values, j, count, False) if j < count else d_set(0)
        high = doubles(values, j + DLANES, count, False) if j + DLANES < count else d_set(0)
        f_store(out + j, f_narrow(d_mul(low, d_set(scale)), d_mul(high, d_set(scale))))
        j += LANES


cdef inline uint64_t may_gain(vf score, const Trials* trials, size i) noexcept nogil:
    """A bit for each row from i on that this score may bring closer."""
    cdef vf gain = f_sub(f_load(trials.closest + i), score)
    return f_less(f_add(gain, f_load(trials.slack + i)), f_set(0)) ^ ALL_LANES


cdef inline void add_gains(
    vf score, const Trials* trials, size i, vf* least, vf* most
) noexcept nogil:
    """A row gains closest - score, give or take its slack, and from nothing to all of `closest`.

    The operands are in the order that sends NaN to the cautious side.
    """
    cdef vf closest = f_load(trials.closest + i), slack = f_load(trials.slack + i)
    cdef vf weight = f_load(trials.weight + i), gain = f_sub(closest, score), zero = f_set(0)
    least[0] = f_fma(f_max(f_sub(gain, slack), zero), weight, least[0])
    most[0] = f_fma(f_max(f_min(f_add(gain, slack), closest), zero), weight, most[0])


cdef void weigh(const Trials* shared, size count) noexcept nogil:
    """Set the flags and add the gains of a block's scores."""
    cdef Trials trials = shared[0]
    cdef vf least, most
    cdef const float* scores
    cdef size t, word, part, i
    cdef uint64_t bits
    for t in range(trials.count):
        least = most = f_set(0)
        for word in range(ceil_div(count, 64)):
            bits = 0
            scores = trials.scores + t * trials.pitch
            for part in range(WORD_VECTORS):
                i = 64 * word + part * LANES
                bits |= may_gain(f_load(scores + i), &trials, i) << (part * LANES)
            trials.flags[t * TRIAL_WORDS + word] = bits & first_bits(count - 64 * word)
            for part in range(WORD_VECTORS if bits else 0):
                i = 64 * word + part * LANES
                add_gains(f_load(scores + i), &trials, i, &least, &most)
        trials.gains[2 * t] += f_total(least)
        trials.gains[2 * t + 1] += f_total(most)


cdef double mass(const double* values, const double* weights, size count) noexcept nogil:
    """The sum of values times weights, in no set order. Weights may be NULL."""
    cdef vd x, total = d_set(0)
    cdef size j = 0
    while weights == NULL and j + 4 * DLANES <= count:
        x = d_add(d_load(values + j), d_load(values + j + DLANES))
        x = d_add(x, d_add(d_load(values + j + 2 * DLANES), d_load(values + j + 3 * DLANES)))
        total, j = d_add(total, x), j + 4 * DLANES
    while j < count:
        x = doubles(values, j, count, False)
        total = d_add(total, x if weights == NULL else d_mul(x, doubles(weights, j, count, False)))
        j += DLANES
    return d_total(total)

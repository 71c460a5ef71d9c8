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


cdef void weigh(
    const Trials* trials, size count, uint64_t* flags, size words, double* gains
) noexcept nogil:
    """Flag the rows that each trial may bring closer, in `words` words a trial, and add the least
    and the most that it may gain to gains[2t] and gains[2t + 1].

    A row gains closest - score, give or take its slack, and between nothing and all of `closest`.
    The operands are in the order that sends NaN to the cautious side.
    """
    cdef vf zero = f_set(0), least, most, closest, slack, weight, gain
    cdef size t, word, part, i
    cdef uint64_t bits
    for t in range(trials.count):
        least = most = zero
        for word in range(ceil_div(count, 64)):
            bits = 0
            for part in range(WORD_VECTORS):
                i = 64 * word + part * LANES
                closest, slack = f_load(trials.closest + i), f_load(trials.slack + i)
                weight = f_load(trials.weight + i)
                gain = f_sub(closest, f_load(trials.scores + t * trials.pitch + i))
                least = f_fma(f_max(f_sub(gain, slack), zero), weight, least)
                gain = f_add(gain, slack)
                most = f_fma(f_max(f_min(gain, closest), zero), weight, most)
                bits |= <uint64_t>(f_less(gain, zero) ^ ALL_LANES) << (part * LANES)
            flags[t * words + word] = bits & first_bits(count - 64 * word)
        gains[2 * t] += f_total(least)
        gains[2 * t + 1] += f_total(most)


cdef double mass(const double* values, const double* weights, size count) noexcept nogil:
    """The sum of values times weights, in no set order. Weights may be NULL."""
    cdef vd x, total = d_set(0)
    cdef size j = 0
    while j < count:
        x = doubles(values, j, count, False)
        total = d_add(total, x if weights == NULL else d_mul(x, doubles(weights, j, count, False)))
        j += DLANES
    return d_total(total)

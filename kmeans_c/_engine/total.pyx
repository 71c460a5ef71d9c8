"""Carrying, merging and rounding of the exact sums that total.pxd adds to."""
from libc.math cimport frexp, ldexp
from libc.stdint cimport int64_t, uint64_t

ONE = 1 << <object>POINT  # an exact total in Python is an int, with this as its unit


cdef void carry(Total* total) noexcept nogil:
    """Bring every digit but the last, which keeps the sign, into 0 to 2^32 - 1."""
    cdef int64_t rest = 0
    cdef int i
    for i in range(DIGITS - 1):
        rest += total.digits[i]
        total.digits[i] = rest & 0xFFFFFFFFU
        rest >>= 32
    total.digits[DIGITS - 1] += rest
    total.uncarried = 0


cdef void merge(Total* total, const Total* other) noexcept nogil:
    cdef int i
    for i in range(DIGITS):
        total.digits[i] += other.digits[i]
    carry(total)


cdef bint exceeds(Total* a, Total* b) noexcept nogil:
    cdef int i = DIGITS - 1
    carry(a)
    carry(b)
    while i > 0 and a.digits[i] == b.digits[i]:
        i -= 1
    return a.digits[i] > b.digits[i]


cdef double rounded(const Total* total) noexcept nogil:
    """The nearest double to a sum of doubles. (A subnormal sum of those needs no rounding.)"""
    cdef Total t = total[0]
    cdef double sign = 1
    cdef int i, length, top = DIGITS - 1
    carry(&t)
    if t.digits[top] < 0:
        sign = -1
        for i in range(DIGITS):
            t.digits[i] = -t.digits[i]
        carry(&t)
    while top > 2 and t.digits[top] == 0:
        top -= 1
    frexp(<double>t.digits[top], &length)
    # The leading 64 bits, with the last set if anything lies below, round as the whole would.
    cdef uint64_t bits = <uint64_t>t.digits[top] << 32 | <uint64_t>t.digits[top - 1]
    bits <<= 32 - length
    cdef int64_t below = t.digits[top - 2] & ((<int64_t>1 << length) - 1)
    for i in range(top - 2):
        below |= t.digits[i]
    bits |= <uint64_t>(t.digits[top - 2] >> length) | <uint64_t>(below != 0)
    return sign * ldexp(<double>bits, 32 * (top - 2) + length - POINT)


cdef object as_integer(const Total* total):
    cdef Total t = total[0]
    cdef unsigned char raw[4 * DIGITS]
    cdef int i
    carry(&t)
    for i in range(4 * DIGITS):
        raw[i] = t.digits[i >> 2] >> 8 * (i & 3) & 0xFF
    return int.from_bytes(raw[:4 * DIGITS], "little", signed=True)


def to_float(total):
    """An exact total, rounded once."""
    try:
        return total / ONE
    except OverflowError:
        return float("inf")

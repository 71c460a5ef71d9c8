# An exact sum of doubles and of products of two doubles, as one long fixed-point number.
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    POINT = 2176  # bits below the point: enough for the product of two subnormals
    DIGITS = 138  # of 32 bits, each held in an int64 so that carries can wait


cdef struct Total:
    int64_t digits[DIGITS]
    int64_t uncarried


cdef void carry(Total* total) noexcept nogil
cdef void merge(Total* total, const Total* other) noexcept nogil
cdef bint exceeds(Total* a, Total* b) noexcept nogil
cdef double rounded(const Total* total) noexcept nogil
cdef object as_integer(const Total* total)


cdef inline int64_t split(double value, int* exponent) noexcept nogil:
    """The integer m for which the value is m * 2^exponent."""
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    cdef int biased = <int>(bits >> 52 & 0x7FF)
    cdef int64_t mantissa = bits & ((<int64_t>1 << 52) - 1) | <int64_t>(biased != 0) << 52
    exponent[0] = max(biased, 1) - 1075
    return -mantissa if bits < 0 else mantissa


cdef inline void deposit(Total* total, int64_t mantissa, int exponent) noexcept nogil:
    cdef int shift = (exponent + POINT) & 31
    cdef int64_t* digits = total.digits + ((exponent + POINT) >> 5)
    cdef int64_t upper = mantissa >> (32 - shift)
    digits[0] += <int64_t>(<uint64_t>mantissa << shift & 0xFFFFFFFFU)
    digits[1] += upper & 0xFFFFFFFFU
    digits[2] += upper >> 32
    total.uncarried += 1
    if total.uncarried >> 29:
        carry(total)


cdef inline void add(Total* total, double value) noexcept nogil:
    cdef int exponent
    cdef int64_t mantissa = split(value, &exponent)
    deposit(total, mantissa, exponent)


cdef inline void add_weighted(
    Total* total, double value, const double* weights, Py_ssize_t i
) noexcept nogil:
    """Add value * weights[i]; the weights may be NULL."""
    if weights == NULL:
        add(total, value)
        return
    cdef int first, second
    cdef int64_t a = split(value, &first), b = split(weights[i], &second)
    cdef int64_t a_low = a & 0x3FFFFFF, b_low = b & 0x3FFFFFF
    deposit(total, a_low * b_low, first + second)
    deposit(total, (a >> 26) * b_low + a_low * (b >> 26), first + second + 26)
    deposit(total, (a >> 26) * (b >> 26), first + second + 52)

# Exact sums of rows as fixed-point limbs, and their correctly rounded means.


cdef inline void spread(
    const Grid* grid, vd value, size j, size depth, int64_t* gains, int64_t* loses, size offset
) noexcept nogil:
    """Add a vector of values to one cluster's limbs, and take it from another's unless NULL.

    value + magic rounds to a whole number of the limb's units, which the bits then hold as an
    integer; the remainder is exact, and goes on to the next limb (Demmel and Nguyen, 2013).
    """
    cdef vd rounded, magic = d_load(grid.magic + j)
    cdef vl digits
    cdef size limb
    for limb in range(depth):
        rounded = d_add(value, magic)
        digits = l_sub(d_bits(rounded), d_bits(magic))
        l_store(gains + offset, l_add(l_load(gains + offset), digits))
        if loses != NULL:
            l_store(loses + offset, l_sub(l_load(loses + offset), digits))
        if limb + 1 == depth:
            break
        value = d_sub(value, d_sub(rounded, magic))
        if limb >= 1 and not d_differ(value, d_set(0)):
            break
        magic = d_mul(magic, d_set(grid.step))
        offset += grid.width


cdef void move_weighted(
    const Grid* grid, Row row, bint single, size d, double weight, int64_t* gains, int64_t* loses
) noexcept nogil:
    """A small weight is raised by whole limbs and lands that many lower, so products stay exact."""
    cdef int exponent
    frexp(weight, &exponent)
    cdef size skip = min(max(grid.weight_top - exponent, 0) // grid.bits, grid.depth - 1)
    cdef vd w = d_set(ldexp(weight, PRESCALE - grid.weight_top + <int>skip * grid.bits))
    cdef vd x, product
    cdef size j = 0, depth = grid.depth - skip, offset = skip * grid.width
    while j < d:
        x = doubles(row, j, d, single)
        product = d_mul(x, w)
        spread(grid, product, j, depth, gains, loses, offset + j)
        spread(grid, d_product_error(x, w, product), j, depth, gains, loses, offset + j)
        j += DLANES
    spread(grid, w, grid.width - 8, depth, gains, loses, offset + grid.width - 8)


cdef inline void move_row(
    const Grid* grid, Row row, Row ahead, bint single, size d, size depth, vd prescale,
    int64_t* gains, int64_t* loses,
) noexcept nogil:
    cdef vd x
    cdef size part, at, j = 0
    while j + 8 <= d:
        cpu_prefetch(<const char*>ahead + j * item_bytes(single))
        for part in range(8 // DLANES):
            at = j + part * DLANES
            x = doubles(row, at, at + DLANES, single)
            spread(grid, d_mul(x, prescale), at, depth, gains, loses, at)
        j += 8
    cpu_prefetch(<const char*>ahead + j * item_bytes(single))
    # A masked load waits for the line under its unused lanes too.
    cpu_prefetch(<const char*>ahead + padded(d, DLANES) * item_bytes(single) - 1)
    while j < d:
        spread(grid, d_mul(doubles(row, j, d, single), prescale), j, depth, gains, loses, j)
        j += DLANES


cdef inline void move_plain(
    const Grid* shared, const Row* rows, bint single, size d, size depth,
    int64_t** gains, int64_t** loses, size count,
) noexcept nogil:
    cdef Grid grid = shared[0]  # a copy, which the stores below cannot alias
    cdef vd prescale = d_set(ldexp(1, PRESCALE))
    cdef size i, lead = 2 if d > 128 else 8 if d > 32 else 16
    cdef Row ahead
    for i in range(count):
        ahead = rows[min(i + lead, count - 1)]
        if loses[i] == NULL:
            move_row(&grid, rows[i], ahead, single, d, depth, prescale, gains[i], NULL)
        else:
            move_row(&grid, rows[i], ahead, single, d, depth, prescale, gains[i], loses[i])


cdef void move(
    const Grid* grid, const Row* rows, bint single, size d, const double* weights,
    int64_t** gains, int64_t** loses, size count,
) noexcept nogil:
    """Add each row to the limbs at gains[i], and take it from those at loses[i]."""
    cdef size i
    if grid.weighted:
        for i in range(count):
            move_weighted(grid, rows[i], single, d, weights[i], gains[i], loses[i])
    elif single and grid.depth == 1:  # the usual cases, unrolled
        move_plain(grid, rows, True, d, 1, gains, loses, count)
    elif single and grid.depth == 2:
        move_plain(grid, rows, True, d, 2, gains, loses, count)
    elif grid.depth == 2:
        move_plain(grid, rows, False, d, 2, gains, loses, count)
    else:
        move_plain(grid, rows, single, d, grid.depth, gains, loses, count)


# high + low, off by at most `error`. The error is what was really lost, so it is zero when
# nothing was, and exact ties (half of all means of two rows) are settled here too.
cdef struct Wide:
    vd high, low, error


cdef inline vd two_sum(vd* total, vd term) noexcept nogil:
    """Add the term, and return what rounding lost (Knuth)."""
    cdef vd a = total[0], s = d_add(a, term), b = d_sub(s, a)
    total[0] = s
    return d_add(d_sub(a, d_sub(s, b)), d_sub(term, b))


cdef inline void wide_add(Wide* x, vd term) noexcept nogil:
    x.error = d_add(x.error, d_abs(two_sum(&x.low, two_sum(&x.high, term))))


cdef inline void wide_take_product(Wide* x, vd a, vd b) noexcept nogil:
    cdef vd minus = d_sub(d_set(0), a), product = d_mul(minus, b)
    wide_add(x, product)
    wide_add(x, d_product_error(minus, b, product))


cdef inline bint read_limbs(const Grid* grid, const int64_t* limbs, Wide* x) noexcept nogil:
    """Read a vector of sums, in units of the first limb. Return whether any is not zero."""
    cdef vd two52 = d_set(4503599627370496.0), upper, lower
    cdef vl digits
    cdef double worth = 1
    cdef bint found = False
    cdef size limb
    x.high = x.low = x.error = d_set(0)
    for limb in range(grid.depth):
        digits = l_load(limbs + limb * grid.width)
        if l_differ(digits, l_set(0)):
            found = True
            # Each half becomes a double by way of the mantissa of 2^52; 2^63 makes it unsigned.
            digits = l_add(digits, d_bits(d_set(-0.0)))
            upper = d_sub(l_bits(l_add(l_high(digits), d_bits(two52))), two52)
            upper = d_mul(d_sub(upper, d_set(2147483648.0)), d_set(4294967296.0 * worth))
            lower = d_mul(d_sub(l_bits(l_add(l_low(digits), d_bits(two52))), two52), d_set(worth))
            if limb == 0:
                x.high = upper
                x.low = two_sum(&x.high, lower)
            elif worth > 1e-180:
                wide_add(x, upper)
                wide_add(x, lower)
            else:  # so deep that products could underflow; `worth` overstates it from here on
                x.error = d_add(x.error, d_add(d_abs(upper), lower))
        if worth > 1e-180:
            worth *= grid.step
    x.low = two_sum(&x.high, x.low)
    return found


cdef inline vd quotient(Wide* x, const Wide* by, bint weighted) noexcept nogil:
    """x / by, correctly rounded, or NaN where double-double cannot tell."""
    cdef vd zero = d_set(0), first = d_div(x.high, by.high), second, doubt, wider, below, above
    if not (weighted or d_differ(d_add(d_abs(x.low), x.error), zero)):  # as float32 sums mostly are
        return first
    x.high = d_sub(zero, d_product_error(first, by.high, x.high))  # a remainder is exact
    if weighted:
        wide_take_product(x, first, by.low)
    doubt = d_add(x.error, d_abs(two_sum(&x.high, x.low)))
    second = d_div(x.high, by.high)
    doubt = d_add(doubt, d_abs(d_product_error(second, by.high, x.high)))
    if weighted:
        doubt = d_add(doubt, d_mul(d_abs(first), by.error))
        doubt = d_add(doubt, d_mul(d_abs(second), d_add(d_abs(by.low), by.error)))
    # The quotient is within doubt / by of first + second. Widen that past the next roundings.
    wider = d_add(d_mul(doubt, d_div(d_set(4), by.high)), d_mul(d_abs(second), d_set(1e-15)))
    doubt = d_where_less(zero, doubt, wider, zero)
    below, above = d_add(first, d_sub(second, doubt)), d_add(first, d_add(second, doubt))
    return d_where_less(below, above, d_set(NAN), below)


cdef bint divide(const Grid* grid, const int64_t* limbs, double count, double* out) noexcept nogil:
    """Write one cluster's mean. Return whether some columns are NaN: integers must settle those."""
    cdef Wide x, by = Wide(d_set(count), d_set(0), d_set(0))
    cdef double parts[3][DLANES]
    cdef vd mean, scaled
    cdef unsigned unsettled = 0
    cdef size j = 0
    if grid.weighted:
        read_limbs(grid, limbs + grid.width - 8, &by)
        d_store(parts[0], by.high)
        d_store(parts[1], by.low)
        d_store(parts[2], by.error)
        if not parts[0][0] > 1e-30 + 4 * parts[2][0]:
            parts[0][0] = NAN
        by = Wide(d_set(parts[0][0]), d_set(parts[1][0]), d_set(parts[2][0]))
    while j < grid.d:
        scaled = d_set(0)
        if read_limbs(grid, limbs + j, &x):
            mean = quotient(&x, &by, grid.weighted)
            scaled = d_mul(mean, d_load(grid.unit + j))
            # A subnormal mean would be rounded twice.
            mean = d_where_less(d_set(0), d_abs(mean), d_set(NAN), mean)
            scaled = d_where_less(d_abs(scaled), d_set(1e-300), mean, scaled)
            unsettled |= d_differ(scaled, scaled)
        d_store(out + j, scaled)
        j += DLANES
    return unsettled != 0

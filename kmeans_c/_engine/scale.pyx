"""Chooses how many limbs exact sums need, and what each is worth, from the range of the data."""
from libc.math cimport fabs, frexp
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.simd.table cimport PRESCALE, Grid, ceil_div, padded, size


cdef inline int exponent_above(double value) noexcept:
    """As `frexp` gives it. That call would take a thirtieth of a fit of a few wide rows."""
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    cdef int exponent = (bits >> 52 & 2047) - 1022
    if not -1022 < exponent < 1025:
        frexp(value, &exponent)
    return exponent


cdef inline double two_to(int exponent) noexcept:
    """For a normal result. `ldexp` is slow too."""
    cdef int64_t bits = <int64_t>(exponent + 1023) << 52
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef class Scale:
    """The fixed-point format that holds any sum of these `n` rows exactly.

    `extent` is as `Rows.extent` gives it, and `weight_range` the least and greatest positive
    weight, or None. With `shared`, as sparse rows need, every column has the same scale.
    Use it only if `largest` is within the limit; it is NaN if a value is not finite.
    """

    def __init__(self, extent, n, bint single, weight_range, bint shared):
        cdef const double[:, ::1] ends = extent.copy()  # one from the network may be unaligned
        cdef Grid* grid = &self.grid
        cdef size j, d = ends.shape[1]
        cdef int span = 1
        cdef double magnitude
        self.rows = n
        self.arguments = (extent, n, single, weight_range, shared)
        for j in range(d):
            magnitude = max(fabs(ends[1, j]), fabs(ends[0, j])) + 0 * ends[1, j]
            if magnitude > self.largest or magnitude != magnitude:
                self.largest = magnitude
            self.spread = max(self.spread, ends[1, j] - ends[0, j])
        grid.d, grid.weighted = d, weight_range is not None
        grid.width = padded(max(d, 40 if shared else 0), 8) + 8 * grid.weighted
        grid.bits = min(50, 61 - int(n).bit_length())  # n digits, two a row if weighted, fit int64
        grid.step = two_to(-grid.bits)
        self.arena = Arena()
        grid.magic = <double*>self.arena.take(2 * grid.width, sizeof(double))
        grid.unit = grid.magic + grid.width
        self.tops = <int*>self.arena.take(grid.width, sizeof(int))
        for j in range(grid.width):
            magnitude = self.largest if shared or j >= d else max(-ends[0, j], ends[1, j])
            if grid.weighted and j >= grid.width - 8:
                magnitude = 1
            self.tops[j] = min(max(exponent_above(magnitude), -900), 500)
            grid.magic[j] = 1.5 * two_to(52 + PRESCALE + self.tops[j] - grid.bits)
            grid.unit[j] = two_to(self.tops[j] - (1 if grid.weighted else grid.bits))
            if j < d and ends[2, j] <= magnitude:
                span = max(span, self.tops[j] - exponent_above(ends[2, j]) + (24 if single else 53))
        if grid.weighted:
            grid.weight_top = exponent_above(weight_range[1])
            span += grid.weight_top - exponent_above(weight_range[0]) + 53
        grid.depth = ceil_div(span, grid.bits)

    def __reduce__(self):
        return Scale, self.arguments

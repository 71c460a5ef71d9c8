"""Rows of an array of any real type and layout, read where they lie.

Kernels want contiguous float32 or float64 rows. Any others are converted a batch at a time.
"""
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from kmeans_c._engine.memory cimport mine
from kmeans_c._engine.rows cimport BATCH, Rows, count_from
from kmeans_c._engine.simd.cpu cimport cpu_prefetch
from kmeans_c._engine.simd.table cimport (
    MOST_LANES,
    Extent,
    Grid,
    Matrix,
    Row,
    item_bytes,
    rough_limit,
    size,
    value_at,
)
from kmeans_c._engine.threads cimport Team

cdef enum:
    CONVERTED_BYTES = 1 << 18

cdef struct half:
    uint16_t bits

ctypedef fused stored:
    half
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void copy_value(const stored* place, void* out, size at) noexcept nogil:
    cdef stored value
    cdef uint32_t bits
    cdef float widened
    memcpy(&value, place, sizeof(stored))  # the array may be unaligned
    if stored is float:
        (<float*>out)[at] = value
    elif stored is half:
        # Moved into a float's fields, the value is 2^112 too small; infinity and NaN stay so.
        bits = <uint32_t>(value.bits & 0x8000) << 16 | <uint32_t>(value.bits & 0x7FFF) << 13
        bits |= 0x7F800000 if value.bits & 0x7C00 == 0x7C00 else 0
        memcpy(&widened, &bits, 4)
        (<double*>out)[at] = <double>widened * 5192296858534827628530496329220096.0
    else:
        (<double*>out)[at] = <double>value


cdef void copy_rows(
    const stored* base, const Py_buffer* view, const int* rows, size count, void* out
) noexcept nogil:
    cdef size i, j, d = view.shape[1], down = view.strides[0], across = view.strides[1]
    cdef const char* start
    if across == sizeof(stored):
        for i in range(count):
            start = <const char*>base + rows[i] * down
            for j in range(d):
                copy_value(<const stored*>(start + j * sizeof(stored)), out, i * d + j)
        return
    for j in range(d):
        start = <const char*>base + j * across
        for i in range(count):
            if d > 16:  # more columns than the CPU follows by itself
                cpu_prefetch(start + rows[i] * down + 4 * across)
            copy_value(<const stored*>(start + rows[i] * down), out, i * d + j)


cdef inline bint one_stands_out(const float* rough, size count, size d) noexcept nogil:
    """Whether these float32 squares prove which is least, and all have only a relative error."""
    cdef float least = INFINITY, second = INFINITY, total = 0
    cdef size i
    for i in range(count):
        second, least = min(second, max(least, rough[i])), min(least, rough[i])
        total += rough[i]
    return least > 1e-20 and total < INFINITY and rough_limit(least, d) < second


cdef class DenseRows(Rows):
    """`x` is a 2-D array in native byte order. Row i is multiplied by factors[i], if given."""

    def __init__(self, x, Team team, weights=None, factors=None):
        PyObject_GetBuffer(x, &self.view, PyBUF_STRIDES)
        cdef size d = self.view.shape[1], item = self.view.itemsize, fitting
        self.setup(self.view.shape[0], d, team, weights)
        self.kind = ord(x.dtype.kind)
        self.single = self.kind == c"f" and item == 4
        self.scaled, self.cycles, self.batch = factors is not None, 8 + d / 3.0, BATCH
        self.in_place = (
            self.kind == c"f" and item >= 4 and not self.scaled
            and (d == 1 or self.view.strides[1] == item)
            and (<size_t>self.view.buf | <size_t>self.view.strides[0]) % item == 0
        )
        # A subclass may fetch other rows than those it is asked for.
        if self.in_place and self.view.strides[0] == d * item and type(self) is DenseRows:
            self.run = Matrix(<char*>self.view.buf, self.n, d, self.single)
        self.skims = self.single and 32 <= d <= 1 << 20
        self.skim_error = (d + 8) * 4e-8 if self.skims and d > 128 else 0  # else it gains nothing
        if self.scaled:
            self.factors = factors
        if not self.in_place:
            fitting = CONVERTED_BYTES // (d * item_bytes(self.single)) // MOST_LANES * MOST_LANES
            self.batch = 1 if d > 1 << 17 else min(max(fitting, MOST_LANES), BATCH)
            self.converted = self.arena.scratch(
                team.threads, self.batch * d, item_bytes(self.single)
            )

    def subset(self, which):
        """Some of these rows, in place. `which` is an array of C ints."""
        cdef DenseRows part = DenseRows(
            <object>self.view.obj, self.team, None if self.weights is None else self.weights[which],
            self.factors if self.scaled else None,
        )
        part.index_view = which
        part.n, part.index, part.run.count = len(which), &part.index_view[0], 0
        return part

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef void convert(self, const int* rows, size count, void* out) noexcept nogil:
        cdef const Py_buffer* view = &self.view
        cdef size i, j, item = view.itemsize
        if self.kind == c"f":
            if item == 2:
                copy_rows(<const half*>view.buf, view, rows, count, out)
            elif item == 4:
                copy_rows(<const float*>view.buf, view, rows, count, out)
            else:
                copy_rows(<const double*>view.buf, view, rows, count, out)
        elif self.kind == c"i":
            if item == 1:
                copy_rows(<const int8_t*>view.buf, view, rows, count, out)
            elif item == 2:
                copy_rows(<const int16_t*>view.buf, view, rows, count, out)
            elif item == 4:
                copy_rows(<const int32_t*>view.buf, view, rows, count, out)
            else:
                copy_rows(<const int64_t*>view.buf, view, rows, count, out)
        elif item == 1:
            copy_rows(<const uint8_t*>view.buf, view, rows, count, out)
        elif item == 2:
            copy_rows(<const uint16_t*>view.buf, view, rows, count, out)
        elif item == 4:
            copy_rows(<const uint32_t*>view.buf, view, rows, count, out)
        else:
            copy_rows(<const uint64_t*>view.buf, view, rows, count, out)
        for i in range(count if self.scaled else 0):
            if self.single:
                for j in range(i * self.d, (i + 1) * self.d):
                    (<float*>out)[j] = <float>((<float*>out)[j] * self.factors[rows[i]])
            else:
                for j in range(i * self.d, (i + 1) * self.d):
                    (<double*>out)[j] *= self.factors[rows[i]]

    cdef void fetch(self, int thread, const int* rows, size count, Row* out) noexcept nogil:
        """Point to at most `batch` rows. They last until this thread's next fetch."""
        cdef size i, distinct = 0, down = self.view.strides[0]
        cdef const char* base = <const char*>self.view.buf
        cdef int once[BATCH]
        cdef int mapped[BATCH]
        if self.index != NULL:
            for i in range(count):
                mapped[i] = self.index[rows[i]]
            rows = mapped
        if self.in_place:
            for i in range(count):
                out[i] = base + rows[i] * down
                cpu_prefetch(out[i])
            return
        base, down = <const char*>mine(self.converted, thread), self.d * item_bytes(self.single)
        for i in range(count):
            once[distinct] = rows[i]
            distinct += i == 0 or rows[i] != rows[i - 1]
            out[i] = base + (distinct - 1) * down
        self.convert(once, distinct, <void*>base)

    cdef int measure(
        self, int thread, const int* rows, const int* ids, size count, double* out
    ) except -1 nogil:
        cdef Row fetched[BATCH]
        cdef size some, at = 0
        while at < count:
            some = min(self.batch, count - at)
            self.fetch(thread, rows + at, some, fetched)
            self.kernels.squares(fetched, self.single, &self.target, ids + at, some, out + at)
            at += some
        return 0

    cdef int measure_row(
        self, int thread, int row, size start, size count, double* out
    ) except -1 nogil:
        cdef Row fetched
        self.fetch(thread, &row, 1, &fetched)
        self.kernels.squares_from(fetched, self.single, &self.target, start, count, out)
        return 0

    cdef int skim_row(
        self, int thread, int row, size start, size count, double* out
    ) except -1 nogil:
        cdef float rough[BATCH + 3]
        cdef float least = INFINITY
        cdef Row fetched
        cdef size i
        if not (self.skims and self.target.single):
            return self.measure_row(thread, row, start, count, out)
        self.fetch(thread, &row, 1, &fetched)
        self.kernels.rough_squares(fetched, &self.target, start, NULL, count, NULL, rough)
        for i in range(count):
            if rough[i] < least:
                least = rough[i]
        cdef double limit = rough_limit(least, self.d)
        for i in range(count):
            out[i] = rough[i]
            if not limit < out[i] < INFINITY:
                self.kernels.squares_from(fetched, True, &self.target, start + i, 1, out + i)
        return 0

    cdef int skim(
        self, int thread, const int* rows, const int* ids, size count, double* out
    ) except -1 nogil:
        cdef float rough[BATCH + 3]
        cdef Row fetched[BATCH]
        cdef size i, start = 0, stop = 0
        cdef bint whole
        if not (self.skim_error and self.target.single and count <= self.batch):
            return self.measure(thread, rows, ids, count, out)
        self.fetch(thread, rows, count, fetched)
        while start < count:
            while stop < count and rows[stop] == rows[start]:
                stop += 1
            if whole := 0 < start and stop < count:
                self.kernels.rough_squares(
                    fetched[start], &self.target, 0, ids + start, stop - start, fetched[stop], rough
                )
            if whole and one_stands_out(rough, stop - start, self.d):
                for i in range(start, stop):
                    out[i] = rough[i - start]
            else:
                self.kernels.squares(
                    fetched + start, True, &self.target, ids + start, stop - start, out + start
                )
            start = stop
        return 0

    cdef void move(
        self, int thread, const Grid* grid, const int* rows, size count, const double* weights,
        int64_t** gains, int64_t** loses,
    ) noexcept nogil:
        cdef Row fetched[BATCH]
        cdef size some, at = 0
        while at < count:
            some = min(self.batch, count - at)
            self.fetch(thread, rows + at, some, fetched)
            self.kernels.move(
                grid, fetched, self.single, self.d, weights + at, gains + at, loses + at, some
            )
            at += some

    cdef void survey(self, int thread, size start, size stop, Extent* extent) noexcept nogil:
        cdef Row fetched[BATCH]
        cdef int rows[BATCH]
        cdef size at, some, strip = max(2048 // self.d, 16)  # rows that are read side by side
        while start < stop:
            some, at = min(self.batch, stop - start), 0
            count_from(start, some, rows)
            self.fetch(thread, rows, some, fetched)
            while at < some:
                self.kernels.survey(
                    fetched + at, self.single, min(strip, some - at), self.d, extent
                )
                at += strip
            start += some

    cdef void copy_row(self, int row, double* out) noexcept nogil:
        cdef Row fetched
        cdef size j
        self.fetch(0, &row, 1, &fetched)
        for j in range(self.d):
            out[j] = value_at(fetched, j, self.single)

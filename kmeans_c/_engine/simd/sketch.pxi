# A sketch is a wide row's coordinates along a few directions, and then the length of the rest.
# Two rows are never closer than their sketches.
#
# The basis is within 6u of an orthonormal one, so the coordinates err by e |x| together, with
# e = (6d + 32) u. The rest's square is |x|^2 less theirs, and errs by t = 3e |x|^2 at most. So its
# root r errs by t / r, and by sqrt(t).


cdef inline void multiply_some(
    const float* a, size down, size across, size height, const float* b, size length,
    const char* ahead, size step, float* out,
) noexcept nogil:
    """Two vectors of the sums of `multiply`, for up to six rows."""
    cdef vf sums[12]
    cdef vf low, high, x
    cdef size r, j
    for r in range(2 * height):
        sums[r] = f_set(0)
    for j in range(length):
        cpu_prefetch(ahead + j * step)
        low, high = f_load(b + j * SKETCH), f_load(b + j * SKETCH + LANES)
        for r in range(height):
            x = f_set(a[r * down + j * across])
            sums[2 * r] = f_fma(x, low, sums[2 * r])
            sums[2 * r + 1] = f_fma(x, high, sums[2 * r + 1])
    for r in range(2 * height):
        f_store(out + r // 2 * SKETCH + r % 2 * LANES, sums[r])


cdef inline void multiply_rows(
    const float* a, size down, size across, size count, const float* b, size length,
    const char* ahead, size item, float* out,
) noexcept nogil:
    """Meanwhile fetches `item` bytes from `ahead` on, for each value of a."""
    cdef size part, height, step
    while count:
        height = 6 if count >= 6 else 4 if count >= 4 else 1
        step = height * item * 2 * LANES // SKETCH
        for part in range(SKETCH // (2 * LANES)):
            if height == 6:
                multiply_some(a, down, across, 6, b + 2 * LANES * part, length, ahead, step, out)
            elif height == 4:
                multiply_some(a, down, across, 4, b + 2 * LANES * part, length, ahead, step, out)
            else:
                multiply_some(a, down, across, 1, b + 2 * LANES * part, length, ahead, step, out)
            ahead, out = ahead + step * length, out + 2 * LANES
        a, out, count = a + height * down, out + (height - 1) * SKETCH, count - height


cdef void multiply(
    const float* a, size down, size across, size count, const float* b, size length, float* out
) noexcept nogil:
    """Row i of `out` sums a[i * down + j * across] times row j of b. Both are SKETCH wide."""
    multiply_rows(a, down, across, count, b, length, <const char*>a, 0, out)


cdef inline float finish_sketch(float* sketch, float square, size d) noexcept nogil:
    """Append the length of the rest to the coordinates, and return the whole sketch's error."""
    cdef float e = quick_error(d), t = 3 * e * square + <float>1e-36
    sketch[SKETCH - 1] = sqrtf(max(square - square_of(sketch, SKETCH), <float>0))
    return e * sqrtf(square) + t / max(sketch[SKETCH - 1], sqrtf(t))


cdef void sketch_panel(Sketches* all, size p) noexcept nogil:
    """Sketch and code the centres of panel p."""
    cdef float sketches[LANES][SKETCH]
    cdef float scratch[SKETCH]
    cdef float errors[LANES]
    cdef Row which[LANES]
    cdef Panels* panels = &all.panels
    cdef size i, d = all.centers.d, count = min(<size>LANES, panels.slots - p * LANES)
    cdef const float* centers = all.centers.plain + p * LANES * d
    multiply(centers, d, 1, count, all.basis, d, &sketches[0][0])
    for i in range(count):
        errors[i] = finish_sketch(sketches[i], square_of(centers + i * d, d), d)
        which[i] = sketches[i]
    code_panel(which, True, count, &all.inner, panels, p, scratch)
    for i in range(count):
        panels.error[p * LANES + i] += errors[i]
        panels.worst[p] = max(panels.worst[p], panels.error[p * LANES + i])

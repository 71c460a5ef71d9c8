# A row's lead is the least by which its nearest centre beats any other. A clock adds up how much
# the centres' moves may have cut any lead, and a row is due when its own is used up. The low bits
# of a due hold the row's label.


cdef void copy_framed(
    const Row* rows, bint single, size count, const Frame* shared, float* out, size pitch
) noexcept nogil:
    """Store rows `pitch` floats apart, each with its length. Up to a vector more is overwritten."""
    cdef Frame frame = shared[0]
    cdef size i
    for i in range(count):
        if single:
            frame_row(rows[i], True, False, &frame, out + i * pitch)
        else:
            frame_row(rows[i], False, False, &frame, out + i * pitch)
    for i in range(count):
        out[i * pitch + frame.d] = sqrtf(square_of(out + i * pitch, frame.d))


cdef void pack_copied(const float* copy, size pitch, const int* rows, float* tile) noexcept nogil:
    """Fill `pitch` columns of a tile with these rows, four at a time. Meanwhile fetch a tile's
    worth that follow in the list."""
    cdef const float* places[LANES]
    cdef vf quads[4]
    cdef size v, i, j
    for v in range(4):
        for i in range(LANES):
            cpu_prefetch(copy + rows[TILE + i] * pitch)
            places[i] = copy + rows[i] * pitch
        for i in range(LANES if pitch > 16 else 0):
            prefetch(copy + rows[TILE + i] * pitch + 16, 4 * pitch - 64)
        j = 0
        while j < pitch:
            for i in range(4):
                quads[i] = f_quads(places + i, j)
            zip_four(quads)
            zip_four(quads)
            for i in range(4):
                f_store(tile + (j + i) * TILE + v * LANES, quads[i])
            j += 4
        rows += LANES


cdef size list_due(const float* dues, size start, size stop, float clock, int* out) noexcept nogil:
    """List the rows that are due, from a multiple of 64. `out` has MOST_LANES places to spare."""
    cdef float clocks[64]
    cdef uint64_t due
    cdef size i, count = 0
    for i in range(64):
        clocks[i] = clock
    while start < stop:
        due = failing(dues + start, clocks) & first_bits(stop - start)
        count, start = count + list_many(due, start, out + count), start + 64
    return count


cdef uint64_t postpone(
    const Ranking* ranking, const TileCenters* centers, const int* found, const int* rows,
    float clock, float* dues, int* old,
) noexcept nogil:
    """Set the dues of a tile's rows. Return a bit for each whose label is not its `old` one.

    As in `measure_gaps`, a lead is at least sqrt(s') - sqrt(L). Here s is the runner-up's score.
    Both that and a due lose enough to make up for the index in their low bits.
    """
    cdef int tags = (1 << centers.tag_bits) - 1
    cdef float tag_error = 2 * tags * ROUNDING
    cdef vf shrink = f_set(1 - 2 * quick_error(centers.d) - tag_error), zero = f_set(0), due
    cdef float renewed[TILE]
    cdef uint64_t changed = 0
    cdef size i, v
    for i in range(TILE):
        (<float*>old)[i] = dues[rows[i]]
    for v in range(4):
        i = v * LANES
        due = f_sqrt(f_mul(f_load(ranking.seconds + i), shrink))
        due = f_add(f_sub(due, f_sqrt(f_load(ranking.limits + i))), f_set(clock))
        due = f_max(f_mul(due, f_set(1 - 4 * ROUNDING - tag_error)), zero)
        i_store(renewed + i, i_tag(f_bits(due), i_set(~tags), i_load(found + i)))
        i_store(old + i, i_and(i_load(old + i), i_set(tags)))
        changed |= <uint64_t>f_less(zero, i_float(i_xor(i_load(old + i), i_load(found + i)))) << i
    for i in range(TILE):
        dues[rows[i]] = renewed[i]
    return changed

"""Settles the rows that the coded screen leaves open, and puts the losers back under their bounds.

A row's only surviving rival wins unmeasured; several are measured, exactly if it is close.
"""
from kmeans_c._engine.rows cimport BATCH, Rows
from kmeans_c._engine.search.base cimport BLOCK
from kmeans_c._engine.search.drift cimport above, below
from kmeans_c._engine.simd.table cimport Rival, Sweep, bound_at, size


cdef struct Contest:  # exact distances waiting to be measured, and each row's best so far
    Sweep* sweep
    const Slots* slots
    size start, count
    int* found
    int rows[BATCH]
    int ids[BATCH]
    double best[BLOCK]


cdef inline void demote(Contest* c, size row, int center, float lower) noexcept nogil:
    cdef float* bound
    if c.sweep.lower != NULL:
        bound = bound_at(c.sweep, row, c.slots.group_of[center])
        bound[0] = min(bound[0], lower)


cdef int decide(Rows rows, int thread, Contest* c) except -1 nogil:
    cdef double distances[BATCH]
    cdef double distance, error = rows.skim_error
    cdef float shift
    cdef size i, row
    cdef int center
    rows.skim(thread, c.rows, c.ids, c.count, distances)
    rows.kernels.roots(distances, c.count)
    for i in range(c.count):
        row, center, distance = c.rows[i] - c.start, c.ids[i], distances[i]
        shift = c.sweep.rows.notes[row].error
        if c.best[row] < 0:
            c.best[row], c.found[row] = distance, center
        else:
            if distance < c.best[row] or (distance == c.best[row] and center < c.found[row]):
                c.best[row], distance = distance, c.best[row]
                c.found[row], center = center, c.found[row]
            demote(c, row, center, below(c.slots.frame, distance * (1 - error), shift))
        c.sweep.upper[row] = above(c.slots.frame, c.best[row] * (1 + error), shift)
    c.count = 0
    return 0


cdef int resolve(
    Rows rows, int thread, size start, Sweep* s, size count, const Slots* slots, int* found
) except -1 nogil:
    """Label the rows that have any of the sweep's `count` rivals."""
    cdef int last[BLOCK]  # each row's survivors form a list, linked through their `row`
    cdef Contest c
    cdef Rival* rival
    cdef size i, row, open_rows = 0
    cdef int contested[BLOCK]
    cdef int link
    c.sweep, c.slots, c.start, c.count, c.found = s, slots, start, 0, found
    for row in range(s.rows.count):
        last[row] = -1
    for i in range(count):
        rival = s.rivals + i
        row = rival.row
        if s.upper[row] < rival.lower:
            demote(&c, row, slots.center_at[rival.slot], rival.lower)
        else:
            rival.row, last[row], found[row] = last[row], <int>i, slots.center_at[rival.slot]
    for row in range(s.rows.count if count else 0):
        contested[open_rows] = <int>row
        open_rows += (last[row] >= 0) & (s.rivals[max(last[row], 0)].row >= 0)
    for i in range(open_rows):
        row = contested[i]
        link, c.best[row] = last[row], -1
        while link >= 0:
            c.rows[c.count] = <int>(start + row)
            c.ids[c.count] = slots.center_at[s.rivals[link].slot]
            c.count += 1
            link = s.rivals[link].row
            if c.count == BATCH:
                decide(rows, thread, &c)
    return decide(rows, thread, &c)

"""The search for wide rows or many centres: bounds per group of centres, on integer codes.

Each row keeps an upper bound on the distance to its centre, and for each group a lower bound on
the distance to the others in it. Moving centres loosen them, and only a group whose bound fails is
scored again. The first two passes score everything, as do all passes without room for bounds.
Where groups keep failing, as on embeddings, each centre becomes a group of its own.
"""
from libc.stdint cimport int64_t
from libc.string cimport memset

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Scratch, mine
from kmeans_c._engine.search.base cimport BLOCK
from kmeans_c._engine.search.coded cimport CodedSearch
from kmeans_c._engine.search.drift cimport Drift, follow, new_drift
from kmeans_c._engine.search.groups cimport group_centers
from kmeans_c._engine.search.rivals cimport Slots, resolve
from kmeans_c._engine.simd.cpu cimport shared_add
from kmeans_c._engine.simd.table cimport Note, Rival, Sweep, ceil_div, padded, size, sweep_bytes
from kmeans_c._engine.threads cimport Task

cdef size RIVALS = 1 << 15  # in one block; only masses of ties give more
cdef size GROUPED_ROWS = 1024  # on fewer, sorting the centres costs more than it saves
cdef size MOST_TERMS = <size>1 << 31  # in one block, so that Ctrl-C is heard soon
cdef double AGEING_BYTES = 60  # ageing a bound takes as long as scoring so many bytes


cdef class Bounds(CodedSearch):
    """On 16-bit codes if `fine`. Otherwise on 8-bit ones, for as long as those decide most rows."""

    cdef size whole_room, room, pitch, span, groups, most_rivals
    cdef readonly int changes  # between bounds on groups and on each centre
    cdef size first_bounded  # the pass that forms the groups, and finds their first bounds
    cdef int64_t rivalry     # the rivals of the last pass
    cdef int64_t work        # and its `Sweep.work`
    cdef double lost         # by a bound for each centre, in bytes scored for each
    cdef bint bounded
    cdef float* upper
    cdef float* lower
    cdef Scratch rivals, sweeps
    cdef Drift drift
    cdef int* slot_of
    cdef int* group_of
    cdef float* group_drift

    def __init__(self, DenseRows rows, size room, bint fine=False):
        CodedSearch.__init__(self, rows, room, fine)
        self.whole_room = room
        if self.keep:
            room -= self.stride + <size>sizeof(Note)
        self.room = room // 4 - 1  # lower bounds a row
        self.bounded = self.room > 0

    cdef prepare(self):
        self.changes, self.lost = 0, 0
        self.lay_out(False)

    cdef int lay_out(self, bint singly) except -1 with gil:
        """Make room for bounds on groups of panels, or `singly` on each centre."""
        cdef size k = self.k, n = self.rows.n
        cdef int threads = self.team.threads
        self.size_panels(k)
        self.first_bounded = max(self.passes, 1)
        self.span = ceil_div(self.panels.count, self.room if self.bounded else 1)
        self.groups = ceil_div(self.panels.count, self.span)
        self.pitch = 1 + MOST_TERMS // (k * (self.stride + 512))  # ties cost that much a centre
        self.pitch = min(self.pitch, self.block, ceil_div(n, 2 * threads))
        self.pitch, self.most_rivals = padded(self.pitch, 64), min(RIVALS, n * k) + k + 160
        if singly:
            self.span, self.groups = 0, k
        if self.bounded:
            self.upper = <float*>self.run_arena.take(
                padded(n, 64), sizeof(float) * (1 + self.groups)
            )
            self.lower = self.upper + padded(n, 64)
            self.drift = new_drift(self.run_arena, k, self.rows.d)
        self.rivals.stride = self.most_rivals * sizeof(Rival)
        self.rivals.base = <char*>self.run_arena.take(threads, self.rivals.stride)
        self.sweeps = self.run_arena.scratch(
            threads, sweep_bytes(self.pitch, self.groups, padded(k, self.kernels.lanes)), 1
        )
        self.slot_of = <int*>self.run_arena.take(2 * k, sizeof(int))
        self.group_of = self.slot_of + k
        self.group_drift = <float*>self.run_arena.take(self.groups, sizeof(float))
        return 0

    cdef int form_groups(self) except -1 with gil:
        """Starting rows say little about where centres end up, so this waits for one update."""
        cdef size slot, width = max(self.span * self.kernels.lanes, 1)
        if self.span and self.rows.n >= GROUPED_ROWS:
            group_centers(&self.centers, self.frame.origin, width, self.team, self.center_at)
        for slot in range(self.k):
            self.slot_of[self.center_at[slot]] = <int>slot
            self.group_of[self.center_at[slot]] = <int>(slot // width)
        return 0

    cdef bint too_coarse(self) noexcept nogil:
        """Whether settling the rivals costs more than scoring twice the bytes would. It does
        where many centres lie close together, as on uniform or heavy-tailed rows."""
        return (
            not self.fine and self.passes > 1 and self.whole_room >= 2 * self.stride + 56
            and self.rivalry > self.rows.n * (2 + self.k / 256.0)
        )

    cdef bint outgrown(self) noexcept nogil:
        """Whether to change to a bound for each centre, or back for good. Either costs a whole
        pass, so it waits until groups still fail after four sweeps, or as much has been lost."""
        cdef double work = <double>self.work * self.stride / (self.rows.n * self.k)
        if self.span:
            return (
                work > 5 * AGEING_BYTES and self.passes > self.first_bounded + 4
                and not self.changes and self.room >= self.k
                and self.kernels.byte_run  # with VNNI, panels are estimated to cost less
            )
        self.lost = max(self.lost + AGEING_BYTES - work, 0)
        return self.lost > self.stride

    cdef int switch_to_fine(self) except -1 with gil:
        """Bounds refer to the coded rows, so they start again too."""
        self.run_arena, self.packed = None, False
        Bounds.__init__(self, self.rows, self.whole_room, True)
        self.prepare()
        return 0

    cdef int search(self) except -1 nogil:
        cdef size k, group
        if self.too_coarse():
            self.switch_to_fine()
        elif self.outgrown():
            self.changes += 1
            self.lay_out(self.span > 0)
        self.rivalry = self.work = 0
        if self.bounded and self.passes == self.first_bounded:
            self.form_groups()
        self.source = self.centers
        self.team.run(
            <Task>Bounds.follow_centers, <void*>self, self.panels.count,
            self.team.chunk(self.panels.count, 2000 + 32 * self.rows.d, 1),
        )
        if self.bounded and self.passes:
            memset(self.group_drift, 0, self.groups * sizeof(float))
            for k in range(self.k):
                group = self.group_of[k]
                self.group_drift[group] = max(self.group_drift[group], self.drift.moved[k])
        return self.team.run(<Task>Bounds.sweep_block, <void*>self, self.rows.n, self.pitch)

    cdef int follow_centers(self, size first, size last, int thread) except -1 nogil:
        """Measure how far each centre moved, and code the panels that changed."""
        cdef size p, slot, lanes = self.kernels.lanes
        cdef bint changed
        for p in range(first, last):
            changed = not self.bounded or self.passes <= self.first_bounded
            for slot in range(p * lanes, min((p + 1) * lanes, self.k) if self.bounded else 0):
                changed |= follow(self.drift, self, self.center_at[slot])
            if changed:
                self.code_panel(thread, p)
        return 0

    cdef int sweep_block(self, size start, size stop, int thread) except -1 nogil:
        cdef int found[BLOCK]
        cdef int own[BLOCK]
        cdef float spare_upper[BLOCK]
        cdef size i, rivals, count = stop - start
        cdef Slots slots = Slots(self.center_at, self.group_of, &self.frame)
        cdef Sweep s = Sweep(
            rows=self.coded_rows(thread, start, count), panels=&self.panels, groups=self.groups,
            span=self.span, lower=NULL, upper=&spare_upper[0], drift=self.group_drift, slot=&own[0],
            rivals=<Rival*>mine(self.rivals, thread), room=self.most_rivals, work=0,
            scratch=mine(self.sweeps, thread),
        )
        if self.bounded:
            s.upper = self.upper + start
        if self.bounded and self.passes:
            s.lower = self.lower + start * self.groups
        if self.bounded and self.passes > self.first_bounded:
            for i in range(count):
                found[i] = <int>self.labels[start + i]
                own[i] = self.slot_of[found[i]]
                s.upper[i] = (s.upper[i] + self.drift.moved[found[i]]) * <float>(1 + 3e-7)
            rivals = self.kernels.sweep(&s)
        else:
            memset(found, 0, count * sizeof(int))
            rivals = self.kernels.score_all(&s)
        shared_add(&self.rivalry, rivals)
        shared_add(&self.work, s.work)
        if rivals < s.room:
            resolve(self.rows, thread, start, &s, rivals, &slots, found)
        else:
            self.start_over(thread, start, &s, &slots, found)
        self.commit(thread, start, found, count)
        return 0

    cdef int start_over(
        self, int thread, size start, Sweep* s, const Slots* slots, int* found
    ) except -1 nogil:
        """Drop a block's bounds, and label it in pieces so small that all their rivals fit."""
        cdef size left = s.rows.count
        if s.lower != NULL:
            memset(s.lower, 0, padded(left, 64) * self.groups * sizeof(float))
        s.lower = NULL
        while left:
            s.rows.count = min(s.room // self.k, left)
            resolve(self.rows, thread, start, s, self.kernels.score_all(s), slots, found)
            s.rows.codes += s.rows.count * s.rows.stride
            s.rows.notes += s.rows.count
            s.upper += s.rows.count
            start, found, left = start + s.rows.count, found + s.rows.count, left - s.rows.count
        return 0


cdef class FineBounds(Bounds):
    """On 16-bit codes: twice the bytes, and a thirtieth of the error."""

    def __init__(self, DenseRows rows, size room):
        Bounds.__init__(self, rows, room, True)


cdef class SingleBounds(Bounds):
    """Keeps a bound for each centre from first to last, if they fit. Only tests choose it."""

    cdef prepare(self):
        self.lay_out(self.room >= self.k)

    cdef bint outgrown(self) noexcept nogil:
        return False

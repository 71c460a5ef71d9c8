"""The search for wide rows or many centres: bounds per group of centres, on the 8-bit screen.

Each row keeps an upper bound on the distance to its centre, and for each group a lower bound on
the distance to the others in it. Moving centres loosen them, and only a group whose bound fails is
scored again. Without room for bounds, every pass scores everything.
"""
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcmp, memcpy, memset

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Scratch, mine
from kmeans_c._engine.rows cimport BATCH
from kmeans_c._engine.search.base cimport BLOCK
from kmeans_c._engine.search.coded cimport CodedSearch
from kmeans_c._engine.search.groups cimport group_centers
from kmeans_c._engine.simd.table cimport (
    Matrix,
    Rival,
    Sweep,
    ceil_div,
    item_bytes,
    padded,
    row_of,
    size,
)
from kmeans_c._engine.threads cimport Task

cdef size MOST_RIVALS = 1 << 19  # a block lists each centre for each row at worst


cdef struct Contest:  # exact distances waiting to be measured, and each row's best so far
    size count
    int rows[BATCH]
    int ids[BATCH]
    double best[BLOCK]
    int* found


cdef class Bounds(CodedSearch):
    cdef size room, pitch, span, groups
    cdef bint bounded  # bounds last from pass to pass...
    cdef bint aged     # ...and those of the last pass fit the present groups
    cdef float* bounds  # per block, `pitch` upper bounds and then each group's lower bounds
    cdef Scratch spare_bounds, rivals, buckets
    cdef Matrix previous
    cdef int* slot_of
    cdef int* group_of
    cdef float* drift
    cdef float* group_drift

    def __init__(self, DenseRows rows, size room):
        CodedSearch.__init__(self, rows, room)
        self.room = (room - self.stride - 16) // 4 - 1  # for lower bounds, in floats a row
        self.bounded = self.keep and self.room > 0

    cdef prepare(self):
        cdef size k = self.k, n = self.rows.n
        cdef int threads = self.team.threads
        self.size_panels(k)
        self.span = ceil_div(self.panels.count, self.room if self.bounded else 1)
        self.groups = ceil_div(self.panels.count, self.span)
        self.pitch = padded(min(self.block, ceil_div(MOST_RIVALS, k), ceil_div(n, 2 * threads)), 64)
        if self.bounded:
            self.bounds = <float*>self.run_arena.take(padded(n, self.pitch), 4 * (1 + self.groups))
            self.previous.data = <char*>self.run_arena.zeros(k * self.rows.d, sizeof(double))
        else:
            self.spare_bounds = self.run_arena.scratch(threads, self.pitch, 4 * (1 + self.groups))
        self.rivals.stride = self.pitch * k * sizeof(Rival)
        self.rivals.base = <char*>self.run_arena.take(threads, self.rivals.stride)
        self.buckets = self.run_arena.scratch(threads, 8 * self.pitch, sizeof(float))
        self.slot_of = <int*>self.run_arena.take(2 * k, sizeof(int))
        self.drift = <float*>self.run_arena.take(2 * k, sizeof(float))
        self.group_of, self.group_drift = self.slot_of + k, self.drift + k
        self.index_slots()

    cdef void index_slots(self) noexcept nogil:
        cdef size slot
        for slot in range(self.k):
            self.slot_of[self.center_at[slot]] = <int>slot
            self.group_of[self.center_at[slot]] = <int>(slot // (self.span * self.kernels.lanes))

    cdef int regroup(self) except -1 with gil:
        group_centers(&self.centers, self.span * self.kernels.lanes, self.team, self.center_at)
        self.index_slots()
        return 0

    cdef inline float above(self, double distance) noexcept nogil:
        return <float>(distance * self.frame.scale * (1 + 1e-6) + self.frame.floor)

    cdef inline float below(self, double distance) noexcept nogil:
        return <float>min(distance * self.frame.scale * (1 - 1e-6) - self.frame.floor, 1e30)

    cdef int search(self) except -1 nogil:
        cdef size k
        self.aged = self.bounded and self.passes > 0
        # Starting rows say little about where centres end up, and their bounds are soon spent.
        if self.bounded and self.passes == 1 and self.groups > 1:
            self.regroup()
            self.aged = False
        self.source = self.centers
        self.previous = Matrix(self.previous.data, self.k, self.rows.d, self.centers.single)
        self.team.run(
            <Task>Bounds.follow_centers, <void*>self, self.panels.count,
            self.team.chunk(self.panels.count, 2000 + 32 * self.rows.d, 1),
        )
        if self.aged:
            memset(self.group_drift, 0, self.groups * sizeof(float))
            for k in range(self.k):
                self.group_drift[self.group_of[k]] = max(self.group_drift[self.group_of[k]], self.drift[k])
        return self.team.run(<Task>Bounds.sweep_block, <void*>self, self.rows.n, self.pitch)

    cdef int follow_centers(self, size first, size last, int thread) except -1 nogil:
        """Measure how far each centre moved, and code the panels that changed."""
        cdef size p, slot, k, lanes = self.kernels.lanes
        cdef size length = self.rows.d * item_bytes(self.centers.single)
        cdef double square
        cdef bint changed
        for p in range(first, last):
            changed = not self.aged
            for slot in range(p * lanes, min((p + 1) * lanes, self.k) if self.bounded else 0):
                k = self.center_at[slot]
                self.drift[k] = 0
                if memcmp(row_of(&self.previous, k), row_of(&self.centers, k), length):
                    self.kernels.squares_from(
                        row_of(&self.previous, k), self.previous.single, &self.centers, k, 1, &square
                    )
                    memcpy(<void*>row_of(&self.previous, k), row_of(&self.centers, k), length)
                    self.drift[k], changed = self.above(sqrt(square)), True
            if changed:
                self.code_panel(thread, p)
        return 0

    cdef int sweep_block(self, size start, size stop, int thread) except -1 nogil:
        cdef int found[BLOCK]
        cdef int slots[BLOCK]
        cdef int homes[BLOCK]
        cdef size i, count = stop - start
        cdef float* upper = <float*>mine(self.spare_bounds, thread)
        if self.bounded:
            upper = self.bounds + start * (1 + self.groups)
        cdef Sweep s = Sweep(
            rows=self.coded_rows(thread, start, count), panels=&self.panels, count=count,
            groups=self.groups, span=self.span, pitch=self.pitch, lower=upper + self.pitch,
            upper=upper, drift=self.group_drift, slot=&slots[0], home=&homes[0],
            rivals=<Rival*>mine(self.rivals, thread), scratch=<float*>mine(self.buckets, thread),
        )
        if not self.aged:
            s.drift = NULL
            memset(s.lower, 0, self.groups * self.pitch * sizeof(float))
        if self.bounded and self.passes > 0:
            for i in range(count):
                found[i] = <int>self.labels[start + i]
                slots[i], homes[i] = self.slot_of[found[i]], self.group_of[found[i]]
                upper[i] = (upper[i] + self.drift[found[i]]) * <float>(1 + 3e-7)
        else:
            for i in range(self.pitch):
                found[i], slots[i], homes[i], upper[i] = 0, -1, -1, INFINITY
        self.resolve(thread, start, &s, self.kernels.sweep(&s), found)
        self.commit(thread, start, found, count)
        return 0

    cdef inline void demote(self, Sweep* s, size row, int center, float lower) noexcept nogil:
        """A rival that lost goes back under its group's bound."""
        cdef float* bound = s.lower + self.group_of[center] * s.pitch + row
        bound[0] = min(bound[0], lower)

    cdef int resolve(self, int thread, size start, Sweep* s, size count, int* found) except -1 nogil:
        """A row's only surviving rival wins unmeasured; several are measured exactly."""
        cdef int last[BLOCK]  # each row's survivors form a list, linked through their `row`
        cdef Contest contest
        cdef Rival* rival
        cdef size i, row
        cdef int link
        for row in range(s.count):
            last[row] = -1
        for i in range(count):
            rival = s.rivals + i
            row = rival.row
            if s.upper[row] < rival.lower:
                self.demote(s, row, self.center_at[rival.slot], rival.lower)
            else:
                rival.row, last[row], found[row] = last[row], <int>i, self.center_at[rival.slot]
        contest.count, contest.found = 0, found
        for row in range(s.count):
            link = last[row]
            if link < 0 or s.rivals[link].row < 0:
                continue
            contest.best[row] = -1
            while link >= 0:
                contest.rows[contest.count] = <int>(start + row)
                contest.ids[contest.count] = self.center_at[s.rivals[link].slot]
                contest.count += 1
                link = s.rivals[link].row
                if contest.count == BATCH:
                    self.decide(thread, start, s, &contest)
        return self.decide(thread, start, s, &contest)

    cdef int decide(self, int thread, size start, Sweep* s, Contest* contest) except -1 nogil:
        cdef double distances[BATCH]
        cdef double distance
        cdef size i, row
        cdef int center
        self.rows.measure(thread, contest.rows, contest.ids, contest.count, distances)
        self.kernels.roots(distances, contest.count)
        for i in range(contest.count):
            row, center, distance = contest.rows[i] - start, contest.ids[i], distances[i]
            if contest.best[row] < 0:
                contest.best[row], contest.found[row] = distance, center
            else:
                if distance < contest.best[row] or (
                    distance == contest.best[row] and center < contest.found[row]
                ):
                    contest.best[row], distance = distance, contest.best[row]
                    contest.found[row], center = center, contest.found[row]
                self.demote(s, row, center, self.below(distance))
            s.upper[row] = self.above(contest.best[row])
        contest.count = 0
        return 0

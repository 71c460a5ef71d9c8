"""Draws rows for k-means++ by mass: weight times `closest`, the squared distance to the picks.

A draw is defined by exact running sums in the order of the rows. Float sums decide wherever their
error bound allows.
"""
from libc.stdint cimport int64_t
from libc.string cimport memset

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport ceil_div, size
from kmeans_c._engine.threads cimport Task
from kmeans_c._engine.total cimport Total, add_weighted, as_integer


cdef class Masses:
    def __init__(self, Rows rows, closest):
        self.rows, self.closest, self.arena = rows, closest, Arena()
        self.runs = ceil_div(rows.n, RUN)
        self.groups = ceil_div(self.runs, GROUP)
        self.sums = <double*>self.arena.zeros(2 * self.groups * (GROUP + 1) + 1, 8)
        self.stale = <int64_t*>(self.sums + self.groups * GROUP)
        self.totals = self.sums + 2 * self.groups * GROUP
        self.running = self.totals + self.groups

    cdef double mass_of(self, size start, size most) noexcept nogil:
        """The mass of up to `most` rows."""
        cdef const double* weights = NULL if self.rows.weight == NULL else self.rows.weight + start
        return self.rows.kernels.mass(&self.closest[start], weights, min(most, self.rows.n - start))

    cdef int reset(self, size start, size stop, int thread) except -1 nogil:
        """Before the first pick a row's chance is its weight."""
        cdef size i
        for i in range(start * RUN, min(stop * RUN, self.rows.n)):
            self.closest[i] = 1
        for i in range(start, stop):
            self.stale[i] = True
        return 0

    cdef int reweigh(self, size start, size stop, int thread) except -1 nogil:
        cdef size group, run
        for group in range(start, stop):
            for run in range(group * GROUP, (group + 1) * GROUP):
                if self.stale[run]:
                    self.stale[run], self.sums[run] = False, Masses.mass_of(self, run * RUN, RUN)
            self.totals[group] = self.rows.kernels.mass(self.sums + group * GROUP, NULL, GROUP)
        return 0

    cdef int accumulate(self) except -1 nogil:
        """Catch up with `closest`, before any draw."""
        cdef double total = 0
        cdef size group, chunk = self.rows.team.chunk(self.groups, 100 * GROUP, 1)
        self.rows.team.run(<Task>Masses.reweigh, <void*>self, self.groups, chunk)
        for group in range(self.groups):
            total += self.totals[group]
            self.running[group + 1] = total
        return 0

    cdef object exact_mass(self, size start, size stop):
        cdef Total total
        cdef size i
        memset(&total, 0, sizeof(Total))
        for i in range(start, stop):
            add_weighted(&total, self.closest[i], self.rows.weight, i)
        return as_integer(&total)

    cdef size draw_exactly(self, double chance) except -2 with gil:
        cdef size middle, low = 0, high = self.rows.n
        total = self.exact_mass(low, high)
        if total == 0:
            return -1
        above, below = float(chance).as_integer_ratio()
        rest = total * above // below
        while high - low > 1:
            middle = (low + high) // 2
            part = self.exact_mass(low, middle)
            if part > rest:
                high = middle
            else:
                low, rest = middle, rest - part
        return low

    cdef size draw_roughly(self, double chance) noexcept nogil:
        """The row, or -1 if float sums cannot tell."""
        cdef double before, after, total = self.running[self.groups], goal = chance * total
        # A running sum has this many roundings at most, and each product may underflow.
        cdef double error = (self.groups + 2 * RUN) * 4.5e-16 * total + self.rows.n * 1e-307
        cdef size i, run, at, group = 0, span = self.groups
        while span > 1:
            group += span // 2 * (self.running[group + span // 2] <= goal)
            span -= span // 2
        cdef size last = min((group + 1) * GROUP, self.runs) - 1
        run, before = group * GROUP, self.running[group]
        while run < last and (after := before + self.sums[run]) <= goal:
            run, before = run + 1, after
        at = run * RUN
        while at + PIECE < min((run + 1) * RUN, self.rows.n):
            if (after := before + Masses.mass_of(self, at, PIECE)) > goal:
                break
            at, before = at + PIECE, after
        after = before
        for i in range(at, min(at + PIECE, self.rows.n)):
            before = after
            after += self.closest[i] * (1 if self.rows.weight == NULL else self.rows.weight[i])
            if after > goal:
                if before + error < goal < after - error:
                    return i
                break
        return -1

    cdef int draw_some(self, size start, size stop, int thread) except -1 nogil:
        cdef size i
        for i in range(start, stop):
            self.drawn[i] = <int>Masses.draw_roughly(self, self.chances[i])
        return 0

    cdef int draw(self, const double* chances, size count, int* drawn) except -1 nogil:
        """For each chance, the first row at which the running mass passes that share of the total;
        -1 if there is no mass."""
        cdef size i, chunk = ceil_div(count, self.rows.team.threads if self.groups > 8 else 1)
        self.accumulate()
        self.chances, self.drawn = chances, drawn
        self.rows.team.run(<Task>Masses.draw_some, <void*>self, count, chunk)
        for i in range(count):
            if drawn[i] < 0:
                drawn[i] = <int>self.draw_exactly(chances[i])
        return 0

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
        self.sums = <double*>self.arena.take(3 * self.runs + 1, 8)
        self.stale = <int64_t*>(self.sums + self.runs)
        self.running = self.sums + 2 * self.runs

    cdef size rows_in(self, size run) noexcept nogil:
        return min(<size>RUN, self.rows.n - run * RUN)

    cdef int reset(self, size start, size stop, int thread) except -1 nogil:
        """Before the first pick a row's chance is its weight."""
        cdef size i
        for i in range(start * RUN, min(stop * RUN, self.rows.n)):
            self.closest[i] = 1
        for i in range(start, stop):
            self.stale[i] = True
        return 0

    cdef int reweigh(self, size start, size stop, int thread) except -1 nogil:
        cdef const double* weights = self.rows.weight
        cdef size run
        for run in range(start, stop):
            if self.stale[run]:
                self.stale[run], self.sums[run] = False, self.rows.kernels.mass(
                    &self.closest[run * RUN], NULL if weights == NULL else weights + run * RUN,
                    Masses.rows_in(self, run),
                )
        return 0

    cdef int accumulate(self) except -1 nogil:
        """Catch up with `closest`, before any draw."""
        cdef double total = 0
        cdef size run
        self.rows.team.run(
            <Task>Masses.reweigh, <void*>self, self.runs, self.rows.team.chunk(self.runs, 100, 8)
        )
        self.running[0] = 0
        for run in range(self.runs):
            total += self.sums[run]
            self.running[run + 1] = total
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

    cdef size draw(self, double chance) except -2 nogil:
        """The first row at which the running mass passes chance * total; -1 if there is no mass."""
        cdef double before, after, total = self.running[self.runs], goal = chance * total
        # A running sum has this many roundings at most, and each product may underflow.
        cdef double error = (self.runs + 2 * RUN) * 4.5e-16 * total + self.rows.n * 1e-307
        cdef size i, middle, low = 0, high = self.runs
        while high - low > 1:
            middle = (low + high) // 2
            if self.running[middle] > goal:
                high = middle
            else:
                low = middle
        after = self.running[low]
        for i in range(low * RUN, low * RUN + Masses.rows_in(self, low)):
            before = after
            after += self.closest[i] * (1 if self.rows.weight == NULL else self.rows.weight[i])
            if after > goal:
                if before + error < goal < after - error:
                    return i
                break
        return self.draw_exactly(chance)

"""Mini-batch centres for wide sparse rows, where touching every centre's cell would swamp a batch.

A centre is held as a sum S and a weight W, so a step costs only what the batch stores. All
arithmetic is float64 in a fixed order, and has the same bits everywhere.
"""
import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena, Scratch, mine
from kmeans_c._engine.simd.cpu cimport cpu_prefetch
from kmeans_c._engine.simd.table cimport size
from kmeans_c._engine.threads cimport Task, Team

cdef double UNIT = 2.0 ** -53


cdef class Tally:
    """Over the rows of a checked CSR matrix. `seen` holds W, and is updated in place."""

    cdef const double[::1] values
    cdef const int[::1] columns
    cdef const int64_t[::1] starts
    cdef double[::1] seen
    cdef double[:, ::1] sums   # d x K; where W is zero, the starting centre
    cdef double[::1] squares   # |S|^2, kept up cell by cell...
    cdef double[::1] slack     # ...and wrong by at most UNIT times this
    cdef int[:, ::1] used      # each centre's non-zero columns, while there is room to list them
    cdef int64_t[::1] listed
    cdef size k, d
    cdef Team team
    cdef Arena arena
    cdef Scratch scores
    # For the batch being labelled:
    cdef const int64_t[::1] which
    cdef int64_t[::1] labels
    cdef double[::1] pull, square, distances, margins
    cdef double loosest, longest

    def __init__(self, values, columns, starts, centers, seen, Team team):
        cdef const double[:, ::1] given = np.asarray(centers, np.float64)
        cdef size k, j
        self.values, self.columns, self.starts, self.seen = values, columns, starts, seen
        self.k, self.d = centers.shape
        self.sums, self.used = np.zeros((self.d, self.k)), np.empty(centers.shape, np.intc)
        self.squares, self.slack, self.pull, self.square = np.zeros((4, self.k))
        self.listed, self.team, self.arena = np.zeros(self.k, np.int64), team, Arena()
        self.scores = self.arena.scratch(team.threads, self.k, sizeof(double))
        for k in range(self.k):
            for j in range(self.d):
                if given[k, j] != 0:
                    self.edit(k, j, given[k, j])

    cdef inline void edit(self, size k, size column, double gain) noexcept nogil:
        cdef double old = self.sums[column, k], new = old + gain, change = (new - old) * (new + old)
        if old == 0 and self.listed[k] < self.d:
            self.used[k, self.listed[k]] = <int>column
            self.listed[k] += 1
        self.sums[column, k] = new
        self.squares[k] += change
        self.slack[k] += fabs(self.squares[k]) + 3 * fabs(change)

    cdef void add(self, size k, size row, double weight) noexcept nogil:
        cdef size i
        for i in range(self.starts[row], self.starts[row + 1]):
            self.edit(k, self.columns[i], weight * self.values[i])

    cdef void clear(self, size k) noexcept nogil:
        cdef size i
        for i in range(self.listed[k]):
            self.sums[i if self.listed[k] == self.d else self.used[k, i], k] = 0
        self.squares[k], self.slack[k], self.listed[k] = 0, 0, 0

    cdef double dot(self, size k, size row) noexcept nogil:
        cdef double total = 0
        cdef size i
        for i in range(self.starts[row], self.starts[row + 1]):
            total += self.values[i] * self.sums[self.columns[i], k]
        return total

    cdef double length(self, size row) noexcept nogil:
        cdef double total = 0
        cdef size i
        for i in range(self.starts[row], self.starts[row + 1]):
            total += self.values[i] * self.values[i]
        return total

    cdef int label_chunk(self, size start, size stop, int thread) except -1 nogil:
        """Score by |c|^2 - 2 x.c. For a row of m cells, the dot product, the division S / W and
        the exact formula itself err by under (m + 16) u (|x| + |c|)^2; `slack` covers |c|^2."""
        cdef double* score = <double*>mine(self.scores, thread)
        cdef const double* column
        cdef const double* ahead
        cdef double value, best, second, own
        cdef size i, at, k, first, last, winner, count = self.k
        for i in range(start, stop):
            first, last = self.starts[self.which[i]], self.starts[self.which[i] + 1]
            for k in range(count):
                score[k] = 0
            for at in range(first, last):
                value, column = self.values[at], &self.sums[self.columns[at], 0]
                ahead = &self.sums[self.columns[min(at + 2, last - 1)], 0]
                for k in range(0, min(count, 128), 8):
                    cpu_prefetch(ahead + k)
                for k in range(count):
                    score[k] += value * column[k]
            best, second, winner = INFINITY, INFINITY, 0
            for k in range(count):
                value = self.square[k] + score[k] * self.pull[k]
                if value < second:
                    second = max(value, best)
                    if value < best:
                        best, winner = value, k
            own = self.length(self.which[i])
            value = 4 * UNIT * (self.loosest + (last - first + 16) * (own + self.longest)) + 1e-290
            self.labels[i] = winner if second - best > value else -1
            self.distances[i], self.margins[i] = own + best, value
        return 0

    def label(self, const int64_t[::1] which, int64_t[::1] labels):
        """Label the rows, with -1 where rounding could reverse a close call.

        Returns their inertia, or None if rounding could have reached its sixth digit.
        """
        cdef double scale, inertia = 0, error = 0
        cdef size i, k, n = which.shape[0]
        self.which, self.labels, self.loosest, self.longest = which, labels, 0, 0
        self.distances, self.margins = np.empty((2, n))
        with nogil:
            for k in range(self.k):
                scale = 1 / max(self.seen[k], 1)
                self.pull[k], self.square[k] = -2 * scale, self.squares[k] * scale * scale
                self.loosest = max(self.loosest, self.slack[k] * scale * scale)
                self.longest = max(self.longest, self.square[k])
            self.team.run(
                <Task>Tally.label_chunk, <void*>self, n, self.team.chunk(n, 200 + 20 * self.k, 16)
            )
            for i in range(n):
                inertia += self.distances[i]
                error += self.margins[i]
        return inertia if error < 1e-6 * inertia else None

    def learn(self, const int64_t[::1] which, const int64_t[::1] labels):
        """Add the rows to their centres, and return the summed squared shift.

        It comes from sums that cancel, so their rounding is added: no run may stop on noise.
        """
        cdef double[::1] overlap = np.zeros(self.k)  # S.S', for the sums before and after
        cdef double[::1] squares = self.squares.copy(), seen = self.seen.copy()
        cdef double[::1] slack = self.slack.copy()
        cdef double before, after, shift = 0
        cdef size i, k
        with nogil:
            for i in range(which.shape[0]):
                overlap[labels[i]] += self.dot(labels[i], which[i])
            for i in range(which.shape[0]):
                k = labels[i]
                if self.seen[k] == 0:
                    self.clear(k)
                self.add(k, which[i], 1)
                self.seen[k] += 1
            for k in range(self.k):
                before, after = max(seen[k], 1), self.seen[k]
                if after > seen[k]:
                    overlap[k] += squares[k] if seen[k] else 0
                    shift += squares[k] / before / before - 2 * overlap[k] / before / after
                    shift += (self.squares[k] + 8 * UNIT * self.slack[k]) / after / after
                    shift += 8 * UNIT * slack[k] / before / before
        return shift

    def restart(self, const int64_t[::1] clusters, const int64_t[::1] which, double weight):
        """Make each of these centres its row, with this weight. Return the shift, as above."""
        cdef double old, new = max(weight, 1), shift = 0
        cdef size i, k
        for i in range(which.shape[0]):
            k, old = clusters[i], max(self.seen[clusters[i]], 1)
            shift += (self.squares[k] / old - 2 * self.dot(k, which[i])) / old
            shift += self.length(which[i]) + 8 * UNIT * self.slack[k] / old / old
            self.clear(k)
            self.add(k, which[i], new)
            shift += 8 * UNIT * self.slack[k] / new / new
        return shift

    def centers(self):
        """The centres, as a new K x d array."""
        result = np.zeros((self.k, self.d))
        cdef double[:, ::1] out = result
        cdef size i, j, k
        for k in range(self.k):
            for i in range(self.listed[k]):
                j = i if self.listed[k] == self.d else self.used[k, i]
                out[k, j] = self.sums[j, k] / max(self.seen[k], 1)
        return result

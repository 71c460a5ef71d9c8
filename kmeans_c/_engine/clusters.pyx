"""Where a clustering could use more centres, and which ones it could spare.

Every figure comes from exact distances, summed in the order of the rows, so none depends on the
threads, the instruction set or the search.
"""
import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memset

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport BATCH, Centers, Rows, count_from
from kmeans_c._engine.simd.table cimport Matrix, row_of, size
from kmeans_c._engine.sums cimport Sums
from kmeans_c._engine.threads cimport Task

cdef enum:
    FREE, GROWN, GONE


cdef class Clusters:
    """A copy of the clusters of a pass that was last assigned to `centers`, with their means.

    `empty(n, dtype)` makes each array that has an item for every row.
    """

    def __init__(self, data, Centers centers, empty):
        cdef Rows rows = data.rows
        cdef Sums sums = data.sums
        self.rows, self.unit, self.k, self.empty = rows, sums.unit, sums.k, empty
        self.per_weight = 0.5 ** int(rows.n).bit_length()
        if rows.weights is not None:
            self.per_weight /= max(float(rows.weights.max()), 1e-300)
        self.means, self.arena = Centers(centers.array.astype(np.float64)), Arena()
        self.squares = empty(rows.n, np.float64)
        self.labels = labels = empty(rows.n, np.intc)
        labels[:] = data.labels()
        self.masses = <double*>self.arena.take(2 * self.k, sizeof(double))
        self.errors, self.near = self.masses + self.k, min(<size>NEAR, self.k - 1)
        with nogil:
            sums.update(&self.means.matrix)
            self.measure()

    cdef int measure(self) except -1 nogil:
        cdef size i
        cdef double weight
        self.rows.aim(&self.means.matrix)
        self.rows.team.run(
            <Task>Clusters.measure_rows, <void*>self, self.rows.n,
            self.rows.team.chunk(self.rows.n, self.rows.cycles, 16),
        )
        memset(self.masses, 0, 2 * self.k * sizeof(double))
        for i in range(self.rows.n):
            weight = weight_of(self, i)
            self.masses[self.labels[i]] += weight
            self.errors[self.labels[i]] += weight * self.squares[i]
        self.error = 0
        for i in range(self.k):
            self.error += self.errors[i]
            if self.unit:  # the sum of weight times cosine
                self.masses[i] = max(self.masses[i] - self.errors[i] / 2, 0)
        return 0

    cdef int measure_rows(self, size start, size stop, int thread) except -1 nogil:
        cdef int which[BATCH]
        cdef size count
        while start < stop:
            count = min(<size>BATCH, stop - start)
            count_from(start, count, which)
            self.rows.measure(thread, which, &self.labels[start], count, &self.squares[start])
            start += count
        return 0

    cdef find_neighbours(self):
        if self.neighbours == NULL:
            self.neighbours = <Neighbour*>self.arena.take(self.k * self.near, sizeof(Neighbour))
            with nogil:
                self.rows.team.run(
                    <Task>Clusters.list_neighbours, <void*>self, self.k,
                    self.rows.team.chunk(self.k, self.k * (8 + self.rows.d / 3.0), 1),
                )

    cdef int list_neighbours(self, size start, size stop, int thread) except -1 nogil:
        cdef const Matrix* centers = &self.means.matrix
        cdef double squares[BATCH]
        cdef Neighbour* best
        cdef size k, other, place, found
        for k in range(start, stop):
            best, found = self.neighbours + k * self.near, 0
            for other in range(self.k):
                if other % BATCH == 0:
                    self.rows.kernels.squares_from(
                        row_of(centers, k), False, centers, other,
                        min(<size>BATCH, self.k - other), squares,
                    )
                if other == k or (
                    found == self.near and squares[other % BATCH] >= best[found - 1].square
                ):
                    continue
                found += found < self.near
                place = found - 1
                while place and best[place - 1].square > squares[other % BATCH]:
                    best[place] = best[place - 1]
                    place -= 1
                best[place] = Neighbour(squares[other % BATCH], <int>other)
        return 0

    def centers(self):
        """The means, as a new array in the type of the centres."""
        return self.means.array.astype(np.float32 if self.rows.single else np.float64)

    cdef draw(self, const int64_t[::1] which, rng):
        """A row from each of these clusters, drawn by its share of the cluster's error."""
        cdef const double[::1] chances = rng.random(which.shape[0])
        cdef Arena arena = Arena()
        cdef double* left = <double*>arena.take(self.k, sizeof(double))
        cdef int* picks = <int*>arena.zeros(self.k, sizeof(int))
        cdef size row, k
        cdef double share
        with nogil:
            for k in range(self.k):
                left[k] = -1
            for k in range(which.shape[0]):
                left[which[k]] = chances[k] * self.errors[which[k]]
            for row in range(self.rows.n):
                k = self.labels[row]
                if left[k] >= 0:
                    share = weight_of(self, row) * self.squares[row]
                    left[k] -= share
                    if share > 0:
                        picks[k] = <int>row
        return self.rows.take([picks[which[k]] for k in range(which.shape[0])])

    def far_rows(self, size count, double noise, rng):
        """A row from each of the `count` clusters with most error.

        For the ranking, each error grows by a random factor between 1 and 1 + noise.
        """
        cdef size k
        scores = rng.random(self.k)
        cdef double[::1] ranks = scores
        for k in range(self.k):
            ranks[k] = -self.errors[k] * (1 + noise * ranks[k])
        return self.draw(scores.argsort(kind="stable")[:count], rng)

    def shaken(self, size count, rng):
        """The centres, with a random one and its `count` nearest each put on one of its rows."""
        cdef size i, k = int(rng.random() * self.k)
        self.find_neighbours()
        which = np.array(
            [k] + [self.neighbours[k * self.near + i].id for i in range(min(count, self.near))],
            np.int64,
        )
        result = self.centers()
        result[which] = self.draw(which, rng)
        return result

    def merged(self, size count, double noise, rng):
        """The centres that are left when the `count` cheapest to spare have joined a neighbour.

        A cluster merges once at most, while others are left. Costs get `noise` as in `far_rows`.
        """
        cdef size k, i, d = self.rows.d
        cdef const double[::1] chances = rng.random(self.k)
        scores = np.empty(self.k)
        cdef double[::1] costs = scores
        cdef Arena arena = Arena()
        cdef Neighbour* partners = <Neighbour*>arena.take(self.k, sizeof(Neighbour))
        cdef char* states = <char*>arena.zeros(self.k, 1)
        cdef Neighbour other
        cdef double cost, a, b
        cdef bint both_free
        self.find_neighbours()
        for k in range(self.k):
            for i in range(self.near):
                other = self.neighbours[k * self.near + i]
                cost = joint_cost(self.masses[k], self.masses[other.id], other.square, self.unit)
                if i == 0 or cost < costs[k]:
                    costs[k], partners[k] = cost, other
            costs[k] *= 1 + noise * chances[k]
        cdef const int64_t[::1] order = scores.argsort(kind="stable")
        result = self.means.array.copy()
        cdef double[:, ::1] out = result
        for i in range(2 * self.k):
            k = order[i % self.k]
            other = partners[k]
            both_free = states[k] == FREE and states[other.id] == FREE
            if count and (both_free or (i >= self.k and states[k] != GONE)):
                count -= 1
                if both_free:
                    a, b, states[other.id] = self.masses[other.id], self.masses[k], GROWN
                    blend(
                        &out[other.id, 0], a, &out[k, 0], b,
                        joint_mass(a, b, other.square, self.unit), d,
                    )
                states[k] = GONE
        kept = result.take([k for k in range(self.k) if states[k] != GONE], 0)
        return kept.astype(np.float32) if self.rows.single else kept

    def sample(self, size count, rng):
        """Up to `count` rows, ascending, with weights that make them stand for all the rows.

        Half the draws follow the error, and half are shared equally among the clusters, so that
        neither far rows nor small clusters are missed.
        """
        cdef const double[::1] chances = rng.random(count)
        rows = np.empty(count, np.int64)
        cdef int64_t[::1] which = rows
        weights = np.empty(count)
        cdef double[::1] stands_for = weights
        cdef double weight, share, mass, reached = 0
        cdef size row, before, drawn = 0, found = 0
        with nogil:
            for row in range(self.rows.n):
                weight, mass, before = weight_of(self, row), self.masses[self.labels[row]], drawn
                if self.unit:
                    mass += self.errors[self.labels[row]] / 2
                if weight > 0:
                    share = weight / mass / self.k
                    share += weight * self.squares[row] / self.error if self.error else share
                    reached += share * count / 2
                while drawn < count and drawn + chances[drawn] < reached:
                    drawn += 1
                if drawn > before:
                    which[found], stands_for[found] = row, (drawn - before) * (weight / share)
                    found += 1
        return rows[:found], weights[:found]

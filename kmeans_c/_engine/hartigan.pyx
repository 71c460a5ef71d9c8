"""Moves single rows between clusters, counting the shift of both centres (Hartigan, 1975).

A row can gain by joining a centre that is not its nearest, so this goes on where Lloyd's loop
stops. Each round lists such rows in parallel, then moves them in order.
"""
import numpy as np

from libc.string cimport memset

from kmeans_c._engine.clusters cimport Clusters, Neighbour, blend, joint_cost, joint_mass, weight_of
from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport Matrix, size
from kmeans_c._engine.threads cimport Task

cdef double MARGIN = 1e-9  # a gain, or what a row leaves of its cluster, must be above rounding
cdef double CLOSE = 1.3    # a row whose other clusters all cost more than this ratio is left alone

cdef enum:
    STAYS = -1
    SETTLED = -2


cdef class Mover:
    cdef Clusters clusters
    cdef Rows rows
    cdef Arena arena
    cdef int* labels
    cdef int[::1] offers  # per row, the cluster that it would gain by joining, if any
    cdef int* changed  # per cluster, the first round that has not seen it as it is
    cdef char* stirred  # per cluster, whether this round has not seen it or a neighbour
    cdef double* values  # one row
    cdef double lightest
    cdef int round

    def __init__(self, Clusters clusters):
        self.clusters, self.rows, self.arena = clusters, clusters.rows, Arena()
        self.labels, self.offers = &clusters.labels[0], clusters.empty(self.rows.n, np.intc)
        self.changed = <int*>self.arena.zeros(clusters.k, sizeof(int) + 1)
        self.stirred = <char*>(self.changed + clusters.k)
        self.values = <double*>self.arena.take(self.rows.d, sizeof(double))

    cdef inline double saving(self, int own, double weight, double square) noexcept nogil:
        """What a cluster saves when a row leaves. Its last row stays."""
        cdef double mass = self.clusters.masses[own]
        if mass - weight <= MARGIN * mass:
            return 0
        return -joint_cost(mass, -weight, square, self.clusters.unit) * (1 - MARGIN)

    cdef int best_offer(self, int thread, int row) except -3 nogil:
        cdef int own = self.labels[row], offer = STAYS if self.round else SETTLED
        cdef const Neighbour* near = self.clusters.neighbours + own * self.clusters.near
        cdef bint fresh = self.changed[own] >= self.round
        cdef double* known = &self.clusters.squares[row]
        cdef double square, cost, weight = weight_of(self.clusters, row)
        cdef size i
        if fresh and self.round:
            self.rows.measure_row(thread, row, own, 1, known)
        cdef double saving = self.saving(own, weight, known[0])
        cdef double least = saving if self.round else CLOSE * saving
        if not saving > 0:
            return STAYS
        # A row at r from its centre and s from another has them at most r + s apart, and
        # (r + s)^2 <= 2 (r^2 + s^2). For s^2, take the most at which the lightest cluster wins.
        cdef double reach = 2 * (known[0] + least / weight + least / self.lightest)
        for i in range(self.clusters.near):
            if near[i].square > reach:
                break
            if fresh or self.changed[near[i].id] >= self.round:
                self.rows.measure_row(thread, row, near[i].id, 1, &square)
                cost = joint_cost(
                    self.clusters.masses[near[i].id], weight, square, self.clusters.unit
                )
                if cost < least:
                    least, offer = cost, near[i].id if cost < saving else STAYS
        return offer

    cdef int list_offers(self, size start, size stop, int thread) except -1 nogil:
        cdef size row
        for row in range(start, stop):
            if self.round and self.offers[row] == SETTLED:
                continue
            self.offers[row] = STAYS
            if self.stirred[self.labels[row]]:
                self.offers[row] = self.best_offer(thread, <int>row)
        return 0

    cdef void shift(self, int k, double weight, double square) noexcept nogil:
        """Add the row in `values` to a cluster, or with a negative weight take it out."""
        cdef double* mean = <double*>self.clusters.means.matrix.data + k * self.rows.d
        cdef double mass = self.clusters.masses[k]
        cdef double joint = joint_mass(mass, weight, square, self.clusters.unit)
        self.clusters.masses[k], self.changed[k] = joint, self.round + 1
        blend(mean, mass, self.values, weight, joint, self.rows.d)

    cdef bint move(self, int row, int other) noexcept nogil:
        """Take up an offer if it still gains, after the moves before it."""
        cdef int own = self.labels[row]
        cdef double before, after, cost, weight = weight_of(self.clusters, row)
        cdef const Matrix* means = &self.clusters.means.matrix
        memset(self.values, 0, self.rows.d * sizeof(double))
        self.rows.copy_row(row, self.values)
        self.rows.kernels.squares_from(self.values, False, means, own, 1, &before)
        self.rows.kernels.squares_from(self.values, False, means, other, 1, &after)
        cost = joint_cost(self.clusters.masses[other], weight, after, self.clusters.unit)
        if not cost < self.saving(own, weight, before):
            return False
        self.shift(own, -weight, before)
        self.shift(other, weight, after)
        self.labels[row] = other
        return True

    cdef size run_round(self) except -1 nogil:
        cdef size k, i, row, moved = 0, near = self.clusters.near
        cdef double cycles = 4 * self.rows.cycles
        self.lightest = self.clusters.masses[0]
        for k in range(self.clusters.k):
            self.lightest = min(self.lightest, self.clusters.masses[k])
            self.stirred[k] = self.changed[k] >= self.round
            for i in range(k * near, (k + 1) * near):
                self.stirred[k] |= self.changed[self.clusters.neighbours[i].id] >= self.round
        self.rows.aim(&self.clusters.means.matrix)
        self.rows.team.run(
            <Task>Mover.list_offers, <void*>self, self.rows.n,
            self.rows.team.chunk(self.rows.n, cycles, 16),
        )
        for row in range(self.rows.n):
            if self.offers[row] >= 0 and self.move(<int>row, self.offers[row]):
                moved += 1
                if moved % 64 == 0:
                    self.rows.team.attend()
        self.round += 1
        return moved


def move_rows(Clusters clusters, size rounds):
    """Improve the clusters in place, for up to so many rounds. Return whether any row moved."""
    cdef Mover mover = Mover(clusters)
    cdef bint moved = False
    clusters.find_neighbours()
    with nogil:
        while mover.round < rounds and mover.run_round():
            moved = True
        if moved:
            clusters.neighbours = NULL
            clusters.measure()
    return moved

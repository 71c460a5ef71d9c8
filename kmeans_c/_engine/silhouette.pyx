"""Each row's mean distance to its own cluster and to the nearest other, in linear memory.

Rows are sorted by cluster and cut into pieces, each within one cluster. Every two pieces meet
once, and their distances serve both. A row takes its sums in the order of the pieces, so it needs
only one running total, and the threads cannot change a bit.
"""
import numpy as np

from libc.math cimport INFINITY
from libc.string cimport memset

from kmeans_c._engine.rows cimport Centers, Rows
from kmeans_c._engine.simd.table cimport size
from kmeans_c._engine.threads cimport Task

cdef enum:
    PIECE = 128          # the most rows in one
    PIECE_CELLS = 1 << 15  # so that a piece stays in the cache
    SPARSE_CELLS = 1 << 21


cdef class Meetings:
    cdef Rows rows
    cdef bint roots
    cdef const int[::1] order
    cdef const size[::1] starts   # of each piece in `order`, and the end
    cdef const size[::1] cluster  # of each piece, and -1
    cdef const size[::1] sizes    # of each cluster
    cdef size host                # the piece that meets itself and all later ones
    cdef double[:, ::1] owed      # per later piece, its sums for the host's rows
    cdef double[::1] running, own, other

    cdef void credit(self, size piece, size source, const double* sums) noexcept nogil:
        """Give each row of a piece the sum of its distances to the piece `source`."""
        cdef size i, start = self.starts[piece], cluster = self.cluster[source]
        for i in range(start, self.starts[piece + 1]):
            self.running[i] += sums[i - start]
        if self.cluster[source + 1] == cluster:
            return
        for i in range(start, self.starts[piece + 1]):
            if self.cluster[piece] == cluster:
                self.own[i] = self.running[i] / max(self.sizes[cluster] - 1, 1)
            else:
                self.other[i] = min(self.other[i], self.running[i] / self.sizes[cluster])
            self.running[i] = 0

    cdef int meet(self, size start, size stop, int thread) except -1 nogil:
        cdef double distances[PIECE]
        cdef double sums[PIECE]
        cdef size piece, i, first, count = self.starts[self.host + 1] - self.starts[self.host]
        for piece in range(self.host + start, self.host + stop):
            first = self.starts[piece]
            memset(&self.owed[piece, 0], 0, count * sizeof(double))
            for i in range(self.starts[piece + 1] - first):
                self.rows.measure_row(thread, self.order[first + i], 0, count, distances)
                if self.roots:
                    self.rows.kernels.roots(distances, count)
                sums[i] = add_to(&self.owed[piece, 0], distances, count)
            self.credit(piece, self.host, sums)
        return 0


cdef inline double add_to(double* totals, const double* values, size count) noexcept nogil:
    """Add each value to its total, and return their sum. Four running sums hide the latency."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef size i
    for i in range(count):
        totals[i] += values[i]
    i = 0
    while i + 4 <= count:
        a, b, c, d = a + values[i], b + values[i + 1], c + values[i + 2], d + values[i + 3]
        i += 4
    for i in range(i, count):
        a += values[i]
    return (a + b) + (c + d)


def mean_distances(Rows rows, order, sizes, bint roots):
    """For the rows in `order`, which lists clusters of these sizes in turn: the mean distance to
    the rest of their own cluster, and the least to another. Without `roots`, of the squares."""
    cdef Meetings job = Meetings()
    cdef Centers host
    cdef size piece, chunk
    cdef size step = min(max((SPARSE_CELLS if rows.sparse else PIECE_CELLS) // rows.d, 8), PIECE)
    counts = -(-sizes // step)
    cluster = np.repeat(np.arange(len(sizes)), counts)
    within = np.arange(len(cluster)) - (counts.cumsum() - counts)[cluster]
    starts = np.append((sizes.cumsum() - sizes)[cluster] + step * within, len(order))
    cdef size pieces = len(cluster), longest = min(step, sizes.max())

    job.rows, job.roots, job.order, job.sizes = rows, roots, order.astype(np.intc), sizes
    job.starts, job.cluster = starts, np.append(cluster, -1)
    job.owed, job.running = np.empty((pieces, longest)), np.zeros(len(order))
    job.own = own = np.empty(len(order))
    job.other = other = np.full(len(order), INFINITY)
    for job.host in range(pieces):
        host = Centers(rows.take(order[starts[job.host]:starts[job.host + 1]].tolist()))
        with nogil:
            rows.aim(&host.matrix)
            chunk = rows.team.chunk(
                pieces - job.host, rows.cycles * host.matrix.count * job.order.shape[0] / pieces, 1
            )
            rows.team.run(<Task>Meetings.meet, <void*>job, pieces - job.host, chunk)
            for piece in range(job.host + 1, pieces):
                job.credit(job.host, piece, &job.owed[piece, 0])
    return own, other

"""Each row's mean distance to its own cluster and to the nearest other, in linear memory.

Rows are sorted by cluster and cut into pieces, each within one cluster. Every two pieces meet
once, and their distances serve both. A row takes its sums in the order of the pieces, so it needs
only one running total, and the threads cannot change a bit.
"""
import numpy as np

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.rows cimport Centers, Rows
from kmeans_c._engine.simd.table cimport BLOCK_ROWS, Row, ceil_div, padded, size
from kmeans_c._engine.threads cimport Task

cdef enum:
    PIECE = 128             # the most rows in one...
    PIECE_CELLS = 1 << 21   # ...and about the most values, once it is dense
    GROUP = 2 * BLOCK_ROWS  # rows measured at a time; at least 16
    CACHED_CELLS = 1 << 15  # so much of the host stays in the cache for a whole group


cdef class Meetings:
    cdef Rows rows
    cdef bint roots
    cdef Centers centers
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

    cdef welcome(self, host):
        """Take the host's rows, as a dense array."""
        self.centers = Centers(host)
        with nogil:
            self.rows.aim(&self.centers.matrix)

    cdef int measure(
        self, int thread, const int* which, size some, size count, double* out
    ) except -1 nogil:
        """The squares from up to GROUP rows to the host's, each row's padded to 16."""
        cdef size r
        for r in range(some):
            self.rows.measure_row(thread, which[r], 0, count, out + r * padded(count, 16))
        return 0

    cdef int meet(self, size start, size stop, int thread) except -1 nogil:
        cdef double block[GROUP * PIECE]
        cdef double sums[PIECE]
        cdef double* distances
        cdef size piece, i, first, length, some
        cdef size count = self.starts[self.host + 1] - self.starts[self.host]
        for piece in range(self.host + start, self.host + stop):
            first, length = self.starts[piece], self.starts[piece + 1] - self.starts[piece]
            memset(&self.owed[piece, 0], 0, count * sizeof(double))
            for i in range(length):
                if i % GROUP == 0:
                    some = min(length - i, <size>GROUP)
                    self.measure(thread, &self.order[first + i], some, count, block)
                distances = block + i % GROUP * padded(count, 16)
                if self.roots:
                    self.rows.kernels.roots(distances, count)
                sums[i] = add_to(&self.owed[piece, 0], distances, count)
            self.credit(piece, self.host, sums)
        return 0


cdef class DenseMeetings(Meetings):
    """Squares from dot products, with the host's rows in the SIMD lanes.

    The origin is the host's first row, so few of them cancel. Those get the exact distance.
    """

    cdef double[::1] origin
    cdef double[:, ::1] columns   # per 16 of the host's rows
    cdef double[:, ::1] visitors  # per thread, a group

    cdef welcome(self, host):
        cdef size d = self.rows.d, count = len(host)
        Meetings.welcome(self, host)
        self.origin = host[0].astype(np.float64)
        if self.host == 0:
            self.columns = np.empty((ceil_div(self.owed.shape[1], 16), 16 * (d + 1)))
            self.visitors = np.zeros((self.rows.team.threads, GROUP * (d + 1) + 16))
        with nogil:
            self.rows.team.run(
                <Task>DenseMeetings.seat, <void*>self, ceil_div(count, 16),
                self.rows.team.chunk(ceil_div(count, 16), 64 * d, 1),
            )

    cdef int seat(self, size first, size last, int thread) except -1 nogil:
        """Interleave the host's rows, taking 16 at a time. Spare lanes hold zeros."""
        cdef double* points = &self.visitors[thread, 0]
        cdef size panel, part, r, j, start, some, length = self.rows.d + 1
        cdef size lanes = self.rows.kernels.lanes
        for panel in range(first, last):
            start = self.starts[self.host] + 16 * panel
            some = min(self.starts[self.host + 1] - start, 16)
            self.recenter(thread, &self.order[start], some, points)
            memset(points + some * length, 0, (16 - some) * length * sizeof(double))
            for part in range(16 // lanes):
                start = part * lanes * length
                for j in range(length):
                    for r in range(lanes):
                        self.columns[panel, start + j * lanes + r] = points[start + r * length + j]
        return 0

    cdef void recenter(self, int thread, const int* which, size count, double* out) noexcept nogil:
        """Write each row less the origin, and then its squared length."""
        cdef size r, j, d = self.rows.d
        cdef const double* origin = &self.origin[0]
        cdef bint single = self.rows.single
        cdef Row row
        for r in range(count):
            (<DenseRows>self.rows).fetch(thread, which + r, 1, &row)
            self.rows.kernels.squares_from(row, single, &self.centers.matrix, 0, 1, out + d)
            if single:  # apart, so that both loops become vectors
                for j in range(d):
                    out[j] = (<const float*>row)[j] - origin[j]
            else:
                for j in range(d):
                    out[j] = (<const double*>row)[j] - origin[j]
            out += d + 1

    cdef int measure(
        self, int thread, const int* which, size some, size count, double* out
    ) except -1 nogil:
        cdef double* visitors = &self.visitors[thread, 0]
        cdef double block[BLOCK_ROWS * PIECE]
        cdef size r, i, width, at = 0, d = self.rows.d, pitch = padded(count, 16)
        cdef bint doubts = False
        self.recenter(thread, which, some, visitors)
        while at < pitch:
            width = min(padded(CACHED_CELLS // d + 1, 16), pitch - at)
            for r in range(some):
                if r % BLOCK_ROWS == 0:
                    doubts |= self.rows.kernels.block_squares(
                        visitors + r * (d + 1), &self.columns[at // 16, 0], d, width,
                        &block[0] if width < pitch else out + r * pitch,
                    )
                if width < pitch:
                    memcpy(out + r * pitch + at, block + r % BLOCK_ROWS * width, 8 * width)
            at += width
        for r in range(some if doubts else 0):
            for i in range(count):
                if out[r * pitch + i] < 0:
                    self.rows.measure_row(thread, which[r], i, 1, out + r * pitch + i)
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
    cdef Meetings job = Meetings() if rows.sparse else DenseMeetings()
    cdef size piece, chunk
    cdef size step = min(padded(PIECE_CELLS // rows.d + 1, 16), PIECE)
    counts = -(-sizes // step)
    cluster = np.repeat(np.arange(len(sizes)), counts)
    within = np.arange(len(cluster)) - (counts.cumsum() - counts)[cluster]
    starts = np.append((sizes.cumsum() - sizes)[cluster] + step * within, len(order))
    cdef size pieces = len(cluster), longest = min(step, sizes.max())
    cdef double cycles = rows.cycles / 2 * (len(order) / <double>pieces) ** 2  # of one meeting

    job.rows, job.roots, job.order, job.sizes = rows, roots, order.astype(np.intc), sizes
    job.starts, job.cluster = starts, np.append(cluster, -1)
    job.owed, job.running = np.empty((pieces, longest)), np.zeros(len(order))
    job.own = own = np.empty(len(order))
    job.other = other = np.full(len(order), INFINITY)
    for job.host in range(pieces):
        job.welcome(rows.take(order[starts[job.host]:starts[job.host + 1]].tolist()))
        with nogil:
            chunk = rows.team.chunk(pieces - job.host, cycles, 1)
            rows.team.run(<Task>Meetings.meet, <void*>job, pieces - job.host, chunk)
            for piece in range(job.host + 1, pieces):
                job.credit(job.host, piece, &job.owed[piece, 0])
    return own, other

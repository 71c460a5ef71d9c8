"""Passes of exact distances: to every centre, or from each row to its own."""
import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena, Scratch, mine
from kmeans_c._engine.rows cimport BATCH, Centers, Rows, count_from
from kmeans_c._engine.simd.table cimport size
from kmeans_c._engine.threads cimport Task
from kmeans_c._engine.total cimport Total, add_weighted, as_integer, merge

cdef enum:
    CACHED_VALUES = 1 << 14


cdef class Table:
    cdef Rows rows
    cdef double[:, :] out
    cdef bint roots

    cdef int fill(self, size start, size stop, int thread) except -1 nogil:
        """A few centres at a time, which stay in the cache from row to row."""
        cdef size row, first = 0, k = self.out.shape[1]
        cdef size some = k if self.rows.sparse else max(CACHED_VALUES // self.rows.d, 16)
        while first < k:
            some = min(some, k - first)
            for row in range(start, stop):
                self.rows.measure_row(thread, <int>row, first, some, &self.out[row, first])
                if self.roots:
                    self.rows.kernels.roots(&self.out[row, first], some)
            first += some
        return 0


def distances(Rows rows, Centers centers, double[:, :] out, bint roots=True):
    """Fill an n x K matrix, whose rows are contiguous, with distances or their squares."""
    cdef Table job = Table()
    cdef size k = centers.matrix.count
    if (out.shape[0], out.shape[1]) != (rows.n, k) or (k > 1 and out.strides[1] != 8):
        raise ValueError("out does not fit these rows and centres")
    cdef size chunk = rows.team.chunk(rows.n, k * rows.cycles, 8 if k * rows.cycles < 4e6 else 1)
    job.rows, job.out, job.roots = rows, out, roots
    with nogil:
        rows.aim(&centers.matrix)
        rows.team.run(<Task>Table.fill, <void*>job, rows.n, chunk)


cdef class Residuals:
    """Hands each row's squared distance to its own centre to `take`, a batch at a time."""

    cdef Rows rows
    cdef const int64_t[::1] labels
    cdef bint labelled
    cdef Arena arena

    cdef void take(
        self, int thread, size start, const int* ids, const double* squares, size count
    ) noexcept nogil:
        pass

    cdef int chunk(self, size start, size stop, int thread) except -1 nogil:
        cdef int which[BATCH]
        cdef int ids[BATCH]
        cdef double squares[BATCH]
        cdef size i, count
        while start < stop:
            count = min(<size>BATCH, stop - start)
            count_from(start, count, which)
            for i in range(count):
                ids[i] = <int>self.labels[start + i] if self.labelled else 0
            self.rows.measure(thread, which, ids, count, squares)
            self.take(thread, start, ids, squares, count)
            start += count
        return 0

    cdef run(self, Rows rows, Centers centers, labels):
        self.rows, self.labelled = rows, labels is not None
        if self.labelled:
            self.labels = labels
        with nogil:
            rows.aim(&centers.matrix)
            rows.team.run(
                <Task>Residuals.chunk, <void*>self, rows.n, rows.team.chunk(rows.n, rows.cycles, 16)
            )


cdef class Inertia(Residuals):
    cdef Scratch totals

    cdef void take(
        self, int thread, size start, const int* ids, const double* squares, size count
    ) noexcept nogil:
        cdef Total* total = <Total*>mine(self.totals, thread)
        cdef const double* weights = self.rows.weight
        cdef size i
        for i in range(count):
            add_weighted(total, fabs(squares[i]), weights, start + i)


def inertia(Rows rows, Centers centers, labels):
    """The exact total of weight times squared distance. Without labels, to the first centre."""
    cdef Inertia job = Inertia()
    cdef int thread
    job.arena = Arena()
    job.totals = job.arena.scratch(rows.team.threads, 1, sizeof(Total))
    job.run(rows, centers, labels)
    for thread in range(1, rows.team.threads):
        merge(<Total*>job.totals.base, <Total*>mine(job.totals, thread))
    return as_integer(<Total*>job.totals.base)


cdef class Squares(Residuals):
    cdef double[::1] out

    cdef void take(
        self, int thread, size start, const int* ids, const double* squares, size count
    ) noexcept nogil:
        cdef size i
        for i in range(count):
            self.out[start + i] = squares[i]


def own_squares(Rows rows, Centers centers, labels, out=None):
    """Each row's squared distance to its own centre. Without labels, to the first centre."""
    cdef Squares job = Squares()
    job.out = result = np.empty(rows.n) if out is None else out
    if len(result) != rows.n:
        raise ValueError("out does not fit these rows")
    job.run(rows, centers, labels)
    return result


cdef class Farthest(Residuals):
    """Each thread keeps its farthest rows in a heap, with the first to go on top."""

    cdef double[:, ::1] distances
    cdef int64_t[:, ::1] which
    cdef int64_t[:, ::1] counts

    cdef inline bint goes_first(
        self, int thread, size place, double distance, size row
    ) noexcept nogil:
        cdef double other = self.distances[thread, place]
        return other < distance or (other == distance and self.which[thread, place] > row)

    cdef void take(
        self, int thread, size start, const int* ids, const double* squares, size count
    ) noexcept nogil:
        cdef size i, place, child, room = self.which.shape[1]
        cdef double distance
        for i in range(count):
            if not squares[i] > 0 or (self.rows.weight and self.rows.weight[start + i] == 0):
                continue
            self.counts[thread, ids[i]] += 1
            if squares[i] < 0.999 * self.distances[thread, 0] * self.distances[thread, 0]:
                continue
            distance, place = sqrt(squares[i]), 0
            if not self.goes_first(thread, 0, distance, start + i):
                continue
            while 2 * place + 1 < room:
                child = 2 * place + 1
                if child + 1 < room and self.goes_first(
                    thread, child + 1, self.distances[thread, child], self.which[thread, child]
                ):
                    child += 1
                if not self.goes_first(thread, child, distance, start + i):
                    break
                self.distances[thread, place] = self.distances[thread, child]
                self.which[thread, place] = self.which[thread, child]
                place = child
            self.distances[thread, place], self.which[thread, place] = distance, start + i


def farthest(Rows rows, Centers centers, labels):
    """Among rows of positive weight and distance: the K farthest from their centres, farthest
    first and then by index; their distances; and how many such rows each cluster has."""
    cdef Farthest job = Farthest()
    shape = (rows.team.threads, centers.matrix.count)
    job.distances = far = np.zeros(shape)
    job.which = which = np.zeros(shape, np.int64)
    job.counts = counts = np.zeros(shape, np.int64)
    job.run(rows, centers, labels)
    which, far = which[far > 0], far[far > 0]
    order = np.lexsort((which, -far))[:centers.matrix.count]
    return which[order], far[order], counts.sum(axis=0)

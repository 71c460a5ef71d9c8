"""Orders centres so that each run of `group` lies close together, by balanced 2-means splits.

Close centres share a bound well. So do those far from the origin, which few rows come near, though
they lie in all directions. The order affects speed only.
"""
from libc.stdlib cimport qsort
from libc.string cimport memset

from kmeans_c._engine.memory cimport Arena, Scratch, mine
from kmeans_c._engine.simd.dispatch cimport current
from kmeans_c._engine.simd.table cimport Matrix, Row, ceil_div, row_of, size, value_at
from kmeans_c._engine.threads cimport Task, Team

cdef enum:
    ROUNDS = 3


cdef struct Ranked:
    double lean
    int center


cdef int by_lean(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Ranked*>a).lean, second = (<const Ranked*>b).lean
    return (first > second) - (first < second)


cdef class Splitter:
    cdef Matrix centers
    cdef const double* origin
    cdef Ranked* ranked
    cdef size group, groups, parts
    cdef Scratch poles

    cdef inline size edge(self, size part, size parts) noexcept nogil:
        return min(part * self.groups // parts * self.group, self.centers.count)

    cdef void average(self, size start, size stop, double* out) noexcept nogil:
        cdef size i, j, d = self.centers.d
        cdef bint single = self.centers.single
        cdef double share = 1.0 / (stop - start)
        cdef Row row
        memset(out, 0, d * sizeof(double))
        for i in range(start, stop):
            row = row_of(&self.centers, self.ranked[i].center)
            for j in range(d):
                out[j] += value_at(row, j, single) * share

    cdef bint split_by_length(self, size start, size middle, size stop) noexcept nogil:
        """Sort by distance from the origin, and return whether the two sides differ much."""
        cdef Ranked* ranked = self.ranked
        cdef size i
        for i in range(start, stop):
            current().squares_from(
                self.origin, False, &self.centers, ranked[i].center, 1, &ranked[i].lean
            )
        qsort(ranked + start, stop - start, sizeof(Ranked), by_lean)
        return ranked[(middle + stop) // 2].lean > 1.5 * ranked[(start + middle) // 2].lean

    cdef int split(self, size first, size last, int thread) except -1 nogil:
        cdef double* room = <double*>mine(self.poles, thread)
        cdef Matrix poles = Matrix(<char*>room, 2, self.centers.d, False)
        cdef size i, _, start = self.edge(first, self.parts), stop = self.edge(last, self.parts)
        cdef size middle = self.edge(2 * first + 1, 2 * self.parts)
        cdef double squares[2]
        if not start < middle < stop or self.split_by_length(start, middle, stop):
            return 0
        for _ in range(ROUNDS):
            self.average(start, middle, room)
            self.average(middle, stop, room + poles.d)
            for i in range(start, stop):
                current().squares_from(
                    row_of(&self.centers, self.ranked[i].center), self.centers.single, &poles, 0, 2,
                    squares,
                )
                self.ranked[i].lean = squares[0] - squares[1]
            qsort(self.ranked + start, stop - start, sizeof(Ranked), by_lean)
        return 0


cdef group_centers(const Matrix* centers, const double* origin, size group, Team team, int* order):
    cdef Splitter job = Splitter()
    cdef Arena arena = Arena()
    cdef size k
    job.centers, job.origin, job.parts = centers[0], origin, 1
    job.group, job.groups = group, ceil_div(centers.count, group)
    job.ranked = <Ranked*>arena.take(centers.count, sizeof(Ranked))
    job.poles = arena.scratch(team.threads, 2 * centers.d, sizeof(double))
    with nogil:
        for k in range(centers.count):
            job.ranked[k].center = <int>k
        while job.parts < job.groups:
            team.run(<Task>Splitter.split, <void*>job, job.parts, 1)
            job.parts *= 2
        for k in range(centers.count):
            order[k] = job.ranked[k].center

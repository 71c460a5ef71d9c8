"""The one centre update: exact sums of each cluster's rows, and their means, rounded once.

Sums are integers, so rows can be added, removed and merged in any order with the same result, and
an epoch touches only the rows that changed cluster.
"""
import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from kmeans_c._engine.memory cimport Arena, mine
from kmeans_c._engine.rows cimport BATCH, Rows
from kmeans_c._engine.scale cimport Scale
from kmeans_c._engine.simd.cpu cimport cpu_pause, cpu_yield, shared_swap
from kmeans_c._engine.simd.dispatch cimport current
from kmeans_c._engine.simd.table cimport Grid, Matrix, row_of, size, value_at
from kmeans_c._engine.threads cimport Task, Team
from kmeans_c._engine.total cimport POINT, Total, add, rounded

cdef enum:  # a cluster's limbs follow a header of one cache line
    HEADER = 8
    COUNT = -8  # rows of positive weight
    TOUCHED = -7
    LOCK = -6

cdef enum:
    SAME, MOVED, UNSETTLED

cdef size COPY_BYTES = 24 << 20  # threads have sums of their own up to this; beyond, they lock


cdef inline int64_t plus(int64_t a, int64_t b) noexcept nogil:
    """Wraps, as the kernels do: limbs have any size if another thread changed the input."""
    return <int64_t>(<uint64_t>a + <uint64_t>b)


cdef inline void lock(int64_t* cluster) noexcept nogil:
    cdef size turn = 0
    while cluster != NULL and shared_swap(cluster + LOCK, 1):
        turn += 1
        cpu_pause()
        if turn % 64 == 0:
            cpu_yield()


cdef inline void unlock(int64_t* cluster) noexcept nogil:
    if cluster != NULL:
        shared_swap(cluster + LOCK, 0)


cdef inline void tally(int64_t* gains, int64_t* loses) noexcept nogil:
    gains[COUNT] += 1
    gains[TOUCHED] = 1
    if loses != NULL:
        loses[COUNT] -= 1
        loses[TOUCHED] = 1


cdef class Sums:
    """The sums of `k` clusters, at first empty. With `unit`, means are scaled to length one."""

    def __init__(self, Scale scale, size k, Team team, bint unit=False):
        self.scale, self.k, self.team, self.unit = scale, k, team, unit
        self.kernels, self.arena = current(), Arena()
        self.stride = HEADER + scale.grid.depth * scale.grid.width
        # With few rows a cluster, clearing and merging more copies costs more than locking one.
        self.copies = min(
            team.threads, 1 + COPY_BYTES // (8 * k * self.stride), 1 + scale.rows // (16 * k)
        )
        self.limbs = <int64_t*>self.arena.zeros(self.copies * k * self.stride, sizeof(int64_t))
        self.means = self.arena.scratch(team.threads, 2 * scale.grid.width, sizeof(double))
        self.shifts = <double*>self.arena.take(k, sizeof(double) + 1)
        self.outcomes = <char*>(self.shifts + k)

    cdef int64_t* cluster(self, size copy, size k) noexcept nogil:
        return self.limbs + (copy * self.k + k) * self.stride + HEADER

    cdef void move(
        self, int thread, Rows rows, const int* which, const int* old, const int* new, size count
    ) noexcept nogil:
        """Move rows from clusters `old` (-1 for none) to other clusters `new`."""
        cdef int64_t* gains[BATCH]
        cdef int64_t* loses[BATCH]
        cdef double weights[BATCH]
        cdef int kept[BATCH]
        cdef int64_t* first = Sums.cluster(self, thread % self.copies, 0)
        cdef bint shared = self.copies < self.team.threads
        cdef size i, some = 0, stride = self.stride
        for i in range(count):
            weights[some] = 1 if rows.weight == NULL else rows.weight[which[i]]
            kept[some], gains[some] = which[i], first + new[i] * stride
            loses[some] = NULL if old[i] < 0 else first + old[i] * stride
            if weights[some] > 0 and shared:  # locks are taken in the order of the clusters
                lock(loses[0] if old[i] < new[i] else gains[0])
                lock(gains[0] if old[i] < new[i] else loses[0])
                tally(gains[0], loses[0])
                rows.move(thread, &self.scale.grid, kept, 1, weights, gains, loses)
                unlock(gains[0])
                unlock(loses[0])
            elif weights[some] > 0:
                tally(gains[some], loses[some])
                some += 1
            if some == BATCH or (some and i == count - 1):
                rows.move(thread, &self.scale.grid, kept, some, weights, gains, loses)
                some = 0

    def transfer(self, Rows rows, const int[::1] which, const int[::1] old, const int[::1] new):
        """`move`, from Python."""
        if which.shape[0]:
            self.move(0, rows, &which[0], &old[0], &new[0], which.shape[0])

    cdef int64_t count(self, size k) noexcept nogil:
        cdef int64_t total = 0
        cdef size copy
        for copy in range(self.copies):
            total += Sums.cluster(self, copy, k)[COUNT]
        return total

    cdef bint any_empty(self) noexcept nogil:
        cdef size k
        for k in range(self.k):
            if Sums.count(self, k) == 0:
                return True
        return False

    def empty_clusters(self):
        """The clusters with no weight, in order."""
        cdef size k
        return [k for k in range(self.k) if self.count(k) == 0]

    cdef void touch_all(self) noexcept nogil:
        """Note that the centres may not be the means of these sums."""
        cdef size k
        for k in range(self.k):
            self.cluster(0, k)[TOUCHED] = 1

    cdef bint gather(self, size k) noexcept nogil:
        """Merge a cluster's copies into the first, and return whether it was touched."""
        cdef int64_t* total = self.cluster(0, k) - HEADER
        cdef int64_t* part
        cdef size copy, i, stride = self.stride
        for copy in range(1, self.copies):
            part = self.cluster(copy, k) - HEADER
            if part[HEADER + TOUCHED]:
                for i in range(stride):
                    total[i] = plus(total[i], part[i])
                memset(part, 0, stride * sizeof(int64_t))
        return total[HEADER + TOUCHED] != 0

    def export(self):
        """The sums as a k-row int64 array. Arrays from parts of the data add up to the whole's."""
        result = np.empty((self.k, self.stride), np.int64)
        cdef int64_t[:, ::1] out = result
        cdef size k
        for k in range(self.k):
            self.gather(k)
            memcpy(&out[k, 0], self.cluster(0, k) - HEADER, self.stride * sizeof(int64_t))
        return result

    def restore(self, const int64_t[:, ::1] exported):
        """Replace the sums with exported ones."""
        if (exported.shape[0], exported.shape[1]) != (self.k, self.stride):
            raise ValueError("these sums have another shape")
        memset(self.limbs, 0, self.copies * self.k * self.stride * sizeof(int64_t))
        memcpy(self.limbs, &exported[0, 0], self.k * self.stride * sizeof(int64_t))
        self.touch_all()

    cdef object integer(self, const int64_t* limbs):
        cdef size limb
        total = 0
        for limb in range(self.scale.grid.depth):
            total = (total << self.scale.grid.bits) + limbs[limb * self.scale.grid.width]
        return total

    cdef exact_mean(self, const int64_t* limbs, int64_t count, double* mean):
        """The mean of one cluster, with Python's integers where double-double cannot round it."""
        cdef const Grid* grid = &self.scale.grid
        cdef size j
        if not self.kernels.divide(grid, limbs, <double>count, mean):
            return
        if grid.weighted:
            weight = 2 * self.integer(limbs + grid.width - 8)
        else:
            weight = <object>count << grid.bits * grid.depth
        for j in range(grid.d):
            if mean[j] != mean[j]:
                top = self.scale.tops[j]
                mean[j] = (self.integer(limbs + j) << max(top, 0)) / (weight << max(-top, 0) or 1)

    def overall(self):
        """The mean of all rows as a 1 x d array, and their weight as an exact total."""
        cdef const Grid* grid = &self.scale.grid
        cdef int64_t[::1] total = np.zeros(self.stride, np.int64)
        cdef size k, i
        for k in range(self.copies * self.k):
            for i in range(self.stride):
                total[i] = plus(total[i], self.limbs[k * self.stride + i])
        result = np.empty((1, grid.width))
        cdef double[:, ::1] mean = result
        self.exact_mean(&total[HEADER], total[HEADER + COUNT], &mean[0, 0])
        if not grid.weighted:
            return result[:, :grid.d], <object>total[HEADER + COUNT] << POINT
        weight = self.integer(&total[HEADER + grid.width - 8]) << POINT + grid.weight_top + 1
        return result[:, :grid.d], weight >> grid.bits * grid.depth

    cdef char place(self, size k, double* mean) noexcept nogil:
        """Make the mean centre k, and note how far that moves it."""
        cdef size j, d = self.centers.d
        cdef void* center = <void*>row_of(&self.centers, k)
        cdef Matrix origin = Matrix(<char*>(mean + self.scale.grid.width), 1, d, False)
        cdef double square, factor
        cdef bint moved = False
        if self.unit:
            self.kernels.squares_from(mean, False, &origin, 0, 1, &square)
            if not square >= 1e-300:  # rows that cancel have no direction
                return SAME
            factor = 1 / sqrt(square)
            for j in range(d):
                mean[j] *= factor
        if self.centers.single:
            for j in range(d):
                mean[j] = <float>mean[j]
        self.kernels.squares_from(mean, False, &self.centers, k, 1, self.shifts + k)
        moved = self.shifts[k] != 0
        for j in range(0 if moved else d):  # a tiny step squares to zero
            moved |= mean[j] != value_at(center, j, self.centers.single)
        if self.centers.single:
            for j in range(d):
                (<float*>center)[j] = <float>mean[j]
        else:
            memcpy(center, mean, d * sizeof(double))
        return MOVED if moved else SAME

    cdef int update_chunk(self, size start, size stop, int thread) except -1 nogil:
        cdef double* mean = <double*>mine(self.means, thread)
        cdef int64_t* limbs
        cdef size k
        for k in range(start, stop):
            limbs, self.shifts[k], self.outcomes[k] = self.cluster(0, k), 0, SAME
            if self.gather(k) and limbs[COUNT] > 0:
                if self.kernels.divide(&self.scale.grid, limbs, <double>limbs[COUNT], mean):
                    self.outcomes[k] = UNSETTLED
                else:
                    self.outcomes[k] = self.place(k, mean)
            limbs[TOUCHED] = 0
        return 0

    cdef int settle(self, size k) except -1 nogil:
        cdef double* mean = <double*>mine(self.means, 0)
        with gil:
            self.exact_mean(self.cluster(0, k), self.cluster(0, k)[COUNT], mean)
        self.outcomes[k] = self.place(k, mean)
        return 0

    cdef int update(self, const Matrix* centers) except -1 nogil:
        """Move each centre that has rows to their mean. Return whether any moved."""
        cdef size k
        cdef bint moved = False
        self.centers = centers[0]
        self.team.run(
            <Task>Sums.update_chunk, <void*>self, self.k,
            self.team.chunk(self.k, 200 + 8 * centers.d, 1),
        )
        for k in range(self.k):
            if self.outcomes[k] == UNSETTLED:
                self.settle(k)
                self.team.attend()
            moved |= self.outcomes[k] == MOVED
        return moved

    cdef double shift(self) noexcept nogil:
        """The summed squared shift of the last update."""
        cdef Total total
        cdef size k
        memset(&total, 0, sizeof(Total))
        for k in range(self.k):
            add(&total, self.shifts[k])
        return rounded(&total)

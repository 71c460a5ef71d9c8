"""The best clustering of values on a line, in O(n) memory whatever K is.

Best clusters are runs of the sorted values. Dynamic programming finds the best runs when each
costs a penalty, and a search finds the penalty that gives K of them (Aggarwal, Schieber and
Tokuyama, 1994). A run's cost comes from joining parts, never from a difference of running sums,
which would lose tight clusters that lie far from zero or from each other.
"""
import numpy as np

from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport ceil_div, size
from kmeans_c._engine.threads cimport Team

cdef enum:
    SHIFT = 4
    BLOCK = 1 << SHIFT
    GUESSES = 8  # penalties tried by rule of thumb, before the sure and slower rule takes over


cdef struct Run:
    double weight
    double mean  # measured from the run's first value
    double cost  # the weighted sum of squares about the mean


cdef inline Run join(Run a, Run b, double apart) noexcept nogil:
    """Two adjacent runs as one. Their first values lie `apart`."""
    cdef double gap = apart - a.mean + b.mean, weight = a.weight + b.weight
    cdef double step = gap * (b.weight / weight)
    return Run(weight, a.mean + step, a.cost + b.cost + a.weight * step * gap)


cdef class Line:
    """Ascending distinct values with positive weights."""

    cdef const double[::1] x, weights
    cdef size n, blocks
    cdef Team team
    cdef Arena arena
    cdef Run* heads  # per value, from the start of its block
    cdef Run* tails  # per value, to the end of its block
    cdef Run* table  # per level and block, to or from the middle of its 2^(level + 1) blocks
    cdef unsigned char* levels  # the highest bit of each index
    cdef double penalty
    cdef double* costs  # of the best runs of the first i values...
    cdef int* counts    # ...how many they are...
    cdef int* cuts      # ...and where the last one starts
    cdef int* queue     # starts that are best for some later end...
    cdef int* since     # ...and the first such end

    def __init__(self, x, weights, Team team):
        self.x, self.weights, self.n, self.team, self.arena = x, weights, len(x), team, Arena()
        self.blocks = ceil_div(self.n, BLOCK)
        cdef size level, depth = int(self.blocks).bit_length(), room = self.n + 1
        self.heads = <Run*>self.arena.take(2 * self.n + depth * self.blocks, sizeof(Run))
        self.tails, self.table = self.heads + self.n, self.heads + 2 * self.n
        self.levels = <unsigned char*>self.arena.zeros(2 * self.blocks, 1)
        self.costs = <double*>self.arena.zeros(room, sizeof(double))
        self.counts = <int*>self.arena.zeros(4 * room, sizeof(int))
        self.cuts, self.queue = self.counts + room, self.counts + 2 * room
        self.since = self.counts + 3 * room
        with nogil:
            self.fill_blocks()
            for level in range(depth):
                self.fill_level(level)

    cdef inline Run single(self, size i) noexcept nogil:
        return Run(self.weights[i], 0, 0)

    cdef void fill_blocks(self) noexcept nogil:
        cdef size i
        for i in range(self.n):
            self.heads[i] = self.single(i)
            if i % BLOCK:
                self.heads[i] = join(
                    self.heads[i - 1], self.heads[i], self.x[i] - self.x[i - i % BLOCK]
                )
        for i in range(self.n - 1, -1, -1):
            self.tails[i] = self.single(i)
            if (i + 1) % BLOCK and i + 1 < self.n:
                self.tails[i] = join(self.tails[i], self.tails[i + 1], self.x[i + 1] - self.x[i])
        for i in range(2, 2 * self.blocks):
            self.levels[i] = self.levels[i // 2] + 1

    cdef void fill_level(self, size level) noexcept nogil:
        cdef Run* row = self.table + level * self.blocks
        cdef size block, half = <size>1 << level
        cdef double apart
        for block in range(self.blocks):
            row[block] = self.tails[block * BLOCK]
            if block & half and block % half:
                apart = self.x[block * BLOCK] - self.x[(block - block % half) * BLOCK]
                row[block] = join(row[block - 1], row[block], apart)
        for block in range(self.blocks - 2, -1, -1):
            if not block & half and (block + 1) % half:
                apart = self.x[(block + 1) * BLOCK] - self.x[block * BLOCK]
                row[block] = join(row[block], row[block + 1], apart)

    cdef inline Run run(self, size start, size stop) noexcept nogil:
        cdef size i, level, low = (start >> SHIFT) + 1, last = (stop - 1) >> SHIFT
        cdef double origin = self.x[start]
        cdef Run whole
        if low > last:
            whole = self.single(start)
            for i in range(start + 1, stop):
                whole = join(whole, self.single(i), self.x[i] - origin)
            return whole
        whole = self.tails[start]
        if low < last:
            level = self.levels[low ^ (last - 1)]
            whole = join(whole, self.table[level * self.blocks + low], self.x[low * BLOCK] - origin)
            if low < last - 1:
                i = (last - 1) >> level << level
                whole = join(
                    whole, self.table[level * self.blocks + last - 1], self.x[i * BLOCK] - origin
                )
        return join(whole, self.heads[stop - 1], self.x[last * BLOCK] - origin)

    cdef inline bint beats(self, size late, size early, size stop) noexcept nogil:
        """Whether a last run that ends at `stop` does as well from the later of two starts.

        If so, it does for every later end too. Penalties are kept apart, as they can dwarf costs.
        """
        return (
            self.costs[late] - self.costs[early]
            + self.penalty * (self.counts[late] - self.counts[early])
            <= self.run(early, stop).cost - self.run(late, stop).cost
        )

    cdef size first_win(self, size late, size early, size lost) noexcept nogil:
        """The first end after `lost` at which `late` beats `early`, or n + 1. Most are near."""
        cdef size middle, step = 1, won = lost + 1
        while won <= self.n and not self.beats(late, early, won):
            step *= 4
            lost, won = won, min(won + step, self.n + (won == self.n))
        while won - lost > 1:
            middle = (lost + won) // 2
            if self.beats(late, early, middle):
                won = middle
            else:
                lost = middle
        return won

    cdef int sweep(self) except -1 nogil:
        """Fill in the best runs of every prefix (Hirschberg and Larmore, 1987)."""
        cdef size i, start, end, front = 0, back = 0
        self.queue[0], self.since[0] = 0, 1
        for i in range(1, self.n + 1):
            while front < back and self.since[front + 1] <= i:
                front += 1
            self.cuts[i] = start = self.queue[front]
            self.costs[i] = self.costs[start] + self.run(start, i).cost
            self.counts[i] = self.counts[start] + 1
            if i == self.n:
                break
            while back > front and self.beats(i, self.queue[back], self.since[back]):
                back -= 1
            end = self.first_win(i, self.queue[back], max(<size>self.since[back], i))
            if end <= self.n:
                back += 1
                self.queue[back], self.since[back] = <int>i, <int>end
            if i % 4096 == 0:
                self.team.attend()
        return 0

    cdef tuple solve(self, double penalty):
        """The edges of the best runs under this penalty, and their cost without it."""
        cdef size i, at = self.n
        self.penalty = penalty
        with nogil:
            self.sweep()
        result = np.zeros(self.counts[at] + 1, np.int64)
        cdef int64_t[::1] edges = result
        for i in range(self.counts[at], 0, -1):
            edges[i], at = at, self.cuts[at]
        return result, self.costs[self.n]

    cdef edges(self, size k):
        """The edges of the k best runs, for k up to n."""
        few, few_cost = np.array([0, self.n]), self.run(0, self.n).cost
        many, many_cost = np.arange(self.n + 1), 0.0
        # On smooth data the cost falls as 1 / k^2, so the penalty that gives k runs as 1 / k^3.
        cdef double low = 0, high = few_cost, penalty = 4 * few_cost / k / k / k
        cdef size count, tries = 0
        while len(few) - 1 < k < len(many) - 1:
            tries += 1
            sure = tries > GUESSES or not low < penalty < high
            if sure:  # the two tie at this penalty, so it finds something between, if anything is
                penalty = (few_cost - many_cost) / (len(many) - len(few))
            found, cost = self.solve(penalty)
            count = len(found) - 1
            if not len(few) < len(found) < len(many) and sure:
                return splice(few, many, k)
            if len(few) <= len(found) and count <= k:
                few, few_cost, high = found, cost, penalty
            elif len(found) <= len(many) and count > k:
                many, many_cost, low = found, cost, penalty
            penalty = min(penalty * (<double>count / k) ** 3, cost if count < k else high)
        return few if len(few) - 1 == k else many

    def means(self, size k):
        """The centres of the k best clusters, ascending, for k up to n."""
        cdef const int64_t[::1] edges = self.edges(k)
        cdef size i
        return np.array(
            [self.x[edges[i]] + self.run(edges[i], edges[i + 1]).mean for i in range(k)]
        )


cdef splice(few, many, size k):
    """From two sets of runs that are both best under one penalty, a third with k runs.

    Where a run of `many` lies inside one of `few`, swapping their ends costs no more in all.
    """
    extra = k + 1 - len(few)
    at = np.argmax(many[extra + 1:k + 1] <= few[1:])
    return np.concatenate([many[:at + extra + 1], few[at + 1:]])


def column(Rows rows):
    """The values of rows that have one column, as float64."""
    result = np.zeros(rows.n)
    cdef double[::1] out = result
    cdef int row
    with nogil:
        for row in range(rows.n):
            rows.copy_row(row, &out[row])
    return result

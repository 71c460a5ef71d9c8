"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), given its random numbers.

The rule is stated in exact arithmetic, so no summation order can change a pick. Cheap sums and a
search's screen decide wherever their error bounds allow, and exact sums decide the rest.
"""
import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from kmeans_c._engine.memory cimport Arena, Scratch, mine
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.search.base cimport TRIAL_ROWS, Search
from kmeans_c._engine.simd.cpu cimport lowest_bit
from kmeans_c._engine.simd.table cimport Matrix, Trials, ceil_div, size
from kmeans_c._engine.threads cimport Task, Team
from kmeans_c._engine.total cimport Total, add_weighted, as_integer, exceeds, merge

cdef enum:
    WORDS = TRIAL_ROWS // 64


cdef struct Pairs:  # of a row and a trial, waiting to be measured
    size count
    bint accepted, changed
    int rows[TRIAL_ROWS]
    int trials[TRIAL_ROWS]


cdef struct Left:  # a block's rows that lie on no pick
    size count
    uint64_t bits[WORDS]


cdef class Potential:
    """Each row's squared distance to the nearest row picked so far, kept in `closest`.

    `flags` is room for `flag_words(n, most_trials)` uint64.
    """

    cdef Search search
    cdef Rows rows
    cdef Team team
    cdef Arena arena
    cdef double[::1] closest
    cdef uint64_t[::1] flags  # per block and trial, the rows that the trial may bring closer
    cdef size blocks, most
    cdef double* masses       # per block, weight times `closest`
    cdef double* running      # the sum of the masses before each block
    cdef Left* left
    cdef double weight_scale
    cdef Matrix trials
    cdef int* drawn
    cdef char* contending
    cdef int winner
    cdef bint started, screened
    cdef Scratch screens, gains, totals

    def __init__(self, Search search, size most_trials, closest, flags):
        cdef int threads = search.team.threads
        self.search, self.rows, self.team, self.arena = search, search.rows, search.team, Arena()
        self.closest, self.flags, self.most = closest, flags, most_trials
        self.blocks = ceil_div(self.rows.n, TRIAL_ROWS)
        self.masses = <double*>self.arena.take(2 * self.blocks + 1, sizeof(double))
        self.running = self.masses + self.blocks
        self.left, self.weight_scale = <Left*>self.arena.take(self.blocks, sizeof(Left)), 1
        if self.rows.weights is not None:
            self.weight_scale = 1 / max(self.rows.weights.max(), 1e-300)
        self.trials = Matrix(
            <char*>self.arena.take(most_trials * self.rows.d, sizeof(double)), 0, self.rows.d, False
        )
        self.drawn = <int*>self.arena.take(most_trials, sizeof(int) + 1)
        self.contending = <char*>(self.drawn + most_trials)
        self.screens = self.arena.scratch(threads, (most_trials + 3) * TRIAL_ROWS, sizeof(float))
        self.gains = self.arena.scratch(threads, 2 * most_trials, sizeof(double))
        self.totals = self.arena.scratch(threads, most_trials, sizeof(Total))
        search.begin_trials(most_trials)

    cdef int over_blocks(self, Task task, double cycles_a_row) except -1 nogil:
        return self.team.run(
            task, <void*>self, self.blocks, self.team.chunk(
                self.blocks, cycles_a_row * TRIAL_ROWS, 1
            )
        )

    cdef inline size rows_in(self, size block) noexcept nogil:
        return min(<size>TRIAL_ROWS, self.rows.n - block * TRIAL_ROWS)

    cdef inline uint64_t* flags_of(self, size block, size trial) noexcept nogil:
        return &self.flags[(block * self.most + trial) * WORDS]

    cdef void reweigh(self, size block) noexcept nogil:
        cdef size start = block * TRIAL_ROWS
        cdef const double* weights = NULL if self.rows.weight == NULL else self.rows.weight + start
        self.masses[block] = self.rows.kernels.mass(
            &self.closest[start], weights, self.rows_in(block)
        )

    cdef int reset(self, size start, size stop, int thread) except -1 nogil:
        """Before the first pick a row's chance is its weight."""
        cdef size block, i
        for block in range(start, stop):
            for i in range(self.rows_in(block)):
                self.closest[block * TRIAL_ROWS + i] = 1
            self.reweigh(block)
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
        cdef double before, after, total = self.running[self.blocks], goal = chance * total
        # A running sum has this many roundings at most, and each product may underflow.
        cdef double error = (self.blocks + 2 * TRIAL_ROWS) * 4.5e-16 * total + self.rows.n * 1e-307
        cdef size i, middle, low = 0, high = self.blocks
        while high - low > 1:
            middle = (low + high) // 2
            if self.running[middle] > goal:
                high = middle
            else:
                low = middle
        after = self.running[low]
        for i in range(low * TRIAL_ROWS, low * TRIAL_ROWS + self.rows_in(low)):
            before = after
            after += self.closest[i] * (1 if self.rows.weight == NULL else self.rows.weight[i])
            if after > goal:
                if before + error < goal < after - error:
                    return i
                break
        return self.draw_exactly(chance)

    cdef int screen(self, size start, size stop, int thread) except -1 nogil:
        cdef float* room = <float*>mine(self.screens, thread)
        cdef Trials trials = Trials(
            self.trials.count, TRIAL_ROWS, room + 3 * TRIAL_ROWS, room, room + TRIAL_ROWS,
            room + 2 * TRIAL_ROWS,
        )
        cdef double* gains = <double*>mine(self.gains, thread)
        cdef double scale = self.search.frame.scale, weight_scale = self.weight_scale
        cdef size block, i, first, count
        # So few rows are cheaper to measure than their block is to screen.
        cdef double few = TRIAL_ROWS * (0.5 - 3.6 / self.rows.cycles) / trials.count
        for block in range(start, stop):
            first, count = block * TRIAL_ROWS, self.rows_in(block)
            # The first pass packs every row. After it, masses of repeated rows cost nothing.
            if self.screened and self.left[block].count <= few:
                for i in range(self.trials.count):
                    memcpy(self.flags_of(block, i), self.left[block].bits, 8 * WORDS)
                    gains[2 * i + 1] += (self.masses[block] + 2e-308) * weight_scale * scale * scale
                continue
            self.rows.kernels.to_floats(&self.closest[first], count, scale * scale, trials.closest)
            if self.rows.weight != NULL:
                self.rows.kernels.to_floats(
                    self.rows.weight + first, count, self.weight_scale, trials.weight
                )
            elif trials.weight[TRIAL_ROWS - 1] == 0 or count < TRIAL_ROWS:
                for i in range(TRIAL_ROWS):
                    trials.weight[i] = i < count
            self.search.try_rows(thread, first, count, &trials)
            self.rows.kernels.weigh(&trials, count, self.flags_of(block, 0), WORDS, gains)
        return 0

    cdef size shortlist(self) noexcept nogil:
        """Mark the trials whose gain may be the greatest, and count them."""
        cdef double* gains = <double*>self.gains.base
        cdef double assured = 0
        cdef size t, left = 0
        cdef int thread
        for thread in range(1, self.team.threads):
            for t in range(2 * self.trials.count):
                gains[t] += (<double*>mine(self.gains, thread))[t]
        for t in range(self.trials.count):
            assured = max(assured, gains[2 * t])
        # Allow for float32 sums within a block, and for weights that float32 rounds to zero.
        assured *= 1 - 1e-4
        assured -= self.rows.n * (1e-30 if self.rows.weight == NULL else 1e-10)
        for t in range(self.trials.count):
            self.contending[t] = not (gains[2 * t] < assured and gains[2 * t + 1] < assured)
            left += self.contending[t]
        return left

    cdef int measure_flagged(self, int thread, size block, Pairs* pairs) except -1 nogil:
        """Measure the block's flagged rows against the contending trials, row by row."""
        cdef size word, t, bit, trials = self.trials.count
        cdef uint64_t* flags = self.flags_of(block, 0)
        cdef uint64_t bits
        for word in range(ceil_div(self.rows_in(block), 64)):
            bits = 0
            for t in range(trials):
                bits |= flags[t * WORDS + word] if self.contending[t] else 0
            while bits:
                bit, bits = lowest_bit(bits), bits & (bits - 1)
                for t in range(self.winner if pairs.accepted else 0, trials):
                    pairs.rows[pairs.count] = <int>(block * TRIAL_ROWS + 64 * word + bit)
                    pairs.trials[pairs.count] = <int>t
                    pairs.count += self.contending[t] & flags[t * WORDS + word] >> bit
                    if pairs.count == TRIAL_ROWS:
                        self.settle(thread, pairs)
                    if pairs.accepted:
                        break
        return 0

    cdef int settle(self, int thread, Pairs* pairs) except -1 nogil:
        """Where a trial does bring a row closer, add up the gain, or take it if it is accepted."""
        cdef double squares[TRIAL_ROWS]
        cdef Total* totals = <Total*>mine(self.totals, thread)
        cdef uint64_t bit
        cdef double square
        cdef size i, row, block, word
        self.rows.measure(thread, pairs.rows, pairs.trials, pairs.count, squares)
        for i in range(pairs.count):
            row, square = pairs.rows[i], max(squares[i], 0.0)
            block, word, bit = row // TRIAL_ROWS, row % TRIAL_ROWS // 64, <uint64_t>1 << (row & 63)
            if not square < self.closest[row]:
                self.flags_of(block, pairs.trials[i])[word] ^= bit
            elif not pairs.accepted:
                add_weighted(totals + pairs.trials[i], self.closest[row], self.rows.weight, row)
                add_weighted(totals + pairs.trials[i], -square, self.rows.weight, row)
            else:
                self.closest[row], pairs.changed = square, True
                if square == 0:
                    self.left[block].count -= 1
                    self.left[block].bits[word] ^= bit
        pairs.count = 0
        return 0

    cdef int contend(self, size start, size stop, int thread) except -1 nogil:
        cdef Pairs pairs
        cdef size block
        pairs.count, pairs.accepted = 0, False
        for block in range(start, stop):
            self.measure_flagged(thread, block, &pairs)
        return self.settle(thread, &pairs)

    cdef int choose(self) except -1 nogil:
        """Find the first trial with the greatest gain."""
        cdef Total* totals = <Total*>self.totals.base
        cdef int t, thread
        memset(self.gains.base, 0, self.team.threads * self.gains.stride)
        self.search.aim_trials(&self.trials)
        self.over_blocks(<Task>Potential.screen, 10 + self.rows.cycles / 2)
        self.search.end_pass()
        self.screened = True
        cdef bint close = self.shortlist() > 1
        if close:
            memset(totals, 0, self.team.threads * self.totals.stride)
            self.over_blocks(<Task>Potential.contend, self.rows.cycles / 2)
        self.winner = -1
        for t in range(self.trials.count):
            if self.contending[t]:
                for thread in range(1, self.team.threads if close else 0):
                    merge(totals + t, <Total*>mine(self.totals, thread) + t)
                if self.winner < 0 or exceeds(totals + t, totals + self.winner):
                    self.winner = t
        return 0

    cdef int accept(self, size start, size stop, int thread) except -1 nogil:
        cdef Pairs pairs
        cdef size block, i
        cdef Left* left
        pairs.count, pairs.accepted = 0, True
        for block in range(start, stop):
            left = self.left + block
            if not self.started:
                left.count = self.rows_in(block)
                for i in range(ceil_div(left.count, 64)):
                    left.bits[i] = ~(<uint64_t>0) >> max(64 * (i + 1) - left.count, 0)
                for i in range(left.count):
                    self.closest[block * TRIAL_ROWS + i] = INFINITY
                memcpy(self.flags_of(block, 0), left.bits, sizeof(left.bits))
            pairs.changed = False
            self.measure_flagged(thread, block, &pairs)
            self.settle(thread, &pairs)
            if pairs.changed:
                self.reweigh(block)
        return 0

    cdef void accumulate(self) noexcept nogil:
        cdef size block
        self.running[0] = 0
        for block in range(self.blocks):
            self.running[block + 1] = self.running[block] + self.masses[block]

    cdef int add_best(self, size count) except -1 nogil:
        """Add the best of the first `count` rows in `drawn`, and return it."""
        cdef size t
        self.trials.count, self.winner = count, 0
        memset(self.trials.data, 0, count * self.rows.d * sizeof(double))
        for t in range(count):
            self.rows.copy_row(self.drawn[t], <double*>self.trials.data + t * self.rows.d)
        self.rows.aim(&self.trials)
        if self.started:
            self.choose()
        for t in range(count):
            self.contending[t] = t == self.winner
        self.over_blocks(<Task>Potential.accept, self.rows.cycles / (4 if self.started else 1))
        self.started = True
        return self.drawn[self.winner]

    def restart(self):
        """Forget every pick."""
        self.started = False
        with nogil:
            self.over_blocks(<Task>Potential.reset, 1)

    def add(self, int row):
        """Pick this row."""
        self.drawn[0] = row
        with nogil:
            self.add_best(1)

    def pick(self, const double[:, ::1] chances):
        """Pick a row for each row of `chances`, whose numbers in [0, 1) each draw one trial.

        Returns fewer once every row with weight lies on a pick.
        """
        result = np.empty(chances.shape[0], np.int64)
        cdef int64_t[::1] picks = result
        cdef size t, made = 0, trials = min(chances.shape[1], self.most)
        with nogil:
            while made < picks.shape[0]:
                self.accumulate()
                for t in range(trials):
                    self.drawn[t] = <int>self.draw(chances[made, t])
                if self.drawn[0] < 0:
                    break
                picks[made] = self.add_best(trials)
                made += 1
        return result[:made]


def flag_words(size n, size trials):
    """The length of the `flags` that a Potential needs."""
    return ceil_div(n, TRIAL_ROWS) * trials * WORDS

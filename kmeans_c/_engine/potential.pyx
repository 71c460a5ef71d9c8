"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), given its random numbers.

The rule is stated in exact arithmetic, so no summation order can change a pick. Cheap sums and a
search's screen decide wherever their error bounds allow, and exact sums decide the rest.
"""
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from kmeans_c._engine.masses cimport Masses, set_closest
from kmeans_c._engine.memory cimport Arena, Scratch, mine
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.cpu cimport cpu_prefetch, lowest_bit
from kmeans_c._engine.simd.table cimport (
    TRIAL_ROWS,
    TRIAL_WORDS,
    Matrix,
    Trials,
    ceil_div,
    list_bits,
    size,
)
from kmeans_c._engine.threads cimport Task, Team
from kmeans_c._engine.total cimport Total, add_weighted, exceeds, merge


cdef struct Pairs:  # of a row and a trial, waiting to be measured
    size count
    int places[TRIAL_ROWS]  # in the search's order
    int trials[TRIAL_ROWS]
    int rows[TRIAL_ROWS]
    double squares[TRIAL_ROWS]


cdef struct Block:  # TRIAL_ROWS rows that are consecutive in the search's order
    bint reached  # by some trial; if not, the block's flags mean nothing
    int count     # of the rows that lie on no pick
    uint64_t left[TRIAL_WORDS]  # a bit for each of those


cdef inline void flip(uint64_t* words, size place) noexcept nogil:
    """Change a row's bit in the words of its block."""
    words[place % TRIAL_ROWS // 64] ^= <uint64_t>1 << (place & 63)


cdef class Potential:
    """Each row's squared distance to the nearest row picked so far, kept in `closest`.

    `flags` is room for `flag_words(n, most_trials)` uint64.
    """

    cdef Search search
    cdef Rows rows
    cdef Team team
    cdef Arena arena
    cdef Masses masses
    cdef const double* closest
    cdef uint64_t[::1] flags  # per block and trial, the rows that the trial may bring closer
    cdef size count, most
    cdef Block* blocks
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
        self.masses, self.flags, self.most = Masses(self.rows, closest), flags, most_trials
        self.closest, self.count = &self.masses.closest[0], ceil_div(self.rows.n, TRIAL_ROWS)
        self.blocks, self.weight_scale = <Block*>self.arena.zeros(self.count, sizeof(Block)), 1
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
            task, <void*>self, self.count, self.team.chunk(self.count, cycles_a_row * TRIAL_ROWS, 1)
        )

    cdef inline size rows_in(self, size block) noexcept nogil:
        return min(<size>TRIAL_ROWS, self.rows.n - block * TRIAL_ROWS)

    cdef inline uint64_t* flags_of(self, size block, size trial) noexcept nogil:
        return &self.flags[(block * self.most + trial) * TRIAL_WORDS]

    cdef inline size row_at(self, size place) noexcept nogil:
        return place if self.search.order == NULL else self.search.order[place]

    cdef void flag_left(self, size block, double* gains) noexcept nogil:
        """Without a screen, any trial may gain all the mass of the rows that lie on no pick."""
        cdef const double* weights = self.rows.weight
        cdef double mass = 0, scale = self.search.frame.scale
        cdef uint64_t bits
        cdef size i, row
        for i in range(TRIAL_WORDS):
            bits = self.blocks[block].left[i]
            while bits:
                row = self.row_at(block * TRIAL_ROWS + 64 * i + lowest_bit(bits))
                mass += self.closest[row] * (1 if weights == NULL else weights[row])
                bits &= bits - 1
        for i in range(self.trials.count):
            memcpy(self.flags_of(block, i), self.blocks[block].left, 8 * TRIAL_WORDS)
            gains[2 * i + 1] += (mass + 2e-308) * self.weight_scale * scale * scale

    cdef int screen(self, size start, size stop, int thread) except -1 nogil:
        cdef float* room = <float*>mine(self.screens, thread)
        cdef Trials trials = Trials(
            self.trials.count, TRIAL_ROWS, room + 3 * TRIAL_ROWS, room, room + TRIAL_ROWS,
            room + 2 * TRIAL_ROWS, NULL, <double*>mine(self.gains, thread),
        )
        cdef size block, i, first, count
        # So few rows are cheaper to measure than their block is to screen.
        cdef double few = TRIAL_ROWS * (0.5 - 3.6 / self.rows.cycles) / trials.count
        for block in range(start, stop):
            first, count = block * TRIAL_ROWS, self.rows_in(block)
            self.blocks[block].reached = self.search.in_reach(first, trials.count)
            if not self.blocks[block].reached:
                continue
            # The first pass packs every row. After it, masses of repeated rows cost nothing.
            if self.screened and self.blocks[block].count <= few:
                self.flag_left(block, trials.gains)
                continue
            if self.rows.weight != NULL:
                self.search.narrow_values(
                    self.rows.weight, first, count, self.weight_scale, trials.weight
                )
            elif trials.weight[TRIAL_ROWS - 1] == 0 or count < TRIAL_ROWS:
                for i in range(TRIAL_ROWS):
                    trials.weight[i] = i < count
            trials.flags = self.flags_of(block, 0)
            self.search.weigh_trials(thread, first, count, self.closest, &trials)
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
        for word in range(ceil_div(self.rows_in(block), 64) if self.blocks[block].reached else 0):
            bits = 0
            for t in range(trials):
                bits |= flags[t * TRIAL_WORDS + word] if self.contending[t] else 0
            while bits:
                bit, bits = lowest_bit(bits), bits & (bits - 1)
                for t in range(trials):
                    pairs.places[pairs.count] = <int>(block * TRIAL_ROWS + 64 * word + bit)
                    pairs.trials[pairs.count] = <int>t
                    pairs.count += self.contending[t] & flags[t * TRIAL_WORDS + word] >> bit
                    if pairs.count == TRIAL_ROWS:
                        self.add_gains(thread, pairs)
        return 0

    cdef int measure(self, int thread, Pairs* pairs) except -1 nogil:
        cdef size i
        for i in range(pairs.count):
            pairs.rows[i] = <int>self.row_at(pairs.places[i])
            cpu_prefetch(self.closest + pairs.rows[i])
        return self.rows.measure(thread, pairs.rows, pairs.trials, pairs.count, pairs.squares)

    cdef int add_gains(self, int thread, Pairs* pairs) except -1 nogil:
        """Add up what each trial gains, and unflag the rows that it does not bring closer."""
        cdef Total* totals = <Total*>mine(self.totals, thread)
        cdef double square
        cdef size i, row, place
        self.measure(thread, pairs)
        for i in range(pairs.count):
            row, place, square = pairs.rows[i], pairs.places[i], max(pairs.squares[i], 0.0)
            if square < self.closest[row]:
                add_weighted(totals + pairs.trials[i], self.closest[row], self.rows.weight, row)
                add_weighted(totals + pairs.trials[i], -square, self.rows.weight, row)
            else:
                flip(self.flags_of(place // TRIAL_ROWS, pairs.trials[i]), place)
        pairs.count = 0
        return 0

    cdef int contend(self, size start, size stop, int thread) except -1 nogil:
        cdef Pairs pairs
        cdef size block
        pairs.count = 0
        for block in range(start, stop):
            self.measure_flagged(thread, block, &pairs)
        return self.add_gains(thread, &pairs)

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

    cdef int accept_block(self, int thread, size block) except -1 nogil:
        """Bring the block's rows closer where the winner does."""
        cdef Block* here = self.blocks + block
        cdef const uint64_t* flags = self.flags_of(block, self.winner)
        cdef Pairs pairs
        cdef size i, count = 0
        cdef unsigned changed = 0
        cdef double square
        for i in range(ceil_div(self.rows_in(block), 64)):
            count += list_bits(flags[i], block * TRIAL_ROWS + 64 * i, pairs.places + count)
        if count == 0:
            return 0
        for i in range(count):
            pairs.trials[i] = self.winner
        pairs.count = count
        self.measure(thread, &pairs)
        for i in range(count):
            square = max(pairs.squares[i], 0.0)
            if not self.started or square < self.closest[pairs.rows[i]]:
                set_closest(self.masses, pairs.rows[i], square)
                changed |= 1 << (pairs.places[i] % TRIAL_ROWS >> 6)
                if square == 0:
                    here.count -= 1
                    flip(here.left, pairs.places[i])
        self.search.follow_closest(thread, block * TRIAL_ROWS, changed, self.closest)
        return 0

    cdef int accept(self, size start, size stop, int thread) except -1 nogil:
        cdef size block, i
        cdef Block* here
        for block in range(start, stop):
            here = self.blocks + block
            if not self.started:
                here.reached, here.count = True, <int>self.rows_in(block)
                for i in range(ceil_div(here.count, 64)):
                    here.left[i] = ~(<uint64_t>0) >> max(64 * (i + 1) - here.count, 0)
                memcpy(self.flags_of(block, 0), here.left, sizeof(here.left))
            if here.reached:
                self.accept_block(thread, block)
        return 0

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
        self.over_blocks(<Task>Potential.accept, self.rows.cycles / (4 if self.started else 1))
        self.started = True
        return self.drawn[self.winner]

    def restart(self):
        """Forget every pick."""
        self.started = False
        with nogil:
            self.team.run(<Task>Masses.reset, <void*>self.masses, self.masses.runs, 256)

    def add(self, int row):
        """Pick this row."""
        self.drawn[0] = row
        with nogil:
            self.add_best(1)

    def pick(self, const double[::1] chances):
        """Pick rows, and list them. Each number in [0, 1) draws a trial: one for the very first
        pick, and `most_trials` for any other.

        It stops early once every row with weight lies on a pick.
        """
        cdef size t, trials, made = 0, used = 0
        cdef Arena arena = Arena()
        cdef int* picks = <int*>arena.take(chances.shape[0], sizeof(int))
        with nogil:
            while used + (trials := self.most if self.started else 1) <= chances.shape[0]:
                self.masses.draw(&chances[used], trials, self.drawn)
                if self.drawn[0] < 0:
                    break
                picks[made] = self.add_best(trials)
                made, used = made + 1, used + trials
        return [picks[t] for t in range(made)]


def flag_words(size n, size trials):
    """The length of the `flags` that a Potential needs."""
    return ceil_div(n, TRIAL_ROWS) * trials * TRIAL_WORDS

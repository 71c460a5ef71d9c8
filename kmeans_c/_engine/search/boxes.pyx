"""The search for a few columns: a tree of boxes, each with the centres that can own part of it.

Rows are ordered once along a curve. A leaf is one tile of them, and FAN boxes make a larger one.
A leaf with one possible owner is settled whole, without a look at its rows; so are runs of
repeated rows. Any other is scanned against its few candidates.
"""
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint64_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Scratch, mine
from kmeans_c._engine.rows cimport BATCH
from kmeans_c._engine.search.curve cimport order_rows
from kmeans_c._engine.search.scan cimport Scan
from kmeans_c._engine.simd.cpu cimport lowest_bit
from kmeans_c._engine.simd.table cimport (
    BOX_COLUMNS,
    FAN,
    MOST_TILE,
    Matrix,
    Row,
    ceil_div,
    size,
    value_at,
)
from kmeans_c._engine.threads cimport Task

cdef enum:
    LEVELS = 11  # enough for 2^31 rows; the leaves are level 0


cdef struct Opened:  # one box's candidates, and for each a bit per child that it survives in
    size box, count
    int* ids
    uint8_t* children


cdef struct Changes:
    size count
    int rows[BATCH + MOST_TILE]
    int old[BATCH + MOST_TILE]
    int new[BATCH + MOST_TILE]


cdef inline size inherit(const Opened* parent, size child, int* ids) noexcept nogil:
    cdef size i, count = 0
    for i in range(parent.count):
        ids[count] = parent.ids[i]
        count += parent.children[i] >> child & 1
    return count


cdef class Boxes(Scan):
    cdef int* order
    cdef int64_t* known  # the labels, in that order
    cdef int* owners     # per leaf, the label of all its rows, or -1
    cdef size top        # the level of the root
    cdef size counts[LEVELS]
    cdef double* sides[LEVELS]
    cdef Matrix wide     # the centres as float64
    cdef Scratch paths, lists
    cdef bint published

    def __init__(self, DenseRows rows, size room):
        if rows.d > BOX_COLUMNS:
            raise ValueError(f"boxes take at most {BOX_COLUMNS} columns")
        Scan.__init__(self, rows, 4 * (rows.d + 1))
        cdef size level, box
        self.doubted = 1  # rows that are settled whole are never checked
        self.order = <int*>self.arena.take(rows.n, sizeof(int))
        order_rows(rows, self.order)
        self.known = <int64_t*>self.arena.take(rows.n, sizeof(int64_t))
        self.counts[0] = ceil_div(rows.n, self.tile_rows)
        self.owners = <int*>self.arena.take(self.counts[0], sizeof(int))
        while self.top == 0 or self.counts[self.top] > 1:
            self.counts[self.top + 1] = ceil_div(self.counts[self.top], FAN)
            self.sides[self.top] = <double*>self.arena.zeros(
                self.counts[self.top + 1] * 2 * rows.d * FAN, sizeof(double)
            )
            self.top += 1
        with nogil:
            self.team.run(
                <Task>Boxes.fill_leaves, <void*>self, self.counts[0],
                self.team.chunk(self.counts[0], 20 * self.tile_rows, FAN),
            )
            for level in range(1, self.top):
                for box in range(self.counts[level]):
                    self.join_children(level, box)

    cdef inline double* side_of(self, size level, size box) noexcept nogil:
        """Its low in column j is at [2j * FAN], and its high at [(2j + 1) * FAN]."""
        return self.sides[level] + box // FAN * 2 * self.rows.d * FAN + box % FAN

    cdef int fill_leaves(self, size first, size last, int thread) except -1 nogil:
        cdef Row fetched[MOST_TILE]
        cdef size leaf, start, count
        for leaf in range(first, last):
            start = leaf * self.tile_rows
            count = min(self.tile_rows, self.rows.n - start)
            self.dense.fetch(thread, self.order + start, count, fetched)
            self.kernels.enclose(fetched, self.dense.single, count, self.rows.d, self.side_of(0, leaf))
            self.pack(thread, self.order + start, count, self.tiles + leaf * self.tile_floats)
        return 0

    cdef void join_children(self, size level, size box) noexcept nogil:
        cdef double* side = self.side_of(level, box)
        cdef const double* children = self.side_of(level - 1, box * FAN)
        cdef size j, child, low, high
        for j in range(self.rows.d):
            low, high = 2 * j * FAN, (2 * j + 1) * FAN
            side[low], side[high] = INFINITY, -INFINITY
            for child in range(min(<size>FAN, self.counts[level - 1] - box * FAN)):
                side[low] = min(side[low], children[low + child])
                side[high] = max(side[high], children[high + child])

    cdef prepare(self):
        cdef size level, room = self.k + 1
        cdef int thread
        cdef Opened* path
        self.size_screen(self.k)
        self.wide = Matrix(
            <char*>self.run_arena.take(self.k * self.rows.d, sizeof(double)), self.k, self.rows.d, False
        )
        self.paths = self.run_arena.scratch(self.team.threads, LEVELS, sizeof(Opened))
        self.lists = self.run_arena.scratch(self.team.threads, 2 * (self.top + 1) * room, sizeof(int))
        for thread in range(self.team.threads):
            path = <Opened*>mine(self.paths, thread)
            for level in range(self.top + 1):
                path[level].ids = <int*>mine(self.lists, thread) + 2 * level * room
                path[level].children = <uint8_t*>(path[level].ids + room)
            path[self.top].ids, path[self.top].count = self.everyone, self.k

    cdef int search(self) except -1 nogil:
        cdef size i, level
        cdef int thread
        for i in range(self.k * self.rows.d):
            (<double*>self.wide.data)[i] = value_at(self.centers.data, i, self.centers.single)
        self.pack_centers(&self.centers)
        for thread in range(self.team.threads):
            for level in range(self.top + 1):
                (<Opened*>mine(self.paths, thread))[level].box = -1
        self.published = False
        return self.team.run(
            <Task>Boxes.visit, <void*>self, self.counts[1],
            self.team.chunk(self.counts[1], 8 * FAN * self.tile_rows, 1),
        )

    cdef void open(self, Opened* path, size level, size box) noexcept nogil:
        """Narrow the centres down to this box's children. A thread's last path is mostly reused."""
        cdef Opened* here = path + level
        if here.box == box:
            return
        here.box = box
        if level < self.top:
            self.open(path, level + 1, box // FAN)
            here.count = inherit(here + 1, box % FAN, here.ids)
        if here.count == 1:
            here.children[0] = 0xFF
        else:
            self.kernels.narrow(
                self.side_of(level - 1, box * FAN), &self.wide, here.ids, here.count, here.children
            )

    cdef int visit(self, size first, size last, int thread) except -1 nogil:
        cdef Opened* path = <Opened*>mine(self.paths, thread)
        cdef Changes changes
        cdef size box, leaf
        changes.count = 0
        for box in range(first, last):
            self.open(path, 1, box)
            for leaf in range(box * FAN, min((box + 1) * FAN, self.counts[0])):
                path.count = inherit(path + 1, leaf % FAN, path.ids)
                if self.passes == 0 or path.count > 1 or self.owners[leaf] != path.ids[0]:
                    self.label_leaf(thread, leaf, path.ids, path.count, &changes)
                if changes.count >= BATCH or leaf == min(last * FAN, self.counts[0]) - 1:
                    if self.sums is not None:
                        self.sums.move(
                            thread, self.rows, changes.rows, changes.old, changes.new, changes.count
                        )
                    changes.count = 0
        return 0

    cdef int label_leaf(
        self, int thread, size leaf, const int* ids, size candidates, Changes* changes
    ) except -1 nogil:
        cdef int found[MOST_TILE]
        cdef int places[MOST_TILE]
        cdef float limits[MOST_TILE]
        cdef size i, start = leaf * self.tile_rows, count = min(self.tile_rows, self.rows.n - start)
        cdef const int* rows = self.order + start
        cdef int64_t* known = self.known + start
        cdef uint64_t doubts = 0
        self.owners[leaf] = ids[0] if candidates == 1 else -1
        if candidates == 1:
            for i in range(MOST_TILE):
                found[i] = ids[0]
        else:
            doubts = self.kernels.rank(
                self.tiles + leaf * self.tile_floats, &self.screen, ids, candidates, True, found, limits
            )
        while doubts and lowest_bit(doubts) < count:
            found[lowest_bit(doubts)] = self.nearest(thread, rows[lowest_bit(doubts)], ids, candidates)
            doubts &= doubts - 1
        if self.passes == 0:
            for i in range(count):
                known[i] = -1
        for i in range(self.kernels.differing(found, known, count, places)):
            changes.rows[changes.count] = rows[places[i]]
            changes.old[changes.count] = <int>known[places[i]]
            changes.new[changes.count] = known[places[i]] = found[places[i]]
            changes.count += 1
        return 0

    cdef int publish(self) except -1 nogil:
        if not self.published:
            self.team.run(
                <Task>Boxes.unsort, <void*>self, self.rows.n, self.team.chunk(self.rows.n, 3, 64)
            )
        self.published = True
        return 0

    cdef int unsort(self, size start, size stop, int thread) except -1 nogil:
        cdef size i
        for i in range(start, stop):
            self.labels[self.order[i]] = self.known[i]
        return 0

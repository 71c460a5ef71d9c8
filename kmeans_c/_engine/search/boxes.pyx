"""The search for a few columns: a tree of boxes, each with the centres that can own part of it.

A leaf has a box, and FAN boxes in a row make a larger one.
"""
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Scratch, mine
from kmeans_c._engine.search.leaves cimport Leaves
from kmeans_c._engine.search.scan cimport Changes
from kmeans_c._engine.simd.cpu cimport lowest_bit
from kmeans_c._engine.simd.table cimport (
    BOX_COLUMNS,
    FAN,
    MOST_TILE,
    Matrix,
    Ranking,
    Row,
    ceil_div,
    prefetch,
    size,
    start_ranking,
    value_at,
)
from kmeans_c._engine.threads cimport Task

cdef enum:
    LEVELS = 11  # enough for 2^31 rows; the leaves are level 0


cdef struct Opened:  # one box's candidates, and for each a bit per child that it survives in
    size box, count
    int* ids
    uint8_t* children


cdef inline size inherit(const Opened* parent, size child, int* ids) noexcept nogil:
    cdef size i, count = 0
    for i in range(parent.count):
        ids[count] = parent.ids[i]
        count += parent.children[i] >> child & 1
    return count


cdef class Boxes(Leaves):
    cdef size top        # the level of the root
    cdef size counts[LEVELS]
    cdef double* sides[LEVELS]
    cdef Matrix wide     # the centres as float64
    cdef Scratch paths, lists

    def __init__(self, DenseRows rows, size room):
        if rows.d > BOX_COLUMNS:
            raise ValueError(f"boxes take at most {BOX_COLUMNS} columns")
        Leaves.__init__(self, rows)
        cdef size level, box
        self.counts[0] = self.leaves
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
        self.packed = True

    cdef inline double* side_of(self, size level, size box) noexcept nogil:
        """Its low in column j is at [2j * FAN], and its high at [(2j + 1) * FAN]."""
        return self.sides[level] + box // FAN * 2 * self.rows.d * FAN + box % FAN

    cdef int fill_leaves(self, size first, size last, int thread) except -1 nogil:
        cdef Row fetched[MOST_TILE]
        cdef size leaf, count
        for leaf in range(first, last):
            count = self.rows_in(leaf)
            self.dense.fetch(thread, self.order + leaf * self.tile_rows, count, fetched)
            self.kernels.enclose(
                fetched, self.dense.single, count, self.rows.d, self.side_of(0, leaf)
            )
            self.pack_leaf(thread, leaf)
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
        self.wide = Matrix(NULL, self.k, self.rows.d, False)
        self.wide.data = <char*>self.run_arena.take(self.k * self.rows.d, sizeof(double))
        self.paths = self.run_arena.scratch(self.team.threads, LEVELS, sizeof(Opened))
        self.lists = self.run_arena.scratch(
            self.team.threads, 2 * (self.top + 1) * room, sizeof(int)
        )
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
        # Among very many centres, ties can keep most as candidates; Ctrl-C needs short chunks then.
        cdef double cycles = 8 * FAN * self.tile_rows * (1 + self.k * self.k / 65536.0)
        cdef size chunk = self.team.chunk(self.counts[1], cycles, 1)
        return self.team.run(<Task>Boxes.visit, <void*>self, self.counts[1], chunk)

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

    cdef void expect_contested(self, const Opened* box) noexcept nogil:
        """Start loading the leaves that have several candidates."""
        cdef unsigned seen = 0, contested = 0
        cdef size i, leaf
        for i in range(box.count):
            contested, seen = contested | seen & box.children[i], seen | box.children[i]
        contested &= (1 << min(self.leaves - box.box * FAN, <size>FAN)) - 1
        while contested:
            leaf, contested = box.box * FAN + lowest_bit(contested), contested & (contested - 1)
            prefetch(self.tiles + leaf * self.tile_floats, self.tile_floats * sizeof(float))
            prefetch(self.known + leaf * self.tile_rows, self.tile_rows * 8)
            prefetch(self.order + leaf * self.tile_rows, self.tile_rows * 4)

    cdef int visit(self, size first, size last, int thread) except -1 nogil:
        cdef Opened* path = <Opened*>mine(self.paths, thread)
        cdef Ranking ranking
        cdef Changes changes
        cdef size box, leaf
        start_ranking(&ranking, path.ids, 0, True, NULL)
        changes.count = 0
        for box in range(first, last):
            self.open(path, 1, box)
            self.expect_contested(path + 1)
            for leaf in range(box * FAN, min((box + 1) * FAN, self.leaves)):
                ranking.count = inherit(path + 1, leaf % FAN, path.ids)
                self.label_leaf(thread, leaf, &ranking, &changes)
        self.flush(thread, &changes)
        return 0

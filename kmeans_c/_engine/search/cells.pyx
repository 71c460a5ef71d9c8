"""The search for one pass over a few columns: a row looks up the centres that can own its cell.

Each column is cut into bins that widen away from the origin, and a cell's number is the bits of its
bins, column after column. Three bits at a time split the whole into FAN boxes, and those again. The
centres are narrowed down these boxes, for as long as a box has many and holds a sampled row.
"""
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Scratch, mine
from kmeans_c._engine.search.scan cimport Scan
from kmeans_c._engine.simd.cpu cimport lowest_bit, shared_add
from kmeans_c._engine.simd.table cimport (
    BOX_COLUMNS,
    CELL_REACH,
    FAN,
    MOST_TILE,
    CellMap,
    Matrix,
    Ranking,
    ceil_div,
    size,
    value_at,
)
from kmeans_c._engine.threads cimport Task

cdef enum:
    MOST_LEVELS = 6
    MOST_PANELS = 1 << 16
    FEW = 8        # a box with no more centres is not worth opening
    SAMPLING = 48  # rows for each one in the sample

cdef float NOWHERE = 1e18  # the place of a panel's unused lanes


cdef class Cells(Scan):
    """A box is named by its first cell and its level; a cell is level 0."""

    cdef CellMap map
    cdef size levels, most_panels
    cdef int shifts[BOX_COLUMNS]         # of each column's bin in a cell's number
    cdef int within[MOST_LEVELS + 1]     # per level, the bits that differ within a box
    cdef int children[MOST_LEVELS][FAN]  # per level, the bits that tell a box from its siblings
    cdef double* edges[BOX_COLUMNS]      # per bin, a low and a high that hold all its rows
    cdef uint8_t* sampled                # per first cell, a bit for each level
    cdef int* counts                     # per first panel, its centres and those that follow
    cdef int* ids                        # of the centres in each panel
    cdef int64_t used                    # panels
    cdef Matrix wide                     # the centres as float64
    cdef Scratch lists

    def __init__(self, DenseRows rows, size room):
        if rows.d > BOX_COLUMNS:
            raise ValueError(f"cells take at most {BOX_COLUMNS} columns")
        Scan.__init__(self, rows, 0)
        self.levels = 2
        while self.levels < min(<size>MOST_LEVELS, 4 * rows.d) and 3 << 3 * self.levels < rows.n:
            self.levels += 1
        self.map.homes = <uint16_t*>self.arena.take(1 << 3 * self.levels, sizeof(uint16_t))
        self.number_cells()
        self.place_edges()
        self.sample_rows()

    cdef number_cells(self):
        """Splits take the columns in turn."""
        cdef size d = self.rows.d, turn, level, j, child, turns = 3 * self.levels
        cdef int bit, shift = 0
        for j in range(d - 1, -1, -1):
            self.shifts[j], self.map.bins[j] = shift, 1 << ceil_div(turns - j, d)
            shift += ceil_div(turns - j, d)
        for turn in range(turns):
            j, level = turn % d, self.levels - 1 - turn // 3
            bit = self.map.bins[j] >> (1 + turn // d) << self.shifts[j]
            for child in range(FAN):
                self.children[level][child] |= bit * (child >> turn % 3 & 1)
        for level in range(self.levels):
            self.within[level + 1] = self.within[level] | self.children[level][FAN - 1]

    cdef place_edges(self):
        """Rounding an edge to float64 loses no row, since rows are float64 too."""
        cdef size j, end
        cdef double squashed, x
        for j in range(self.rows.d):
            self.edges[j] = <double*>self.arena.take(2 * self.map.bins[j], sizeof(double))
            for end in range(2 * self.map.bins[j]):
                squashed = (end + 1) // 2 * 2.0 / self.map.bins[j] - 1 + (end % 2 * 2 - 1) * 1e-6
                x = squashed / max(1 - fabs(squashed), 0.5 / CELL_REACH)
                self.edges[j][end] = self.frame.origin[j] + x / self.frame.scale

    cdef sample_rows(self):
        cdef int rows[MOST_TILE]
        cdef int cells[MOST_TILE]
        cdef float* tile = <float*>self.spare_tile.base
        cdef size at, i, level
        cdef size tiles = ceil_div(min(self.rows.n // SAMPLING + 1, 1 << 14), self.tile_rows)
        cdef double step = self.rows.n / <double>(tiles * self.tile_rows)
        self.sampled = <uint8_t*>self.arena.zeros(1 << 3 * self.levels, 1)
        for at in range(tiles):
            for i in range(self.tile_rows):
                rows[i] = <int>((at * self.tile_rows + i) * step)
            self.pack(0, rows, self.tile_rows, tile)
            self.kernels.find_cells(tile, &self.map, self.rows.d, cells)
            for level in range(1, self.levels):
                for i in range(self.tile_rows):
                    self.sampled[cells[i] & ~self.within[level]] |= 1 << level

    cdef prepare(self):
        cdef size d = self.rows.d, lanes = self.kernels.lanes
        Scan.prepare(self)
        self.wide = Matrix(<char*>self.run_arena.take(self.k * d, sizeof(double)), self.k, d, False)
        self.lists = self.run_arena.scratch(
            self.team.threads, 2 * (self.levels + 1) * (self.k + 1), sizeof(int)
        )
        cdef size panels = min(
            1024 + 16 * self.k * d * d, 64 + self.rows.n // lanes, <size>MOST_PANELS
        )
        self.map.panels = <float*>self.run_arena.take(panels * (d + 1) * lanes, sizeof(float))
        self.ids = <int*>self.run_arena.take(panels, (lanes + 1) * sizeof(int) + 1)
        self.counts = self.ids + panels * lanes
        self.map.more, self.most_panels = <uint8_t*>(self.counts + panels), panels
        self.fill_panel(0, NULL, 0)

    cdef int search(self) except -1 nogil:
        cdef size i
        for i in range(self.k * self.rows.d):
            (<double*>self.wide.data)[i] = value_at(self.centers.data, i, self.centers.single)
        self.pack_centers(&self.centers)
        self.used = 1
        self.team.run(<Task>Cells.open_parts, <void*>self, FAN, 1)
        return self.scan_all(30)

    cdef int open_parts(self, size first, size last, int thread) except -1 nogil:
        cdef int* room = <int*>mine(self.lists, thread)
        self.open(0, self.levels, first, last, self.everyone, self.k, room)
        return 0

    cdef void open(
        self, int box, size level, size first, size last, const int* ids, size count, int* room
    ) noexcept nogil:
        """List the candidates for all the cells in children `first` to `last` of a box."""
        cdef double sides[BOX_COLUMNS][2][FAN]
        cdef uint8_t* survives = <uint8_t*>room
        cdef int* left = room + count
        cdef size i, j, child, kept
        cdef int low, high
        level -= 1
        for child in range(FAN):
            low = box | self.children[level][child]
            high = low | self.within[level]
            for j in range(self.rows.d):
                i = self.map.bins[j] - 1
                sides[j][0][child] = self.edges[j][2 * (low >> self.shifts[j] & i)]
                sides[j][1][child] = self.edges[j][2 * (high >> self.shifts[j] & i) + 1]
        self.kernels.narrow(&sides[0][0][0], &self.wide, ids, count, survives)
        for child in range(first, last):
            low, kept = box | self.children[level][child], 0
            for i in range(count):
                left[kept] = ids[i]
                kept += survives[i] >> child & 1
            if kept > max(FEW, self.kernels.lanes) and self.sampled[low] >> level & 1:
                Cells.open(self, low, level, 0, FAN, left, kept, left + kept)
            else:
                Cells.point(self, low, level, Cells.add_panels(self, left, kept))

    cdef void fill_panel(self, size p, const int* ids, size count) noexcept nogil:
        """Up to a vector of these centres."""
        cdef size i, j, d = self.rows.d, lanes = self.kernels.lanes
        cdef float* panel = self.map.panels + p * (d + 1) * lanes
        self.map.more[p], self.counts[p] = count > lanes, <int>count
        for i in range(d * lanes):
            panel[i] = NOWHERE
        for i in range(lanes):
            self.ids[p * lanes + i] = (<int*>panel)[d * lanes + i] = ids[i] if i < count else 0
        for j in range(d):
            for i in range(min(count, lanes)):
                panel[j * lanes + i] = self.screen.plain[ids[i] * d + j]

    cdef size add_panels(self, const int* ids, size count) noexcept nogil:
        """Return the first, or the empty one once they have run out."""
        cdef size p, lanes = self.kernels.lanes, panels = (count + lanes - 1) >> lowest_bit(lanes)
        cdef size home = shared_add(&self.used, panels)
        if home + panels > self.most_panels:
            return 0
        for p in range(panels):
            Cells.fill_panel(self, home + p, ids + p * lanes, count - p * lanes)
        return home

    cdef void point(self, int box, size level, size home) noexcept nogil:
        """Give every cell of a box this home, a run of consecutive numbers at a time."""
        cdef int i, run = self.within[level] + 1 & ~self.within[level]
        cdef int at = 0, steps = self.within[level] & -run
        cdef uint16_t* homes = self.map.homes + box
        while True:
            for i in range(run):
                homes[<size>at + i] = <uint16_t>home
            if not (at := at - steps & steps):
                break

    cdef uint64_t rank_tile(
        self, int thread, size start, Ranking* ranking, int* found
    ) noexcept nogil:
        cdef int homes[MOST_TILE]
        cdef size i
        cdef uint64_t doubts = self.kernels.rank_cells(
            self.tile_at(thread, start), &self.screen, &self.map, homes, found
        )
        cdef uint64_t bits = doubts
        while bits and start + (i := lowest_bit(bits)) < self.rows.n:
            bits &= bits - 1
            if homes[i]:
                doubts ^= <uint64_t>1 << i
                found[i] = self.nearest(
                    thread, <int>(start + i), self.ids + homes[i] * self.kernels.lanes,
                    self.counts[homes[i]],
                )
        return doubts

"""The search for narrow rows: score every centre in float32, a tile of rows at a time.

It keeps no bounds, since testing one would cost as much as the distances it saved.
"""
from libc.stdint cimport uint64_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Arena, mine
from kmeans_c._engine.rows cimport count_from
from kmeans_c._engine.search.base cimport BLOCK, Search
from kmeans_c._engine.search.frame cimport choose_frame
from kmeans_c._engine.simd.cpu cimport lowest_bit, shared_get, shared_swap
from kmeans_c._engine.simd.table cimport (
    MOST_LANES,
    MOST_TILE,
    Matrix,
    Ranking,
    Row,
    Trials,
    ceil_div,
    item_bytes,
    padded,
    row_of,
    size,
    start_ranking,
)
from kmeans_c._engine.threads cimport Task

cdef enum:
    FEW_DOUBTS = 4  # so few rows are cheaper to measure against every centre than to screen again
    MANY_CENTERS = 64


cdef inline bint many(uint64_t bits) noexcept nogil:
    """Whether more than four are set."""
    cdef int _
    for _ in range(4):
        bits &= bits - 1
    return bits != 0


cdef class Scan(Search):
    def __init__(self, DenseRows rows, size room):
        self.setup(rows, room)
        choose_frame(self)
        self.dense, self.tile_rows = rows, 4 * self.kernels.lanes
        self.tile_floats = self.tile_rows * (rows.d + 1)
        self.keep = room >= 4 * (rows.d + 1)
        self.spare_tile = self.arena.scratch(self.team.threads, self.tile_floats, sizeof(float))
        if self.keep:
            self.tiles = <float*>self.arena.take(
                ceil_div(rows.n, self.tile_rows) * self.tile_floats, sizeof(float)
            )

    cdef size_screen(self, size count):
        cdef size d = self.rows.d
        self.run_arena = Arena()
        self.screen.d, self.screen.floor, self.screen.tag_bits = d, self.frame.floor, 0
        self.screen.plain = <float*>self.run_arena.take(count * (2 * d + 2), sizeof(float))
        self.screen.doubled = self.screen.plain + count * d
        self.everyone = <int*>(self.screen.doubled + count * (d + 1))
        count_from(0, count, self.everyone)
        while 1 << self.screen.tag_bits < count:
            self.screen.tag_bits += 1

    cdef prepare(self):
        self.size_screen(self.k)
        cdef size length = self.tile_rows * self.rows.d * item_bytes(self.dense.single)
        self.step = padded(length // max(self.k // 2, 1), 64) if self.rows.d > 4 else 0
        self.shortlists = self.run_arena.scratch(self.team.threads, self.k, 8 + 2 * sizeof(int))

    cdef int pack_centers(self, const Matrix* centers) except -1 nogil:
        self.source = centers[0]
        cdef size chunk = self.team.chunk(centers.count, 30 + centers.d / 2.0, 16)
        return self.team.run(<Task>Scan.pack_some, <void*>self, centers.count, chunk)

    cdef int pack_some(self, size start, size stop, int thread) except -1 nogil:
        cdef size k
        for k in range(start, stop):
            self.kernels.pack_center(
                row_of(&self.source, k), self.source.single, &self.frame, &self.screen, k
            )
        return 0

    cdef void fetch_lanes(self, int thread, const int* rows, size count, Row* out) noexcept nogil:
        """Point to one vector's worth of rows. Spare lanes repeat the last."""
        cdef size i
        self.dense.fetch(thread, rows, min(count, <size>self.kernels.lanes), out)
        for i in range(count, self.kernels.lanes):
            out[i] = out[count - 1]

    cdef void pack(self, int thread, const int* rows, size count, float* tile) noexcept nogil:
        cdef Row fetched[MOST_LANES]
        cdef size first, at = 0
        while at < self.tile_rows:
            first = min(at, count - 1)
            Scan.fetch_lanes(self, thread, rows + first, count - first, fetched)
            self.kernels.pack_lanes(fetched, self.dense.single, &self.frame, 0, tile + at)
            at += self.kernels.lanes

    cdef const float* tile_at(self, int thread, size start) noexcept nogil:
        cdef int rows[MOST_TILE]
        cdef float* tile = <float*>mine(self.spare_tile, thread)
        if self.keep:
            tile = self.tiles + start * (self.rows.d + 1)
        if self.packed:
            return tile
        if self.dense.run.count >= start + self.tile_rows:
            self.kernels.pack_run(
                row_of(&self.dense.run, start), self.dense.single, &self.frame, tile
            )
        else:
            count_from(start, min(self.tile_rows, self.rows.n - start), rows)
            self.pack(thread, rows, min(self.tile_rows, self.rows.n - start), tile)
        return tile

    cdef int search(self) except -1 nogil:
        self.pack_centers(&self.centers)
        return self.scan_all(2 + (self.k + 8) * (self.rows.d + 4) / (2.0 * self.kernels.lanes))

    cdef int scan_all(self, double cycles_a_row) except -1 nogil:
        cdef size chunk = self.team.chunk(self.rows.n, cycles_a_row, MOST_TILE)
        return self.team.run(<Task>Scan.scan, <void*>self, self.rows.n, chunk)

    cdef uint64_t rank_tile(
        self, int thread, size start, Ranking* ranking, int* found
    ) noexcept nogil:
        """Label a tile's worth of rows, and return a bit for each that is in doubt."""
        cdef const float* tile = Scan.tile_at(self, thread, start)
        if not self.packed and self.dense.run.count > start + 2 * self.tile_rows:
            ranking.ahead = <const char*>row_of(&self.dense.run, start + 2 * self.tile_rows)
            ranking.step = self.step
        if self.k >= MANY_CENTERS and not ranking.sharp:
            return self.kernels.rank_all(tile, &self.screen, ranking, found)
        return self.kernels.rank(tile, &self.screen, ranking, found)

    cdef int scan(self, size start, size stop, int thread) except -1 nogil:
        cdef int found[BLOCK]
        cdef int doubtful[BLOCK]
        cdef int settled[MOST_TILE]
        cdef Ranking ranking
        cdef size i, at, some, count, doubts
        cdef uint64_t bits
        start_ranking(&ranking, self.everyone, self.k, False, NULL)
        while start < stop:
            count, at, doubts = min(<size>BLOCK, stop - start), 0, 0
            ranking.sharp = shared_get(&self.sharp)
            while at < count:
                bits = self.rank_tile(thread, start + at, &ranking, found + at)
                while bits and at + lowest_bit(bits) < count:
                    doubtful[doubts] = <int>(start + at) + lowest_bit(bits)
                    doubts += 1
                    bits &= bits - 1
                at += self.tile_rows
            if doubts > 16 + count // 4 and not ranking.sharp:  # the rows are far from the origin
                shared_swap(&self.sharp, 1)
            at = 0
            while at < doubts:
                some = min(self.tile_rows, doubts - at)
                self.look_closer(thread, doubtful + at, some, settled)
                for i in range(some):
                    found[doubtful[at + i] - start] = settled[i]
                at += some
            self.commit(thread, start, found, count)
            start += count
        return 0

    cdef int look_closer(self, int thread, const int* rows, size count, int* found) except -1 nogil:
        """Label up to a tile of doubtful rows: the sharp screen, then exact distances."""
        cdef float* tile = <float*>mine(self.spare_tile, thread)
        cdef uint64_t* admits = <uint64_t*>mine(self.shortlists, thread)
        cdef int* admitted = <int*>(admits + self.k)
        cdef int* ids = admitted + self.k
        cdef Ranking ranking
        cdef size i, k, rivals, listed = 0
        if count <= FEW_DOUBTS:
            for i in range(count):
                found[i] = self.nearest(thread, rows[i], NULL, self.k)
            return 0
        self.pack(thread, rows, count, tile)
        start_ranking(&ranking, self.everyone, self.k, True, NULL)
        cdef uint64_t doubts = self.kernels.rank(tile, &self.screen, &ranking, found)
        if not doubts:
            return 0
        self.kernels.shortlist(tile, &self.screen, self.k, ranking.limits, admits)
        for k in range(self.k):
            admitted[listed] = <int>k
            listed += admits[k] & doubts != 0
        for i in range(count):
            if doubts >> i & 1:
                rivals = 0
                for k in range(listed):
                    ids[rivals] = admitted[k]
                    rivals += admits[admitted[k]] >> i & 1
                found[i] = self.nearest(thread, rows[i], ids if rivals else NULL, rivals or self.k)
        return 0

    cdef int label_tile(
        self, int thread, const float* tile, const int* rows, size count, Ranking* ranking,
        int* found,
    ) except -1 nogil:
        """Label a tile's first `count` rows at once, from a ranking of few centres."""
        cdef uint64_t doubts = self.kernels.rank(tile, &self.screen, ranking, found)
        cdef size i
        if many(doubts) and not ranking.sharp:
            ranking.sharp = True
            doubts = self.kernels.rank(tile, &self.screen, ranking, found)
        while doubts and (i := lowest_bit(doubts)) < count:
            found[i] = self.nearest(thread, rows[i], ranking.ids, ranking.count)
            doubts &= doubts - 1
        return 0

    cdef void flush(self, int thread, Changes* changes) noexcept nogil:
        if self.sums is not None:
            self.sums.move(thread, self.rows, changes.rows, changes.old, changes.new, changes.count)
        changes.count = 0

    cdef begin_trials(self, size most):
        self.size_screen(most)

    cdef int aim_trials(self, const Matrix* trials) except -1 nogil:
        return self.pack_centers(trials)

    cdef void try_rows(self, int thread, size start, size count, Trials* trials) noexcept nogil:
        cdef size at = 0
        while at < count:
            self.kernels.try_tile(Scan.tile_at(self, thread, start + at), &self.screen, trials, at)
            at += self.tile_rows

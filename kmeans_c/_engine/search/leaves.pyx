"""Labels leaves of neighbouring rows, each of which needs only a few centres.

Subclasses choose each leaf's candidates. A leaf with one candidate is settled whole,
without a look at its rows; so are runs of repeated rows.
"""
from libc.stdint cimport int64_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.rows cimport BATCH
from kmeans_c._engine.search.scan cimport Changes
from kmeans_c._engine.search.tiled cimport Tiled
from kmeans_c._engine.simd.table cimport MOST_TILE, Ranking, size
from kmeans_c._engine.threads cimport Task


cdef class Leaves(Tiled):
    def __init__(self, DenseRows rows):
        Tiled.__init__(self, rows)
        self.owners = <int*>self.arena.take(self.leaves, sizeof(int))

    cdef int label_leaf(
        self, int thread, size leaf, Ranking* ranking, Changes* changes
    ) except -1 nogil:
        """Label a leaf from the ranking's candidates."""
        cdef int found[MOST_TILE]
        cdef int places[MOST_TILE]
        cdef size i, count = Tiled.rows_in(self, leaf), at = changes.count
        cdef const int* rows = self.order + leaf * self.tile_rows
        cdef int64_t* known = self.known + leaf * self.tile_rows
        cdef const float* tile = self.tiles + leaf * self.tile_floats
        if ranking.count == 1:
            if self.passes and self.owners[leaf] == ranking.ids[0]:
                return 0
            for i in range(MOST_TILE):
                found[i] = ranking.ids[0]
        else:
            self.label_tile(thread, tile, rows, count, ranking, found)
        self.owners[leaf] = ranking.ids[0] if ranking.count == 1 else -1
        if self.passes == 0:
            for i in range(count):
                changes.rows[at + i], changes.old[at + i] = rows[i], -1
                changes.new[at + i] = known[i] = found[i]
        else:
            count = self.kernels.differing(found, known, count, places)
            for i in range(count):
                changes.rows[at + i], changes.old[at + i] = rows[places[i]], <int>known[places[i]]
                changes.new[at + i] = known[places[i]] = found[places[i]]
        changes.count += count
        if changes.count >= BATCH:
            self.flush(thread, changes)
        return 0

    cdef int publish(self) except -1 nogil:
        if not self.published:
            self.team.run(
                <Task>Leaves.unsort, <void*>self, self.rows.n, self.team.chunk(self.rows.n, 3, 64)
            )
        self.published = True
        return 0

    cdef int unsort(self, size start, size stop, int thread) except -1 nogil:
        cdef int64_t* labels = self.labels
        cdef size i
        for i in range(start, stop):
            labels[self.order[i]] = self.known[i]
        return 0

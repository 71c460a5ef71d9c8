"""The search for narrow rows and many epochs: one bound for each leaf and centre.

A leaf's gap to a centre is the least by which that centre loses any of its rows. Moving centres
close the gaps, and only centres with no gap left are scored. So the bookkeeping is per leaf, not
per row, and all of it is in vectors.
"""
from libc.string cimport memset

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Scratch, mine
from kmeans_c._engine.search.drift cimport Drift, follow, new_drift
from kmeans_c._engine.search.leaves cimport Leaves
from kmeans_c._engine.search.scan cimport Changes
from kmeans_c._engine.simd.table cimport MOST_LANES, Ranking, padded, size, start_ranking
from kmeans_c._engine.threads cimport Task


cdef class Gaps(Leaves):
    cdef float* gaps
    cdef char* far  # per leaf, whether it needs the sharp score
    cdef size pitch
    cdef Drift drift
    cdef Scratch lists, scores

    def __init__(self, DenseRows rows, size room):
        Leaves.__init__(self, rows)
        self.far = <char*>self.arena.zeros(self.leaves, 1)

    cdef prepare(self):
        self.size_screen(self.k)
        self.pitch = padded(self.k, self.kernels.lanes)
        self.gaps = <float*>self.run_arena.take(self.leaves * self.pitch, sizeof(float))
        self.drift = new_drift(self.run_arena, self.k, self.rows.d)
        self.lists = self.run_arena.scratch(self.team.threads, self.k + MOST_LANES, sizeof(int))
        self.scores = self.run_arena.scratch(
            self.team.threads, (self.k + MOST_LANES) * self.tile_rows, sizeof(float)
        )

    cdef int search(self) except -1 nogil:
        cdef double cycles = self.tile_rows * 4 + self.k * (self.rows.d + 4) / 2
        cdef size k
        self.published = False
        for k in range(self.k):
            follow(self.drift, self, k)
        self.pack_centers(&self.centers)
        return self.team.run(
            <Task>Gaps.visit, <void*>self, self.leaves, self.team.chunk(self.leaves, cycles, 1)
        )

    cdef int visit(self, size first, size last, int thread) except -1 nogil:
        cdef int* ids = <int*>mine(self.lists, thread)
        cdef Ranking ranking
        cdef Changes changes
        cdef float* gaps
        cdef size leaf
        start_ranking(&ranking, ids, 0, False, <float*>mine(self.scores, thread))
        changes.count = 0
        for leaf in range(first, last):
            gaps = self.gaps + leaf * self.pitch
            if self.passes == 0:
                self.pack_leaf(thread, leaf)
                memset(gaps, 0, self.pitch * sizeof(float))
            ranking.count = self.kernels.close_gaps(gaps, self.drift.moved, self.k, ids)
            ranking.sharp = self.far[leaf]
            self.label_leaf(thread, leaf, &ranking, &changes)
            self.far[leaf] = ranking.sharp
            if ranking.count > 1:
                self.kernels.measure_gaps(&ranking, self.rows.d, gaps)
        self.flush(thread, &changes)
        return 0

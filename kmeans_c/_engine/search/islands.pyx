"""The search for rows that lie in a few tight islands far apart, as sentinels and offsets cause.

No one origin is near them all, so a screen could not tell an island's centres apart. Each island
gets a search of its own, with its own frame, over all the centres.
"""
import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.rows cimport Centers
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.search.scan cimport Scan
from kmeans_c._engine.simd.table cimport size
from kmeans_c._engine.threads cimport Task

cdef enum:
    SAMPLE = 64
    MOST = 8

cdef double DROP = 50 * 50  # in squared distance: below this, one frame serves well enough


def anchors(DenseRows rows):
    """One row of each island. They are picked from a sample, each the farthest from those before,
    and the last counts if it suddenly brings the whole sample much closer."""
    cdef int sample[SAMPLE]
    cdef int zeros[SAMPLE]
    cdef double closest[SAMPLE]
    cdef double squares[SAMPLE]
    cdef double reach = 0
    cdef size i, far = 0, count = 1
    cdef Centers anchor
    picks = []
    for i in range(SAMPLE):
        sample[i], zeros[i], closest[i] = <int>((2 * i + 1) * rows.n // (2 * SAMPLE)), 0, INFINITY
    while len(picks) < MOST:
        picks.append(sample[far])
        anchor = Centers(rows.take([sample[far]]))
        rows.aim(&anchor.matrix)
        rows.measure(0, sample, zeros, SAMPLE, squares)
        for i in range(SAMPLE):
            closest[i] = min(closest[i], squares[i])
        for i in range(SAMPLE):
            far = i if closest[i] > closest[far] else far
        if 0 < closest[far] * DROP < reach:
            count = len(picks)
        reach = closest[far]
    return picks[:count]


cdef class Islands(Search):
    """A subclass supplies `search_for(rows, k, passes, room)`, which plans one island."""

    cdef list parts, searches
    cdef void* active[MOST]
    cdef size count, room
    cdef const int* places
    cdef const int64_t* found

    def __init__(self, DenseRows rows, size room):
        self.setup(rows, room)
        self.doubted, self.room = 1, max(room - 12 - 8 * (rows.weight != NULL), 0)
        nearest = np.empty(rows.n, np.int64)
        picks = anchors(rows)
        Scan(rows, 0).predict(Centers(rows.take(picks)), nearest)
        members = (np.flatnonzero(nearest == i).astype(np.intc) for i in range(len(picks)))
        self.parts = [rows.subset(each) for each in members if len(each)]
        self.count = len(self.parts)

    cdef prepare(self):
        cdef size i
        cdef Search search
        self.searches = []
        for i, part in enumerate(self.parts):
            search = self.search_for(part, self.k, 1 if self.sums is None else 20, self.room)
            search.begin(self.k, np.empty(part.n, np.int64), self.sums)
            self.searches.append(search)
            self.active[i] = <void*>search

    cdef int search(self) except -1 nogil:
        cdef size i
        for i in range(self.count):
            (<Search>self.active[i]).label(&self.centers)
        return 0

    cdef int publish(self) except -1 nogil:
        cdef size i, n
        for i in range(self.count):
            (<Search>self.active[i]).publish()
            n, self.found = (<Search>self.active[i]).rows.n, &(<Search>self.active[i]).labels[0]
            self.places = (<DenseRows>(<Search>self.active[i]).rows).index
            self.team.run(<Task>Islands.copy_labels, <void*>self, n, self.team.chunk(n, 2, 64))
        return 0

    cdef int copy_labels(self, size start, size stop, int thread) except -1 nogil:
        cdef size i
        for i in range(start, stop):
            self.labels[self.places[i]] = self.found[i]
        return 0

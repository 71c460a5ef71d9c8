"""The search for wide float32 rows and few centres, where tiles or codes cost more than the scores.

Rows and centres are read where they lie, so there is nothing to set up.
"""
from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.rows cimport BATCH, count_from
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.table cimport RANKED_ROWS, Row, size
from kmeans_c._engine.threads cimport Task


cdef class RowScan(Search):
    cdef DenseRows dense

    def __init__(self, DenseRows rows, size room):
        self.setup(rows, 0)
        self.dense = rows

    cdef int search(self) except -1 nogil:
        cdef double cycles = 20 + (self.k + 1) * self.rows.d / <double>self.kernels.lanes
        if not (self.dense.single and self.centers.single):
            return Search.search(self)
        return self.team.run(
            <Task>RowScan.scan, <void*>self, self.rows.n,
            self.team.chunk(self.rows.n, cycles, RANKED_ROWS),
        )

    cdef int scan(self, size start, size stop, int thread) except -1 nogil:
        cdef Row fetched[BATCH]
        cdef int rows[BATCH]
        cdef int found[BATCH + RANKED_ROWS]
        cdef size i, count, most = max(self.dense.batch // RANKED_ROWS * RANKED_ROWS, 1)
        while start < stop:
            count = min(most, stop - start)
            count_from(start, count, rows)
            self.dense.fetch(thread, rows, count, fetched)
            self.kernels.rank_rows(fetched, count, &self.centers, found)
            for i in range(count):
                if found[i] < 0:
                    found[i] = self.nearest(thread, rows[i], NULL, self.k)
            self.commit(thread, start, found, count)
            start += count
        return 0

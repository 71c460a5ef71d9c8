from libc.stdint cimport int64_t, uint64_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Scratch
from kmeans_c._engine.rows cimport BATCH
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.table cimport MOST_TILE, Matrix, Ranking, Row, TileCenters, size


cdef struct Changes:  # rows waiting to be moved in the sums
    size count
    int rows[BATCH + MOST_TILE]
    int old[BATCH + MOST_TILE]
    int new[BATCH + MOST_TILE]


cdef class Scan(Search):
    cdef DenseRows dense
    cdef size tile_rows, tile_floats
    cdef size step  # of a Ranking, so that one tile's rows load while another's are scored
    cdef float* tiles
    cdef Scratch spare_tile, shortlists
    cdef TileCenters screen
    cdef Matrix source
    cdef int* everyone
    cdef int64_t sharp

    cdef size_screen(self, size count)
    cdef int pack_centers(self, const Matrix* centers) except -1 nogil
    cdef int pack_some(self, size start, size stop, int thread) except -1 nogil
    cdef void fetch_lanes(self, int thread, const int* rows, size count, Row* out) noexcept nogil
    cdef void pack(self, int thread, const int* rows, size count, float* tile) noexcept nogil
    cdef const float* tile_at(self, int thread, size start) noexcept nogil
    cdef int scan_all(self, double cycles_a_row) except -1 nogil
    cdef uint64_t rank_tile(
        self, int thread, size start, Ranking* ranking, int* found
    ) noexcept nogil
    cdef int scan(self, size start, size stop, int thread) except -1 nogil
    cdef int look_closer(self, int thread, const int* rows, size count, int* found) except -1 nogil
    cdef int label_tile(
        self, int thread, const float* tile, const int* rows, size count, Ranking* ranking,
        int* found,
    ) except -1 nogil
    cdef void flush(self, int thread, Changes* changes) noexcept nogil

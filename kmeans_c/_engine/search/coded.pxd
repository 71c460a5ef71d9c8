from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Arena, Scratch
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.table cimport Coded, Kernels, Matrix, Note, Panels, size


cdef Panels new_panels(Arena arena, const Kernels* kernels, size count, size d, bint fine) except *


cdef class CodedSearch(Search):
    cdef DenseRows dense
    cdef readonly bint fine
    cdef size stride, block
    cdef Note* kept
    cdef Scratch spare_rows, floats
    cdef Panels panels
    cdef Matrix source
    cdef int* center_at  # per slot of the panels

    cdef Coded coded_rows(self, int thread, size start, size count) noexcept nogil
    cdef size_panels(self, size count)
    cdef void code_panel(self, int thread, size p) noexcept nogil

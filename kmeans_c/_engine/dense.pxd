from kmeans_c._engine.memory cimport Scratch
from kmeans_c._engine.rows cimport Rows
from kmeans_c._engine.simd.table cimport Matrix, Row, size


cdef class DenseRows(Rows):
    cdef Py_buffer view
    cdef Matrix run  # the rows, if they are floats that lie end to end; otherwise none
    cdef char kind      # NumPy's letter for the type
    cdef bint in_place  # kernels can read the rows where they lie
    cdef size batch     # the most rows in one `fetch`
    cdef Scratch converted
    cdef const double[::1] factors
    cdef bint scaled
    cdef bint skims     # float32 estimates are worth making
    cdef const int[::1] index_view
    cdef const int* index  # of each row in the array, if this is a subset

    cdef void fetch(self, int thread, const int* rows, size count, Row* out) noexcept nogil
    cdef void convert(self, const int* rows, size count, void* out) noexcept nogil

from kmeans_c._engine.simd.table cimport Kernels


cdef const Kernels* current() noexcept nogil

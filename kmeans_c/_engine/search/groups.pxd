from kmeans_c._engine.simd.table cimport Matrix, size
from kmeans_c._engine.threads cimport Team


cdef group_centers(const Matrix* centers, const double* origin, size group, Team team, int* order)

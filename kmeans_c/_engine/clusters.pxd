from libc.math cimport sqrt
from libc.stdint cimport int64_t

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport Centers, Rows
from kmeans_c._engine.simd.table cimport size

cdef enum:
    NEAR = 8  # the neighbours that a centre knows


cdef struct Neighbour:
    double square
    int id


cdef class Clusters:
    cdef Rows rows
    cdef Centers means
    cdef Arena arena
    cdef object empty
    cdef bint unit
    cdef size k, near
    cdef int[::1] labels
    cdef double[::1] squares    # per row, to its own centre
    cdef double per_weight      # scales the weights to 1 at most in all, so errors are finite
    cdef double* masses
    cdef double* errors
    cdef readonly double error  # the sum of squares, with those scaled weights
    cdef Neighbour* neighbours  # `near` for each centre, nearest first

    cdef int measure(self) except -1 nogil
    cdef int measure_rows(self, size start, size stop, int thread) except -1 nogil
    cdef find_neighbours(self)
    cdef int list_neighbours(self, size start, size stop, int thread) except -1 nogil
    cdef draw(self, const int64_t[::1] which, rng)


cdef inline double weight_of(Clusters clusters, size row) noexcept nogil:
    return clusters.per_weight * (1 if clusters.rows.weight == NULL else clusters.rows.weight[row])


# A cluster's mass is its weight; with unit centres, the length of its weighted sum. These give
# the effect of adding mass b, at a squared distance, to mass a. A negative b is taken away.

cdef inline double joint_mass(double a, double b, double square, bint unit) noexcept nogil:
    return sqrt(max((a + b) * (a + b) - a * b * square, 0)) if unit else a + b


cdef inline double joint_cost(double a, double b, double square, bint unit) noexcept nogil:
    """The rise in the sum of squares: Ward's formula, or 2 (a + b - joint mass) rearranged."""
    if a == 0 or b == 0:
        return 0
    return b * square * (2 * a / (a + b + joint_mass(a, b, square, unit)))


cdef inline void blend(
    double* mean, double a, const double* point, double b, double joint, size d
) noexcept nogil:
    """Move the centre of mass a, as mass b joins it at a point. `joint` is their joint mass."""
    cdef size j
    if joint > 0:
        a, b = (a + b) / joint, b / joint
        for j in range(d):
            mean[j] = a * mean[j] + b * (point[j] - mean[j])

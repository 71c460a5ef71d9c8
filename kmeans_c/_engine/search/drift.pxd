from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.table cimport Frame, size


cdef struct Drift:
    char* previous  # the centres when last followed
    float* moved    # per centre, in the frame and rounded up; padded with zeros


cdef Drift new_drift(Arena arena, size k, size d) except *
cdef bint follow(Drift drift, Search search, size k) noexcept nogil


# Bounds from an exact distance, in the frame and plus `shift`, rounded outwards.
cdef inline float above(const Frame* frame, double distance, float shift) noexcept nogil:
    return <float>((distance * frame.scale + shift) * (1 + 1e-6) + frame.floor)


cdef inline float below(const Frame* frame, double distance, float shift) noexcept nogil:
    return <float>min((distance * frame.scale + shift) * (1 - 1e-6) - frame.floor, 1e30)

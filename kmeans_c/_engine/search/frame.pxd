from kmeans_c._engine.search.base cimport Search


cdef set_scale(Search search, double typical_square, double farthest_origin)
cdef choose_frame(Search search)

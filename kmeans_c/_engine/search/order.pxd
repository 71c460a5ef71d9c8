from kmeans_c._engine.dense cimport DenseRows


cdef order_rows(DenseRows rows, int* order)

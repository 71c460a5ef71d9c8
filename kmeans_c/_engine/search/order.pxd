from kmeans_c._engine.dense cimport DenseRows


cdef order_rows(DenseRows rows, Py_ssize_t band, int* order)

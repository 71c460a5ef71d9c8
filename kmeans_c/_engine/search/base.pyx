"""What every search shares, and the plainest search: the exact distance to every centre.

Faster searches screen first, and bring only their close calls to `nearest`.
"""
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from kmeans_c._engine.memory cimport Arena
from kmeans_c._engine.rows cimport BATCH, Centers, Rows, count_from
from kmeans_c._engine.simd.cpu cimport shared_swap
from kmeans_c._engine.simd.table cimport TRIAL_ROWS, Matrix, Trials, size
from kmeans_c._engine.sums cimport Sums
from kmeans_c._engine.threads cimport Task


cdef class Search:
    """Labels `rows`. It may keep `room` bytes a row from one pass to the next."""

    def __init__(self, Rows rows, size room):
        self.setup(rows, room)

    def __dealloc__(self):
        PyBuffer_Release(&self.label_view)

    cdef setup(self, Rows rows, size room):
        self.rows, self.team, self.kernels, self.arena = rows, rows.team, rows.kernels, Arena()
        self.keep, self.frame.scale = room > 0, 1

    cpdef begin(self, size k, labels, Sums sums):
        """Start afresh with k centres, writing to `labels`, and moving rows in `sums` if given."""
        PyBuffer_Release(&self.label_view)
        PyObject_GetBuffer(labels, &self.label_view, PyBUF_WRITABLE)  # a memoryview costs more
        if self.label_view.len < self.rows.n * 8 or self.label_view.itemsize != 8:
            raise ValueError("labels needs an int64 for every row")
        self.k, self.labels, self.sums, self.passes = k, <int64_t*>self.label_view.buf, sums, 0
        self.prepare()

    cdef prepare(self):
        """Make what a run with `k` centres needs."""

    def predict(self, Centers centers, labels):
        """Fill in the labels. Return False if the rows' range is in doubt, and must be checked."""
        self.begin(centers.matrix.count, labels, None)
        with nogil:
            self.label(&centers.matrix)
            self.publish()
        return not self.doubted

    cdef int label(self, const Matrix* centers) except -1 nogil:
        self.centers = centers[0]
        self.rows.aim(centers)
        self.search()
        self.end_pass()
        self.passes += 1
        return 0

    cdef int search(self) except -1 nogil:
        cdef size chunk = self.team.chunk(self.rows.n, self.k * self.rows.cycles, 1)
        return self.team.run(
            <Task>Search.compare_all, <void*>self, self.rows.n, min(chunk, <size>BLOCK)
        )

    cdef int publish(self) except -1 nogil:
        """Bring `labels` up to date, for a search that keeps its own."""
        return 0

    cdef void end_pass(self) noexcept nogil:
        self.packed = self.keep

    cdef int compare_all(self, size start, size stop, int thread) except -1 nogil:
        cdef int found[BLOCK]
        cdef size row
        for row in range(start, stop):
            found[row - start] = Search.nearest(self, thread, <int>row, NULL, self.k)
        self.commit(thread, start, found, stop - start)
        return 0

    cdef int nearest(self, int thread, int row, const int* ids, size count) except -1 nogil:
        """The row's nearest among ascending `ids`, or among the first `count` centres."""
        cdef double squares[BATCH]
        cdef int same[BATCH]
        cdef double best = INFINITY
        cdef size i, some, winner = 0, at = 0
        if ids != NULL and count > 8:  # so many ties are mostly copies of one centre
            self.rows.measure(thread, &row, ids, 1, squares)
            if squares[0] == 0:
                return ids[0]
        while at < count:
            some = min(<size>BATCH, count - at)
            if ids == NULL:
                self.rows.skim_row(thread, row, at, some, squares)
            else:
                for i in range(some):
                    same[i] = row
                self.rows.measure(thread, same, ids + at, some, squares)
            for i in range(some):
                if not squares[i] < 1e299:
                    shared_swap(&self.doubted, 1)
                # Roots decide, and squares a few ulps apart can share one.
                if squares[i] < best and (
                    squares[i] < best * (1 - 1e-15) or sqrt(fabs(squares[i])) != sqrt(fabs(best))
                ):
                    best, winner = squares[i], at + i
            at += some
        return <int>winner if ids == NULL else ids[winner]

    cdef void commit(self, int thread, size start, const int* found, size count) noexcept nogil:
        """Record the labels of consecutive rows, and move those that changed cluster."""
        cdef int which[BLOCK]
        cdef int old[BLOCK]
        cdef int new[BLOCK]
        cdef int64_t* labels = self.labels + start
        cdef size i, at
        if self.passes == 0:
            for i in range(count):
                labels[i] = found[i]
            if self.sums is not None:
                memset(old, -1, count * sizeof(int))
                count_from(start, count, which)
                self.sums.move(thread, self.rows, which, old, found, count)
            return
        count = self.kernels.differing(found, labels, count, which)
        for i in range(count):
            at = which[i]
            which[i], old[i], new[i] = <int>(start + at), <int>labels[at], found[at]
            labels[at] = found[at]
        self.sums.move(thread, self.rows, which, old, new, count)

    cdef begin_trials(self, size most):
        """Make what k-means++ needs for up to `most` trial centres at a time."""

    cdef int aim_trials(self, const Matrix* trials) except -1 nogil:
        return 0

    cdef void try_rows(self, int thread, size start, size count, Trials* trials) noexcept nogil:
        """Estimate the rows' distances to the trials. With no screen, the slack is endless."""
        cdef size i
        for i in range(count):
            trials.slack[i] = INFINITY

    cdef bint in_reach(self, size start, size trials) noexcept nogil:
        """Whether some trial may bring a row of the block at `start` closer."""
        return True

    cdef void narrow_values(
        self, const double* values, size start, size count, double scale, float* out
    ) noexcept nogil:
        """Per-row values times `scale`, as float32, for up to a block of places in the order."""
        cdef double gathered[TRIAL_ROWS]
        cdef size i
        if self.order == NULL:
            self.kernels.to_floats(values + start, count, scale, out)
            return
        for i in range(count):
            gathered[i] = values[self.order[start + i]]
        self.kernels.to_floats(gathered, count, scale, out)

    cdef void weigh_trials(
        self, int thread, size start, size count, const double* closest, Trials* trials
    ) noexcept nogil:
        """Set the trials' flags for one block, and add to their gains."""
        cdef double scale = self.frame.scale
        self.narrow_values(closest, start, count, scale * scale, trials.closest)
        self.try_rows(thread, start, count, trials)
        self.kernels.weigh(trials, count)

    cdef void follow_closest(
        self, int thread, size start, unsigned words, const double* closest
    ) noexcept nogil:
        """Hear of a block's rows that came closer: `words` has a bit for each 64 places."""

"""The one Lloyd loop: its stop rule, and its rule for empty clusters.

The loop is handed a `Pass` over the data, so it does not know where the rows are.
"""
import numpy as np

import kmeans_c._engine.distance as distance

from libc.math cimport INFINITY

from kmeans_c._engine.rows cimport Centers, Rows
from kmeans_c._engine.search.base cimport Search
from kmeans_c._engine.simd.table cimport size
from kmeans_c._engine.sums cimport Sums


cdef class Pass:
    """Centres in, sums out. A Python subclass supplies `collect`, `far_rows` and `scatter`."""

    cdef public Sums sums
    cdef double known_variance

    def __cinit__(self):
        self.known_variance = -1

    cdef int assign(self, Centers centers) except -1 nogil:
        with gil:
            self.collect(centers)
        return 0

    def collect(self, Centers centers):
        """Make `sums` those of the rows nearest each centre."""
        raise NotImplementedError

    def far_rows(self, Centers centers):
        """For the last assignment: a `Rows` that holds the rows that `distance.farthest` names,
        their indices in it, their labels, and that function's counts."""
        raise NotImplementedError

    def scatter(self, Centers mean):
        """The exact total of weight times squared Euclidean distance to one point."""
        raise NotImplementedError

    def variance(self):
        """The mean weighted variance of the columns. The sums must hold every row."""
        if self.known_variance < 0:
            mean, weight = self.sums.overall()
            self.known_variance = self.scatter(Centers(mean)) / (weight * mean.shape[1])
        return self.known_variance

    def variance_range(self):
        """Bounds on `variance`, from less work if possible."""
        return (self.variance(),) * 2


cdef class LocalPass(Pass):
    """A pass over rows that this process can read. It keeps `labels` and `sums` in step.

    `plain` are the same rows with the Euclidean distance, if the search's have another.
    """

    cdef readonly Search search
    cdef readonly Rows rows
    cdef Rows plain
    cdef object label_array

    def __init__(self, Search search, Sums sums, labels, Rows plain=None):
        self.search, self.rows, self.sums, self.label_array = search, search.rows, sums, labels
        self.plain = search.rows if plain is None else plain
        search.begin(sums.k, labels, sums)

    cdef int assign(self, Centers centers) except -1 nogil:
        return self.search.label(&centers.matrix)

    def collect(self, Centers centers):
        with nogil:
            self.assign(centers)

    def labels(self):
        """The labels of the last assignment. The next one overwrites them."""
        with nogil:
            self.search.publish()
        return self.label_array

    def far_rows(self, Centers centers):
        labels = self.labels()
        which, _, counts = distance.farthest(self.rows, centers, labels)
        return self.rows, which, labels[which], counts

    def scatter(self, Centers mean):
        return distance.inertia(self.plain, mean, None)

    def variance_range(self):
        """The mean square less the squared mean, give or take a rounding for every value."""
        cdef double values = <double>self.plain.n * self.plain.d
        cdef double rest = self.plain.squares / values
        cdef double error = rest * (values + 16) * 1e-15 + 1e-300
        if self.plain.weight != NULL or not error < INFINITY:
            return Pass.variance_range(self)
        cdef const double[:, :] mean = self.sums.overall()[0]
        cdef size j
        for j in range(self.plain.d):
            rest -= mean[0, j] * mean[0, j] / self.plain.d
        return rest - error, rest + error

    def inertia(self, Centers centers):
        """The exact total for the last assignment."""
        return distance.inertia(self.rows, centers, self.labels())


cdef int refill_and_update(Pass data, Centers centers) except -1 with gil:
    """Lend each empty cluster a far row for this update. The labels stay those of the search."""
    cdef int moved
    rows, which, labels, counts = data.far_rows(centers)
    empty, loans = data.sums.empty_clusters(), []
    for row, label in zip(which.tolist(), labels.tolist()):
        if len(loans) == len(empty):
            break
        if counts[label] > 1:
            counts[label] -= 1
            loans.append((row, label, empty[len(loans)]))
    which, lenders, borrowers = np.array(loans, np.intc).reshape(-1, 3).T.copy()
    data.sums.transfer(rows, which, lenders, borrowers)
    with nogil:
        moved = data.sums.update(&centers.matrix)
    data.sums.transfer(rows, which, borrowers, lenders)
    return moved


cdef double variance_of(Pass data) except -1 with gil:
    return data.variance()


cdef int report(trace, size epoch, bint moved) except -1 with gil:
    trace(epoch, moved)
    return 0


def run(Pass data, Centers centers, size epochs, double tol=0, trace=None):
    """Improve the centres in place, and leave `data` assigned to them.

    Calls trace(epoch, moved) after each update. Returns the epochs run and whether the last one
    moved nothing. A pass can be run again from other centres, and keeps what it has learned.
    """
    cdef size epoch = 0
    cdef bint moved = True
    cdef double shift, low = 0, high = 0
    with nogil:
        data.sums.touch_all()
        data.assign(centers)
        if tol > 0:
            with gil:
                low, high = data.variance_range()
        while epoch < epochs:
            epoch += 1
            if data.sums.any_empty():
                moved = refill_and_update(data, centers)
            else:
                moved = data.sums.update(&centers.matrix)
            if trace is not None:
                report(trace, epoch, moved)
            if not moved:
                break
            data.assign(centers)
            if tol > 0 and (shift := data.sums.shift()) <= tol * high:
                if shift <= tol * low or shift <= tol * variance_of(data):
                    break
    return epoch, not moved

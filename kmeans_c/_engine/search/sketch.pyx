"""The search for one pass over wide rows, where many centres lie near a few directions.

Images and their descriptors mostly do; noise and word vectors do not.
"""
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t

from kmeans_c._engine.dense cimport DenseRows
from kmeans_c._engine.memory cimport Scratch, mine
from kmeans_c._engine.rows cimport Centers
from kmeans_c._engine.search.coded cimport new_panels
from kmeans_c._engine.search.scan cimport Scan
from kmeans_c._engine.simd.table cimport (
    SKETCH,
    Frame,
    Matrix,
    Ranking,
    Row,
    Sketches,
    ceil_div,
    size,
    sketch_bytes,
)
from kmeans_c._engine.threads cimport Task

cdef enum:
    GUIDES = 1024  # the most centres that the basis is fitted to
    TURNS = 2      # of fitting it
    PROBED = 64    # rows


cdef void orthonormalise(double* basis, size d, double least) noexcept nogil:
    """Gram-Schmidt on SKETCH - 1 vectors that lie side by side. One with no more than `least` left
    of its squared length becomes zero, as the last place does."""
    cdef double dots[SKETCH]
    cdef double value, factor
    cdef double* column
    cdef size i, j, other
    for i in range(SKETCH):
        for other in range(i, SKETCH):
            dots[other] = 0
        for j in range(d):
            column = basis + j * SKETCH
            value = column[i]
            for other in range(i, SKETCH):
                dots[other] += value * column[other]
        if i == SKETCH - 1 or not least < dots[i] < INFINITY:
            for j in range(d):
                basis[j * SKETCH + i] = 0
            continue
        factor = 1 / sqrt(dots[i])
        for j in range(d):
            column = basis + j * SKETCH
            column[i] = value = column[i] * factor
            value *= factor
            for other in range(i + 1, SKETCH):
                column[other] -= value * dots[other]


cdef class Sketch(Scan):
    cdef Sketches sketches
    cdef Scratch spaces
    cdef double* wide_basis
    cdef float* loadings
    cdef bint probed  # the next pass has the same centres

    def __init__(self, DenseRows rows, size room):
        Scan.__init__(self, rows, 0)
        cdef double* zeros = <double*>self.arena.zeros(SKETCH, sizeof(double))
        self.sketches.inner = Frame(SKETCH, zeros, <float*>zeros, 1, 1, self.frame.floor)
        self.sketches.frame, self.sketches.centers = &self.frame, &self.screen
        self.sketches.basis = <float*>self.arena.take(rows.d * SKETCH, sizeof(float))
        self.wide_basis = <double*>self.arena.take(rows.d * SKETCH, sizeof(double))
        self.loadings = <float*>self.arena.take(GUIDES * SKETCH, sizeof(float))

    cdef prepare(self):
        if not self.probed:
            Scan.prepare(self)
            self.sketches.panels = new_panels(self.run_arena, self.kernels, self.k, SKETCH, False)
            self.spaces = self.run_arena.scratch(
                self.team.threads, sketch_bytes(self.rows.d, self.k, self.kernels.lanes), 1
            )

    cdef void fit_basis(self) noexcept nogil:
        """Subspace iteration, from some centres towards the main directions of more.
        Any basis is safe, so long as it is orthonormal. A last Gram-Schmidt sees to that: it
        keeps only vectors that nearly are already, and on those it is stable."""
        cdef size i, j, turn, d = self.rows.d, gap = ceil_div(self.k, GUIDES) * d
        cdef size count = ceil_div(self.k * d, gap)
        cdef const float* centers = self.screen.plain
        cdef float* basis = self.sketches.basis
        for i in range(SKETCH):
            for j in range(d):
                basis[j * SKETCH + i] = centers[i * self.k // SKETCH * d + j]
        for turn in range(TURNS):
            self.kernels.multiply(centers, gap, 1, count, basis, d, self.loadings)
            self.kernels.multiply(centers, 1, gap, d, self.loadings, count, basis)
            for i in range(d * SKETCH):
                self.wide_basis[i] = basis[i]
            orthonormalise(self.wide_basis, d, 1e-200)
            if turn == TURNS - 1:
                orthonormalise(self.wide_basis, d, 0.999999)
            for i in range(d * SKETCH):
                basis[i] = <float>self.wide_basis[i]

    cdef int sketch_centers(self, const Matrix* centers) except -1 nogil:
        cdef size panels = self.sketches.panels.count
        self.pack_centers(centers)
        self.fit_basis()
        return self.team.run(
            <Task>Sketch.sketch_panels, <void*>self, panels,
            self.team.chunk(panels, 4000 + 30 * self.rows.d, 1),
        )

    cdef int sketch_panels(self, size first, size last, int thread) except -1 nogil:
        cdef size p
        for p in range(first, last):
            self.kernels.sketch_panel(&self.sketches, p)
        return 0

    cdef uint64_t rank_some(
        self, int thread, size start, size step, size count, int* found, size* scored
    ) noexcept nogil:
        """As `rank_tile`, for rows `step` apart. `found` is padded to 16."""
        cdef Row fetched[16]
        cdef int rows[16]
        cdef uint64_t doubts = 0
        cdef size i, at = 0
        while at < count:
            for i in range(16):
                rows[i] = <int>(start + min(at + i, count - 1) * step)
            self.dense.fetch(thread, rows, 16, fetched)
            doubts |= self.kernels.rank_sketched(
                fetched, self.dense.single, &self.sketches, mine(self.spaces, thread), found + at,
                scored,
            ) << at
            at += 16
        return doubts

    def leaves_at_most(self, double scores, Centers centers):
        """Whether sampled rows need no more than this many sharp scores each.

        The next pass must have these centres too.
        """
        cdef int found[16]
        cdef size part, scored = 0, step = self.rows.n // PROBED
        self.k = centers.matrix.count
        self.prepare()
        with nogil:
            self.sketch_centers(&centers.matrix)
            for part in range(PROBED // 16):
                if scored <= scores * PROBED:
                    self.rank_some(0, part * step, PROBED // 16 * step, 16, found, &scored)
        self.probed = True
        return scored <= scores * PROBED

    cdef int search(self) except -1 nogil:
        if not self.probed:
            self.sketch_centers(&self.centers)
        self.probed = False
        return self.scan_all(200 + 4 * self.rows.d + self.k)

    cdef uint64_t rank_tile(
        self, int thread, size start, Ranking* ranking, int* found
    ) noexcept nogil:
        cdef size scored = 0
        return self.rank_some(
            thread, start, 1, min(self.tile_rows, self.rows.n - start), found, &scored
        )

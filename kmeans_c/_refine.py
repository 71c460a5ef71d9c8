"""The search for a better optimum than the one where Lloyd's loop stopped.

It only proposes centres. Lloyd's loop on every row has the last word, and the exact sum of squares
decides whether they replace those given.
"""

from typing import TYPE_CHECKING

import numpy as np

from kmeans_c._checks import Floats
from kmeans_c._engine import hartigan, line, lloyd
from kmeans_c._engine.budget import Budget
from kmeans_c._engine.clusters import Clusters
from kmeans_c._engine.rows import Centers, Rows
from kmeans_c._table import BLOCK_CELLS, Csr, Table

if TYPE_CHECKING:
    from kmeans_c._engine.seeding import Random
    from kmeans_c._fit import Problem, Settings

# Tuned on pixels, cities, flights and pq, and on small tables whose optima are published.
PASSES = 1000  # told to the planner, so that it picks a search for a long run
SMALL_CELLS = 1 << 15  # up to here single rows matter, and moving them in every trial is cheap
TINY_CELLS = 1 << 10  # up to here a trial takes microseconds, so a series has more of them
WIDE = 32  # columns beyond which a change of K is dear, since bounds start afresh
ROWS_A_CENTER = 1024  # these place a centre well enough; with more, single rows gain nothing
LEAST_SAMPLE = 1 << 15
ROUNDS = 10  # of single-row moves
PROMISING = 1.03  # single-row moves seldom win back more than this
SETBACK = 0.15  # how far above the best the walk may stray, in mean errors of a cluster
STRIDE = 0.98  # a breath that gains more than this is repeated at the same depth
RANDOM = 30.0  # noise that leaves only a slight lean towards the likeliest choice


class Walk:
    """Tries one change after another on the current clusters, and remembers the best."""

    def __init__(self, problem: Problem, start: Floats, settings: Settings, rng: Random) -> None:
        self.problem, self.k, self.step, self.rng = problem, settings.k, settings.step, rng
        self.cells = problem.rows.n * problem.table.width
        self.small = self.cells <= SMALL_CELLS
        self.data, self.count = problem.new_pass(self.k, PASSES), self.k
        self.current = self.best = self.settle(start)
        if self.small:
            hartigan.move_rows(self.best, ROUNDS)

    def settle(self, array: Floats) -> Clusters:
        """The clusters after a few epochs from these centres. Later ones change little."""
        if len(array) != self.count:
            self.data, self.count = self.problem.new_pass(len(array), PASSES), len(array)
        centers = Centers(array)
        lloyd.run(self.data, centers, 3 if self.small else 6)
        return Clusters(self.data, centers, self.problem.budget.empty)

    def attempt(self, array: Floats) -> None:
        trial, error = self.settle(array), self.current.error
        if self.small and trial.error < error * PROMISING and trial.error != error:
            hartigan.move_rows(trial, ROUNDS)
        if trial.error < self.best.error * (1 + SETBACK / self.k):
            self.current = trial
        if trial.error < self.best.error:
            self.best = trial
        if self.step:
            self.step("refining")

    def breathe(self, count: int) -> None:
        """Add centres where the error is greatest, then merge as many away (Fritzke, 2020).

        Shallow breaths get more noise, or they would all be the same.
        """
        added = self.current.far_rows(count, 0.2 + 4 / count, self.rng)
        grown = np.concatenate([self.current.centers(), added])
        self.attempt(self.settle(grown).merged(count, 0.2 + 2 / count, self.rng))

    def swap(self) -> None:
        """Move one centre elsewhere (Fränti's random swap)."""
        kept = self.current.merged(1, RANDOM, self.rng)
        self.attempt(np.concatenate([kept, self.current.far_rows(1, RANDOM, self.rng)]))

    def shake(self) -> None:
        """Restart a few neighbouring centres, which may gain only by moving together."""
        self.attempt(self.current.shaken(1 + int(6 * self.rng.random()), self.rng))

    def run(self, effort: int) -> Floats:
        """Each unit of effort is a series of breaths, from half of K down to a few centres."""
        decay = 0.6 if self.small or self.problem.table.width > WIDE else 0.85
        least = min(2 * self.k, 9 if self.cells <= TINY_CELLS else 7)
        for series in range(effort):
            depth, breaths = self.k / 2, 0
            while (depth > 1 or breaths < least) and self.best.error > 0:
                before = self.best.error
                self.breathe(min(max(round(depth), 3), self.k))
                if self.small or series:
                    self.swap()
                    self.shake()
                if self.best.error >= before * STRIDE:
                    depth, breaths = depth * decay, breaths + 1
        return self.best.centers()


def _sample(problem: Problem, clusters: Clusters, k: int, size: int, rng: Random) -> Problem:
    """Weighted rows that stand for all of them. Under a tight budget, their copy is on disk."""
    x, limit = problem.table, problem.budget.for_rows
    share = None if limit == np.inf else 1 + int(limit / 8)
    which, weights = clusters.sample(size, rng)
    if isinstance(x.values, Csr):
        part = x.select(which)
    else:
        cells = len(which) * x.shape[1]
        copy = Budget(cells, 1, share).empty(cells, x.values.dtype).reshape(len(which), -1)
        step = 1 + BLOCK_CELLS // x.shape[1]
        for start in range(0, len(which), step):
            copy[start : start + step] = x.values[which[start : start + step]]
        part = Table(copy, x.name, x.flat, x.names)
    budget = Budget(len(which), x.width, share, k)
    return type(problem)(part, weights, type(problem.metric)(), problem.team, budget)


def _best_on_line(rows: Rows, k: int) -> Floats:
    """The centres of the true optimum of one column."""
    values = line.column(rows)
    weights: np.ndarray
    if rows.weights is None:
        values, weights = np.unique(values, return_counts=True)
    else:
        kept = rows.weights > 0
        values, places = np.unique(values[kept], return_inverse=True)
        weights = np.bincount(places, rows.weights[kept] / rows.weights.max())
    # Weights that add up to one at most keep every cost finite.
    weights = np.maximum(weights * 0.5 ** rows.n.bit_length(), 1e-300)
    means = line.Line(values, weights, rows.team).means(min(k, len(values)))
    return np.resize(means, (k, 1)).astype(np.float32 if rows.single else np.float64)


def refine(
    problem: Problem, data: lloyd.LocalPass, centers: Centers, settings: Settings, rng: Random
) -> tuple[lloyd.LocalPass, Centers]:
    """From a fixed point of Lloyd's loop to one that is no worse, and a pass assigned to it."""
    rows, k, empty = problem.rows, settings.k, problem.budget.empty
    least = data.inertia(centers)
    if k == 1 or least == 0:
        return data, centers

    def converge(array: Floats) -> Centers:
        step, found = settings.step, Centers(array)
        lloyd.run(data, found, settings.epochs, 0, step and (lambda *_: step("refining")))
        return found

    if rows.d == 1 and not problem.metric.unit_centers:
        found = converge(_best_on_line(rows, k))
    else:
        searched, size = problem, max(LEAST_SAMPLE, ROWS_A_CENTER * k)
        if rows.n > 4 * size:
            searched = _sample(problem, Clusters(data, centers, empty), k, size, rng)
        proposal = Walk(searched, centers.array.copy(), settings, rng).run(settings.refine)
        if searched is problem:
            data = problem.new_pass(k, PASSES)
        found = converge(proposal)
        if rows.n <= ROWS_A_CENTER * k:
            clusters = Clusters(data, found, empty)
            if hartigan.move_rows(clusters, ROUNDS):
                found = converge(clusters.centers())
    if data.inertia(found) < least:
        return data, found
    data.collect(centers)
    return data, centers

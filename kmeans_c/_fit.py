"""One fit from checked inputs to a result: starts, restarts and the final labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kmeans_c import _apply, _checks
from kmeans_c._checks import Floats
from kmeans_c._engine import lloyd, plan, seeding
from kmeans_c._engine.budget import Budget, require
from kmeans_c._engine.potential import Potential
from kmeans_c._engine.rows import Centers
from kmeans_c._engine.scale import Scale
from kmeans_c._engine.search.base import Search
from kmeans_c._engine.sums import Sums
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Custom, Euclidean, Weights
from kmeans_c._progress import Step
from kmeans_c._table import Table

# Called after each update with the pass, the new centres, the epoch, and whether any centre moved.
Trace = Callable[[lloyd.Pass, Floats, int, bool], None]


@dataclass(slots=True)
class Settings:
    """Checked options. `init` names a method, or is a private array of starting centres."""

    k: int
    epochs: int
    init: str | Floats
    n_init: int = 1
    tol: float = 0.0
    random_state: Any = None
    n_threads: int | None = None
    max_samples: int | None = None
    max_memory: int | None = None
    refine: int = 0  # the effort
    trace: Trace | None = None
    step: Step | None = None


class Result(NamedTuple):
    centers: Floats
    labels: NDArray[np.int64]
    inertia: float
    n_iter: int
    converged: bool
    unused: int  # clusters left empty because distinct rows ran out


class Problem:
    """Rows that have been checked and surveyed, for any number of seedings and runs."""

    def __init__(
        self,
        x: Table,
        weights: Weights,
        metric: Euclidean,
        team: Team,
        budget: Budget | None = None,
    ) -> None:
        self.table, self.weights, self.metric, self.team = x, weights, metric, team
        self.budget = budget = budget or Budget(x.shape[0], x.width)
        self.rows = rows = metric.rows(x, team, weights, budget)
        self.plain = metric.plain_rows(x, rows)
        self.room = budget.room()
        self.scale = Scale(
            rows.extent(), rows.n, rows.single, weight_range(rows.weights), rows.sparse
        )
        if not self.scale.largest <= _checks.LARGEST:
            _checks.in_range(x)
        if not metric.unit_centers:
            _checks.spread(x, self.scale.spread)
        self._search: Search | None = None
        self._labels: NDArray[np.int64] | None = None

    def search(self, k: int, passes: int, seeding: bool = False) -> Search:
        """The planned search. One at a time holds a copy of the rows, and is reused if it fits."""
        kind = self.metric.search(self.rows, k, passes, self.room, seeding)
        if self._search is None or type(self._search) is not kind:
            self._search = None
            self._search = kind(self.rows, self.room)
        return self._search

    def potential(self, trials: int, picks: int) -> Potential:
        """What k-means++ needs for about this many picks. It takes over the search."""
        return seeding.potential(self.search(trials, picks, seeding=True), trials, self.budget)

    def starts(self, settings: Settings, rng: seeding.Random) -> Iterable[Floats]:
        """The starting centres of every run."""
        k, count, step = settings.k, settings.n_init, settings.step
        if settings.init == "k-means||":
            from kmeans_c import _oversample, _parts

            size = self.budget.block_rows()
            blocks = _parts.Blocks(self.table, self.weights, self.metric, self.team, size)
            return _oversample.starts(blocks, settings, rng)
        if settings.init == "random":
            picks = [seeding.at_random(self.rows, k, rng, self.potential) for _ in range(count)]
        else:
            trials = seeding.default_trials(k)
            state = self.potential(trials, k * count)
            picks = [seeding.plus_plus(state, k, trials, rng, step) for _ in range(count)]
        return map(self.rows.take, picks)

    def new_pass(
        self, k: int, passes: int, labels: NDArray[np.int64] | None = None
    ) -> lloyd.LocalPass:
        """A pass for k centres. It takes over the search, so earlier passes must not run again.

        Without `labels`, it also takes over those of the last pass that had none.
        """
        if labels is None:
            if self._labels is None:
                self._labels = self.budget.empty(self.rows.n, np.int64)
            labels = self._labels
        sums = Sums(self.scale, k, self.team, self.metric.unit_centers)
        return lloyd.LocalPass(self.search(k, passes), sums, labels, self.plain)

    def labels(self, data: lloyd.LocalPass, centers: Centers) -> NDArray[np.int64]:
        return self.metric.labels(data.labels())


class Source(Protocol):
    """What restarts need of the data, wherever it is."""

    metric: Euclidean

    def starts(self, settings: Settings, rng: seeding.Random) -> Iterable[Floats]: ...
    def new_pass(self, k: int, passes: int) -> Any: ...
    def labels(self, data: Any, centers: Centers) -> Any: ...


def lightest(weights: NDArray[np.float64]) -> float:
    """The least positive weight; infinity if there is none."""
    return min(part.min(where=part > 0, initial=np.inf) for part in seeding.pieces(weights))


def weight_range(weights: Weights) -> tuple[float, float] | None:
    """The least and greatest positive weight."""
    if weights is None:
        return None
    if not (heaviest := weights.max()):
        raise ValueError("x has no row with both a weight and a direction: they are all zero")
    return lightest(weights), heaviest


def improve(data: lloyd.Pass, centers: Centers, settings: Settings) -> tuple[int, bool]:
    """Run Lloyd's loop on the centres, in place."""

    def report(epoch: int, moved: bool) -> None:
        if settings.trace:
            settings.trace(data, centers.array, epoch, moved)
        if settings.step:
            settings.step("epochs")

    watched = settings.trace or settings.step
    return lloyd.run(data, centers, settings.epochs, settings.tol, report if watched else None)


def best_run(problem: Source, settings: Settings, rng: seeding.Random) -> Result:
    k, init, metric = settings.k, settings.init, problem.metric
    if isinstance(init, str):
        starts: Iterable[Centers] = map(Centers, problem.starts(settings, rng))
    else:
        starts = [metric.centers(Centers(init), "init")]
    best = None
    for centers in starts:
        data = None  # frees the last run's sums first
        data = problem.new_pass(k, (settings.epochs + 1) * settings.n_init)
        n_iter, converged = improve(data, centers, settings)
        total = data.inertia(centers)
        if best is None or metric.inertia(total) < best[0]:
            best = (metric.inertia(total), centers, n_iter, converged)
    assert best is not None and data is not None
    inertia, winner, n_iter, converged = best
    if winner is not centers:
        data.collect(winner)
    if settings.refine:
        from kmeans_c._refine import refine

        assert isinstance(problem, Problem)
        data, winner = refine(problem, data, winner, settings, rng)
        inertia = metric.inertia(data.inertia(winner))
    unused = len(data.sums.empty_clusters()) if converged or inertia == 0 else 0
    return Result(winner.array, problem.labels(data, winner), inertia, n_iter, converged, unused)


def _fit_sample(x: Table, weights: Weights, metric: Euclidean, settings: Settings) -> Result:
    assert settings.max_samples is not None
    with seeding.Seeded(settings.random_state) as rng:
        which = seeding.sample(x.shape[0], settings.max_samples, weights, rng)
        _checks.enough_rows(settings.k, len(which), "max_samples leaves only")
        try:
            result = fit(
                x.select(which),
                None if weights is None else weights[which],
                metric,
                replace(settings, max_samples=None, random_state=rng),
            )
        except ValueError:
            _checks.in_range(x)  # a bad cell is named by its row in x, not in the sample
            raise
    labels, inertia = _apply.score(
        x, weights, Centers(result.centers), metric, settings.n_threads, settings.max_memory
    )
    return result._replace(labels=labels, inertia=inertia)


def fit(x: Table, weights: Weights, metric: Euclidean, settings: Settings) -> Result:
    n, k, width = x.shape[0], settings.k, x.width
    if settings.refine and isinstance(metric, Custom):
        raise ValueError("refine needs the built-in distance, but dist is overridden; use one")
    if settings.max_memory:
        require(settings.max_memory, k, x.shape[1])
    if settings.max_samples is not None and settings.max_samples < n:
        return _fit_sample(x, weights, metric, settings)
    budget, cycles = Budget(n, width, settings.max_memory, k), plan.pass_cycles(n, width, k)
    # Threads help only if each pass is long enough to share.
    passes = 4 + min(settings.epochs, 12) if cycles > plan.THREAD_CYCLES / 4 else 1
    with (
        metric.team(budget.threads(settings.n_threads), cycles * passes) as team,
        seeding.Seeded(settings.random_state) as rng,
    ):
        return best_run(Problem(x, weights, metric, team, budget), settings, rng)

"""Starting centres, drawn so that a generator gives the rows that it gives scikit-learn."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from kmeans_c import _checks, _fit
from kmeans_c._checks import Floats
from kmeans_c._engine import plan, seeding
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Euclidean, Weights
from kmeans_c._table import Table
from kmeans_c.sklearn import _inputs


def generator(settings: _fit.Settings) -> seeding.Seeded:
    """The engine only lends its generators, and a callable `init` may keep what it gets."""
    state = settings.random_state
    return seeding.Seeded(check_random_state(state) if callable(settings.init) else state)


def plus_plus(
    x: Table, weights: Weights, k: int, trials: int, rng: seeding.Random
) -> tuple[Floats, seeding.Indices]:
    metric = Euclidean()
    cycles = plan.pass_cycles(x.shape[0], x.width, trials) * min(k, 16)
    with metric.team(_inputs.threads(), cycles) as team:
        problem = _fit.Problem(x, weights, metric, team)
        state = seeding.potential(problem.search(trials, k, seeding=True), trials)
        picks = seeding.plus_plus(state, k, trials, rng)
        return problem.rows.take(picks), picks


def at_random(n: int, weights: Weights, k: int, rng: seeding.Random) -> seeding.Indices:
    """Different rows, by weight. They repeat only if fewer than k have any."""
    chances = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    picks = rng.choice(n, min(k, np.count_nonzero(chances)), replace=False, p=chances)
    return np.resize(picks, k)


def draw(x: Table, weights: Weights, k: int, init: Any, rng: seeding.Random) -> Floats:
    """One start, as a new array. `init` is a method's name, a callable or checked centres."""
    if callable(init):
        return _inputs.centers(init(_inputs.for_callable(x), k, random_state=rng), k, x)
    if not isinstance(init, str):
        return np.array(init)
    if init == "random":
        return np.asarray(x.rows(Team(1)).take(at_random(x.shape[0], weights, k, rng)))
    return plus_plus(x, weights, k, seeding.default_trials(k), rng)[0]


def kmeans_plusplus(
    X: ArrayLike,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    x_squared_norms: ArrayLike | None = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Floats, seeding.Indices]:
    """Pick starting centres by greedy k-means++.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to pick from.
    n_clusters : int
        How many to pick.
    sample_weight : array-like of shape (n_samples,), optional
        Rows of weight zero are never picked.
    x_squared_norms : array-like of shape (n_samples,), optional
        Only its length is checked: the exact distance has no use for it.
    random_state : None, int, RandomState or Generator
        None uses NumPy's global generator.
    n_local_trials : int, optional
        Candidates for each centre; by default ``2 + int(log(n_clusters))``.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : ndarray of shape (n_clusters,)
        Their rows in `X`.

    Examples
    --------
    >>> kmeans_plusplus([[0], [1], [50], [51]], 2, random_state=0)[1]
    array([2, 1])
    """
    with _inputs.Parameters():
        k = _checks.whole(n_clusters, "n_clusters", 1, _checks.MOST_CENTERS)
        trials = seeding.default_trials(k) if n_local_trials is None else n_local_trials
        trials = _checks.whole(trials, "n_local_trials")
        random_state = _inputs.random_state(random_state)
    x = _inputs.table(X)
    _inputs.enough_rows(k, x)
    if x_squared_norms is not None and (given := len(np.atleast_1d(x_squared_norms))) != x.shape[0]:
        raise ValueError(
            f"The length of x_squared_norms {given} should be equal to "
            f"the length of n_samples {x.shape[0]}."
        )
    with seeding.Seeded(random_state) as rng:
        return plus_plus(x, _checks.weights(sample_weight, x.shape[0]), k, trials, rng)

"""``MiniBatchKMeans``: scikit-learn's interface to the steps in `_batches`."""

import numbers
import warnings
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from kmeans_c import _apply, _checks, _fit
from kmeans_c._checks import Floats
from kmeans_c._engine import plan, seeding
from kmeans_c._engine.rows import Centers
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Euclidean, Weights
from kmeans_c._table import Table
from kmeans_c.sklearn import _batches, _inputs, _starts
from kmeans_c.sklearn._base import BaseKMeans


def _part(x: Table, weights: Weights, which: seeding.Indices) -> tuple[Table, Weights]:
    return x.select(which), None if weights is None else weights[which]


def _start(
    x: Table, weights: Weights, settings: _fit.Settings, size: int, rng: seeding.Random
) -> Floats:
    """One start, from a sample of `size` rows."""
    if size < x.shape[0]:
        which = rng.randint(0, x.shape[0], size)
        if weights is not None and np.count_nonzero(weights[which]) < settings.k:
            which = seeding.sample(x.shape[0], size, weights, rng)
        x, weights = _part(x, weights, which)
    return _starts.draw(x, weights, settings.k, settings.init, rng)


def _labelled(x: Table, weights: Weights, centers: Floats) -> dict[str, Any]:
    labels, inertia = _apply.score(x, weights, Centers(centers), Euclidean(), _inputs.threads())
    return {"labels_": labels.astype(np.int32), "inertia_": inertia}


class MiniBatchKMeans(BaseKMeans):
    """K-means on small random batches, with the interface of ``sklearn.cluster.MiniBatchKMeans``.

    The centres are approximate. The labels and the inertia are exact for those centres.

    Parameters
    ----------
    n_clusters : int
        The number of centres.
    init : "k-means++", "random", callable or array of shape (n_clusters, n_features)
        The starting centres. A callable is called as ``init(X, n_clusters, random_state=rng)``.
    max_iter : int
        The batches add up to at most this many times the rows of `X`.
    batch_size : int
        The rows in a batch of ``fit``.
    verbose : int
        If not zero, print the inertia of every batch.
    compute_labels : bool
        Label every row at the end. Without it, `inertia_` is an estimate from the last batches.
    random_state : None, int, RandomState or Generator
        None uses NumPy's global generator.
    tol : float
        If positive, stop once a batch shifts the centres by at most this times the mean
        weighted variance of the columns, in summed squares.
    max_no_improvement : int or None
        Stop after this many batches in a row that do not lower the smoothed inertia.
    init_size : int, optional
        The rows sampled for a start; by default three batches.
    n_init : "auto" or int
        Starts to try; only the best on a sample is run. "auto" is 3 for "random" or a callable,
        and otherwise 1.
    reassignment_ratio : float
        A centre with less than this part of the heaviest centre's weight moves to a random row.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        float32 for float32 data, and otherwise float64.
    labels_ : int32 ndarray of shape (n_samples,)
        Each row's nearest centre; after ``partial_fit``, for the last batch.
    inertia_ : float
        The sum of those rows' weights times their squared distances to their centres.
    n_iter_ : int
        The rows in all batches of ``fit`` over the rows of `X`, rounded up.
    n_steps_ : int
        The batches so far.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set only if the columns of `X` have names that are all strings.

    Examples
    --------
    >>> model = MiniBatchKMeans(2, init=[[0], [9]])
    >>> for batch in [[0], [10]], [[2], [14]]:
    ...     model = model.partial_fit(batch)
    >>> model.cluster_centers_
    array([[ 1.],
           [12.]])
    """

    n_steps_: int
    _learner: _batches.Learner
    _seen: NDArray[np.float64]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio

    def _check_options(self) -> None:
        with _inputs.Parameters():
            _checks.whole(self.batch_size, "batch_size")
            _inputs.flag(self.compute_labels, "compute_labels")
            if self.max_no_improvement is not None:
                _checks.whole(self.max_no_improvement, "max_no_improvement", 0)
            if self.init_size is not None:
                _checks.whole(self.init_size, "init_size")
            ratio = self.reassignment_ratio
            if not (isinstance(ratio, numbers.Real) and 0 <= ratio < np.inf):
                raise ValueError(f"reassignment_ratio must be finite and at least 0, not {ratio!r}")

    def _sizes(self, n: int, k: int) -> tuple[int, int]:
        """The rows in a batch, and in the sample for a start."""
        batch = min(int(self.batch_size), n)
        sample = 3 * batch if self.init_size is None else int(self.init_size)
        if sample < k and self.init_size is not None:
            warnings.warn(
                f"init_size={sample} should be larger than n_clusters={k}. "
                "Setting it to min(3*n_clusters, n_samples)",
                RuntimeWarning,
                stacklevel=3,
            )
        return batch, min(3 * k if sample < k else sample, n)

    def _best_start(
        self, x: Table, weights: Weights, settings: _fit.Settings, size: int, rng: seeding.Random
    ) -> Floats:
        judges, count = rng.randint(0, x.shape[0], size), settings.n_init
        if count == 1 and not self.verbose:
            return _start(x, weights, settings, size, rng)
        sample = _part(x, weights, judges)

        def attempt(number: int) -> tuple[float, Floats]:
            if self.verbose:
                print(f"Init {number}/{count} with method {settings.init}")
            centers = _start(x, weights, settings, size, rng)
            inertia = _labelled(*sample, centers)["inertia_"]
            if self.verbose:
                print(f"Inertia for init {number}/{count}: {inertia}")
            return inertia, centers

        return min(map(attempt, range(1, count + 1)), key=lambda pair: pair[0])[1]

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`, an array-like or a sparse matrix. `y` is ignored.

        Rows join a batch with a chance that follows their weight.
        Returns the estimator. If it raises, the estimator is as it was.
        """
        x = _inputs.for_fit(X)
        self._check_options()
        settings = self._settings(x, restarts=3)
        n, k = x.shape[0], settings.k
        weights = _checks.weights(sample_weight, n)
        batch, sample = self._sizes(n, k)
        cycles = plan.pass_cycles(n, x.width, 1) + 4 * plan.pass_cycles(batch, x.width, k)
        with (
            Team(plan.threads(settings.n_threads, cycles)) as team,
            _starts.generator(settings) as rng,
        ):
            problem = _fit.Problem(x, None, Euclidean(), team)  # weights act through the sampling
            tolerance = settings.tol and settings.tol * _batches.variance(
                problem if weights is None else _fit.Problem(x, weights, Euclidean(), team)
            )
            team.close()  # seeding has its own
            start = self._best_start(x, weights, settings, sample, rng)
            means = _batches.means_for(problem, start, batch)
            learner = _batches.Learner(batch, self.reassignment_ratio, bool(self.verbose))
            watch = _batches.Watch(
                settings.epochs * n // batch,
                min(2 * batch / (n + 1), 1),
                tolerance,
                self.max_no_improvement,
                bool(self.verbose),
            )
            for which in islice(_batches.samples(n, weights, batch, rng), watch.steps):
                inertia, shift = learner.step(means, which, rng)
                if watch.stops(inertia / batch, shift):
                    break
        centers = means.centers()
        if self.compute_labels:
            found = _labelled(x, weights, centers)
        else:
            found = {"inertia_": watch.average * float(n if weights is None else weights.sum())}
        self._learn(
            x,
            cluster_centers_=centers,
            n_steps_=watch.step,
            n_iter_=-(-watch.step * batch // n),
            _seen=means.seen,
            _learner=learner,
            _rng=None,
            **found,
        )
        return self

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take one step on all the rows of `X`. The first batch also supplies the start.

        A batch with no rows changes nothing. Returns the estimator.
        """
        if getattr(X, "shape", (1,))[:1] == (0,) or (isinstance(X, list) and not X):
            return self
        self._check_options()
        with _inputs.Parameters():
            seed = _inputs.random_state(self.random_state)
        rng = getattr(self, "_rng", None) or check_random_state(seed)
        if hasattr(self, "_learner"):
            x, known = self._against_centers(X)
            weights = _checks.weights(sample_weight, x.shape[0])
            centers, seen = known.array.copy(), self._seen.copy()
            batch, unchecked = self._learner.batch_size, self._learner.unchecked
        else:
            x = _inputs.for_fit(X)
            settings = self._settings(x, restarts=3)
            weights = _checks.weights(sample_weight, x.shape[0])
            batch, sample = self._sizes(x.shape[0], settings.k)
            _checks.in_range(x)  # a bad cell is named by its row in X, not in the sample
            centers = _start(x, weights, settings, sample, rng)
            seen, unchecked = np.zeros(settings.k), 0
        learner = _batches.Learner(batch, self.reassignment_ratio, bool(self.verbose), unchecked)
        cycles = 2 * plan.pass_cycles(x.shape[0], x.width, len(seen))
        with Team(plan.threads(_inputs.threads(), cycles)) as team:
            problem = _fit.Problem(x, weights, Euclidean(), team)
            if problem.scale.largest > float(np.finfo(centers.dtype).max):
                raise ValueError(
                    f"X has {problem.scale.largest:g}, beyond the range of the float32 centres"
                )
            means = _batches.Means(problem, centers, seen)
            learner.step(means, None, rng)
        self._learn(
            x,
            cluster_centers_=centers,
            n_steps_=getattr(self, "n_steps_", 0) + 1,
            _seen=means.seen,
            _learner=learner,
            _rng=rng,
            **(_labelled(x, weights, centers) if self.compute_labels else {}),
        )
        return self

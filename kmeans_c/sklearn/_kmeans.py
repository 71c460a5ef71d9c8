"""``KMeans`` and ``k_means``: scikit-learn's interface to the engine's exact Lloyd loop."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from kmeans_c import _checks, _fit, _options
from kmeans_c._checks import Floats
from kmeans_c._engine.rows import Centers
from kmeans_c._metrics import Euclidean, Weights
from kmeans_c._table import Table
from kmeans_c.sklearn import _inputs, _starts
from kmeans_c.sklearn._base import BaseKMeans


def _narrator(start: Floats, tol: float) -> _fit.Trace:
    """Prints scikit-learn's verbose lines for one run."""
    print("Initialization complete")
    before = start.copy()

    def trace(data: Any, centers: Floats, epoch: int, moved: bool) -> None:
        print(
            f"Iteration {epoch - 1}, inertia {Euclidean().inertia(data.inertia(Centers(before)))}."
        )
        shift = np.square(centers - before.astype(np.float64)).sum()
        if not moved:
            print(f"Converged at iteration {epoch - 1}: strict convergence.")
        elif tol and shift <= (limit := tol * data.variance()):
            print(
                f"Converged at iteration {epoch - 1}: "
                f"center shift {shift} within tolerance {limit}."
            )
        before[:] = centers

    return trace


def _fit_each_start(
    x: Table, weights: Weights, settings: _fit.Settings, verbose: bool
) -> _fit.Result:
    """For starts that the engine does not draw itself, and for runs that are narrated."""
    rng = check_random_state(settings.random_state)
    once = replace(settings, n_init=1, random_state=rng)

    def run() -> _fit.Result:
        start = _starts.draw(x, weights, settings.k, settings.init, rng)
        trace = _narrator(start, settings.tol) if verbose else None
        return _fit.fit(x, weights, Euclidean(), replace(once, init=start, refine=0, trace=trace))

    best = min((run() for _ in range(settings.n_init)), key=lambda result: result.inertia)
    if not settings.refine:
        return best
    refined = _fit.fit(x, weights, Euclidean(), replace(once, init=best.centers))
    return refined._replace(n_iter=best.n_iter)


class KMeans(BaseKMeans):
    """Exact k-means, with the interface of ``sklearn.cluster.KMeans``.

    Parameters
    ----------
    n_clusters : int
        The number of centres.
    init : "k-means++", "random", callable or array of shape (n_clusters, n_features)
        The starting centres. A callable is called as ``init(X, n_clusters, random_state=rng)``.
    n_init : "auto" or int
        Runs from different starts; the first with the least inertia wins.
        "auto" is 10 for "random" or a callable, and otherwise 1.
    max_iter : int
        The most updates of the centres in one run.
    tol : float
        Also stop once the centres' summed squared shift is at most this times the mean
        weighted variance of the columns.
    verbose : int
        If not zero, print the inertia of every iteration.
    random_state : None, int, RandomState or Generator
        None uses NumPy's global generator.
    copy_x : bool
        Changes nothing: `X` is never written to.
    algorithm : "lloyd" or "elkan"
        Changes nothing: the engine picks its own search.
    refine : bool or int
        Run to convergence, whatever `max_iter` and `tol` say, then search for a better optimum.
        An int gives that many times the effort of True.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        float32 for float32 data, and otherwise float64.
    labels_ : int32 ndarray of shape (n_samples,)
        Each row's nearest centre.
    inertia_ : float
        The sum of each row's weight times its squared distance to that centre.
    n_iter_ : int
        The iterations of the winning run.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set only if the columns of `X` have names that are all strings.

    Examples
    --------
    >>> model = KMeans(2, random_state=0).fit([[0, 1], [2, 1], [8, 9], [9, 9]])
    >>> model.cluster_centers_
    array([[8.5, 9. ],
           [1. , 1. ]])
    >>> model.predict([[3, 3], [7, 7]])
    array([1, 0], dtype=int32)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        refine: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.refine = refine

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`, an array-like or a sparse matrix. `y` is ignored.

        Returns the estimator. If it raises, the estimator is as it was.
        """
        x = _inputs.for_fit(X)
        settings = self._settings(x, restarts=10)
        with _inputs.Parameters():
            _inputs.flag(self.copy_x, "copy_x")
            _checks.choice(self.algorithm, "algorithm", ("lloyd", "elkan"))
            _options.set_refine(settings, self.refine)
        if self.algorithm == "elkan" and settings.k == 1:
            warnings.warn(
                "algorithm='elkan' doesn't make sense for a single cluster. Using 'lloyd' instead.",
                RuntimeWarning,
                stacklevel=2,
            )
        weights, init = _checks.weights(sample_weight, x.shape[0]), settings.init
        if self.verbose or callable(init) or (isinstance(init, str) and init == "random"):
            result = _fit_each_start(x, weights, settings, bool(self.verbose))
        else:
            result = _fit.fit(x, weights, Euclidean(), settings)
        if result.unused:
            warnings.warn(
                f"Number of distinct clusters ({settings.k - result.unused}) found smaller than "
                f"n_clusters ({settings.k}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=2,
            )
        self._learn(
            x,
            cluster_centers_=result.centers,
            labels_=result.labels.astype(np.int32),
            inertia_=result.inertia,
            n_iter_=result.n_iter,
        )
        return self


def k_means(
    X: ArrayLike,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: int = False,
    tol: float = 1e-4,
    random_state: Any = None,
    copy_x: bool = True,
    algorithm: str = "lloyd",
    return_n_iter: bool = False,
) -> tuple[Any, ...]:
    """Cluster `X` in one call. The parameters are those of ``KMeans`` and its ``fit``.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    labels : int32 ndarray of shape (n_samples,)
    inertia : float
    n_iter : int
        Only with `return_n_iter`.

    Examples
    --------
    >>> centers, labels, inertia = k_means([[1], [2], [10], [12]], 2, init=[[0], [20]])
    >>> labels, inertia
    (array([0, 0, 1, 1], dtype=int32), 2.5)
    """
    with _inputs.Parameters():
        _inputs.flag(return_n_iter, "return_n_iter")
    model = KMeans(
        n_clusters,
        init=init,
        n_init=n_init,
        max_iter=max_iter,
        tol=tol,
        verbose=verbose,
        random_state=random_state,
        copy_x=copy_x,
        algorithm=algorithm,
    ).fit(X, sample_weight=sample_weight)
    found = model.cluster_centers_, model.labels_, model.inertia_
    return (*found, model.n_iter_) if return_n_iter else found

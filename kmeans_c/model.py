"""The lesson's interface, ``KMeans_class`` and ``KMeans_fun``. The work is done elsewhere."""

from __future__ import annotations  # inspect.signature would evaluate the checker-only names

import warnings
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kmeans_c import _apply, _checks, _fit, _opening, _progress, _settings, _summary
from kmeans_c._checks import Floats
from kmeans_c._engine import few, plan
from kmeans_c._metrics import Custom, Euclidean
from kmeans_c._pairwise import pairwise_distances
from kmeans_c._table import Table

if TYPE_CHECKING:
    from os import PathLike

    from kmeans_c._engine.rows import Centers


class FewDistinctRowsWarning(UserWarning):
    """There were fewer distinct rows than clusters, so some clusters are empty."""


class KMeans_class:
    """Exact k-means. The options are attributes, and are read and checked at each ``fit``.

    Parameters
    ----------
    K : int
        The number of clusters.
    epochs : int
        The most updates of the centres in one run.
    init : "random", "k-means++", "k-means||" or array of shape (K, columns)
        The starting centres: the lesson's draw of rows, greedy k-means++, its variant
        that needs only a few passes, or these. Dask data takes any name as "k-means||".
    n_init : int
        Runs from different starts; the first with the least inertia wins. An array runs once.
    tol : float
        Also stop once the centres' summed squared shift is at most this times the mean
        variance of the columns.
    random_state : None, int, RandomState or Generator
        None uses NumPy's global generator. An int acts as ``np.random.seed`` of it would.
    n_threads : int, optional
        The most threads to use; by default, the CPUs that this process may use.
    verbose : bool
        Print the lesson's trace.
    metric : "euclidean" or "cosine"
        Cosine clusters by direction, with centres of length one.
    refine : bool or int
        Run to convergence, whatever `epochs` and `tol` say, then search for a better optimum.
        An int gives that many times the effort of True.
    max_samples : int, optional
        Fit on a random sample of this many rows, then label every row.
    max_memory : int, optional
        The most bytes that a fit may add. By default it follows the memory that is free.
    progress : bool or dict
        Show a tqdm bar over seeding and epochs. A dict holds arguments for tqdm.

    Attributes
    ----------
    centers_ : array of shape (K, columns), or (K,) for 1-D data
        float32 for float32 data, and otherwise float64. Assigning it is enough to predict.
    labels_ : int64 array
        Each row's nearest centre; the lowest index wins a tie.
    cluster_sizes_ : int array of shape (K,)
        How often each label occurs, counted when asked for.
    inertia_ : float
        The sum of each row's weight times its squared distance to that centre.
    n_iter_ : int
        The epochs run, including a last one that changed nothing.
    converged_ : bool
        Whether the last epoch changed nothing.
    feature_names_in_ : list of str or None
        The columns of a DataFrame. Later DataFrames must have the same, in order.
    scaling_ : (offset, scale) or None
        Set by ``kmeans-c fit --scale``. New rows become ``(x - offset) / scale`` first.

    Examples
    --------
    >>> model = KMeans_class(K=2, init=[[0, 0], [9, 9]]).fit([[0, 1], [2, 1], [8, 9], [9, 9]])
    >>> model.centers_
    array([[1. , 1. ],
           [8.5, 9. ]])
    >>> model.predict([[3, 3], [7, 7]])
    array([0, 1])
    """

    centers_: Floats
    labels_: NDArray[np.int64]
    inertia_: float
    n_iter_: int
    converged_: bool
    feature_names_in_: list[str] | None = None
    scaling_: tuple[Floats, Floats] | None = None

    def __init__(
        self,
        K: int = 3,
        epochs: int = 50,
        *,
        init: Literal["random", "k-means++", "k-means||"] | ArrayLike = "random",
        n_init: int = 1,
        tol: float = 0.0,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_threads: int | None = None,
        verbose: bool = False,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        refine: bool | int = False,
        max_samples: int | None = None,
        max_memory: int | None = None,
        progress: bool | dict[str, Any] = False,
    ) -> None:
        self.K = K
        self.epochs = epochs
        self.init = init
        self.n_init = n_init
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose
        self.metric = metric
        self.refine = refine
        self.max_samples = max_samples
        self.max_memory = max_memory
        self.progress = progress

    def __repr__(self) -> str:
        shown = [f"K={self.K!r}", f"epochs={self.epochs!r}"]
        for name, default in _OPTIONS.items():
            value = getattr(self, name)
            if name == "init" and not isinstance(value, str):
                shown.append("init=<array>")
            elif value != default:
                shown.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def dist(self, a: ArrayLike, b: ArrayLike) -> float:
        """The distance between two points. Override it, and every method uses yours, slowly."""
        first, second = np.reshape(a, (1, -1)), np.reshape(b, (1, -1))
        return float(pairwise_distances(first, second, metric=self.metric)[0, 0])

    def _metric(self) -> Euclidean:
        kind = _settings.metric(self.metric)
        if getattr(self.dist, "__func__", None) is _OWN_DIST:
            return kind()
        if kind is not Euclidean:
            raise ValueError(f"metric={self.metric!r} and an overridden dist conflict; use one")
        return Custom(self.dist)

    def fit(self, x: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `x`: any real array-like, memory map or SciPy sparse matrix.

        For a Dask array or DataFrame, ``labels_``, ``predict`` and ``transform`` are lazy arrays.
        Returns the model. If it raises, the model is as it was.
        """
        table, weights, home = _opening.for_fit(x, sample_weight, self.max_memory)
        settings = _settings.of(self, table.shape, table.single, table.flat)
        if self.progress:
            with _progress.bar(self.progress, settings, home is _fit) as settings.step:
                result = home.fit(table, weights, self._metric(), settings)
        else:
            result = home.fit(table, weights, self._metric(), settings)
        if result.unused:
            warnings.warn(
                f"K={settings.k}, but x has only {settings.k - result.unused} distinct rows "
                "of positive weight, so the other clusters are empty",
                FewDistinctRowsWarning,
                stacklevel=2,
            )
        vars(self).update(  # one step, which Ctrl-C cannot split
            centers_=result.centers[:, 0] if table.flat else result.centers,
            labels_=result.labels,
            inertia_=result.inertia,
            n_iter_=result.n_iter,
            converged_=result.converged,
            feature_names_in_=table.names,
            scaling_=None,
        )
        return self

    def fit_predict(
        self, x: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.int64]:
        """Fit, and return ``labels_``."""
        return self.fit(x, sample_weight).labels_

    def _centers(self) -> Centers:
        if not hasattr(self, "centers_"):
            raise _checks.NotFittedError("this model has no centers_ yet; call fit, or assign them")
        return _checks.centers(self.centers_, "centers_")

    def _against_centers(self, x: ArrayLike) -> tuple[Table, Centers, Euclidean, int | None]:
        given = self._centers()
        table, metric = _opening.local(x), self._metric()
        centers = metric.centers(given, "centers_")
        _checks.same_columns(table, centers.d, self.feature_names_in_)
        if self.scaling_ is not None:
            table.values = (table.dense() - self.scaling_[0]) / self.scaling_[1]
        return table, centers, metric, _checks.thread_count(self.n_threads)

    def predict(self, x: ArrayLike) -> NDArray[np.int64]:
        """The index of each row's nearest centre."""
        if self.scaling_ is None and not plan.forced and type(self._metric()) is Euclidean:
            labels = few.predict(x, getattr(self, "centers_", None))
            if labels is not None:
                _checks.thread_count(self.n_threads)
                return labels
        if _opening.is_dask(x):
            from kmeans_c import _dask

            return _dask.apply(self, "predict", x)  # type: ignore[return-value]
        return _apply.predict(*self._against_centers(x), _settings.memory(self.max_memory))

    def transform(self, x: ArrayLike) -> NDArray[np.float64]:
        """The distance from each row to each centre, as a float64 array of shape (rows, K)."""
        if _opening.is_dask(x):
            from kmeans_c import _dask

            return _dask.apply(self, "transform", x)  # type: ignore[return-value]
        return _apply.transform(*self._against_centers(x))

    @property
    def cluster_sizes_(self) -> NDArray[np.intp]:
        return np.asarray(np.bincount(self.labels_, minlength=len(self.centers_)))

    def summarize(self, x: ArrayLike, sample_weight: ArrayLike | None = None) -> _summary.Summary:
        """Label `x`, and give each cluster's size, sum of squares and most central row.

        Examples
        --------
        >>> x = [1, 2, 6, 20, 22]
        >>> KMeans_class(K=2, init=[0, 30]).fit(x).summarize(x)
        Summary(sizes=array([3, 2]), inertia=array([14.,  2.]), nearest_rows=array([1, 3]))
        """
        return _summary.summarize(*self._against_centers(x), sample_weight)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, whole or not at all, for ``kmeans_c.load``."""
        from kmeans_c import _saved

        if isinstance(self._metric(), Custom):
            raise TypeError("a file cannot hold an overridden dist; keep centers_ with np.save")
        options = {name: getattr(self, name) for name in ("K", "epochs", *_OPTIONS)}
        options["progress"] = bool(self.progress)
        _saved.write(path, _saved.Record.of(self, options, self._centers().array))


_OWN_DIST = KMeans_class.dist
_OPTIONS: dict[str, Any] = KMeans_class.__init__.__kwdefaults__ or {}
# A subclass written for the lesson's class may set only K and epochs in its own __init__.
for _name, _default in _OPTIONS.items():
    setattr(KMeans_class, _name, _default)


def KMeans_fun(
    x: ArrayLike,
    K: int = 3,
    epochs: int = 50,
    *,
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> tuple[Floats, NDArray[np.int64]]:
    """Cluster `x`, and return the centres and the labels. The options are ``KMeans_class``'s.

    Examples
    --------
    >>> KMeans_fun([1, 2, 10, 12], K=2, init=[0, 20])
    (array([ 1.5, 11. ]), array([0, 0, 1, 1]))
    """
    model = KMeans_class(K, epochs, **options).fit(x, sample_weight)
    return model.centers_, model.labels_


def load(path: str | PathLike[str]) -> KMeans_class:
    """Read a file from ``model.save`` or ``kmeans-c fit --model``. It runs no code from the file.

    Raises ValueError if the file is damaged, or is in a newer version of the format.
    """
    from kmeans_c import _saved

    record = _saved.read(path, ("K", "epochs", *_OPTIONS))
    model = KMeans_class(**record.settings)
    vars(model).update(record.attributes())
    return model

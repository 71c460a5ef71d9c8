"""What the two estimators share: their common parameters, and all that a fitted one does."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from kmeans_c import _apply, _checks, _fit
from kmeans_c._checks import Floats
from kmeans_c._engine.rows import Centers
from kmeans_c._metrics import Euclidean
from kmeans_c._table import Table
from kmeans_c.sklearn import _inputs


class BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    n_clusters: int
    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    verbose: int
    random_state: Any

    cluster_centers_: Floats
    labels_: NDArray[np.int32]
    inertia_: float
    n_iter_: int

    def _settings(self, x: Table, restarts: int) -> _fit.Settings:
        """The checked parameters. `restarts` is what n_init="auto" means for a blind start.

        A callable `init` is passed along, for `_starts.draw` to call.
        """
        init, n_init = self.init, self.n_init
        with _inputs.Parameters():
            k = _checks.whole(self.n_clusters, "n_clusters", 1, _checks.MOST_CENTERS)
            if named := isinstance(init, str):
                _checks.choice(init, "init", ("k-means++", "random"))
            elif not (callable(init) or hasattr(init, "__len__") or hasattr(init, "__array__")):
                raise TypeError(f"init must be a name, an array or a callable, not {init!r}")
            if isinstance(n_init, str):
                _checks.choice(n_init, "n_init, if not a number,", ("auto",))
                n_init = restarts if callable(init) or (named and init == "random") else 1
            if not isinstance(self.verbose, bool | np.bool_):
                _checks.whole(self.verbose, "verbose", 0)
            settings = _fit.Settings(
                k,
                _checks.whole(self.max_iter, "max_iter"),
                init,
                _checks.whole(n_init, "n_init"),
                _checks.tolerance(self.tol),
                _inputs.random_state(self.random_state),
                _inputs.threads(),
            )
        _inputs.enough_rows(k, x)
        if not named and not callable(init):
            if n_init != 1:
                warnings.warn(
                    "Explicit initial center position passed: performing only one init in "
                    f"{type(self).__name__} instead of n_init={n_init}.",
                    RuntimeWarning,
                    stacklevel=3,
                )
            settings.init, settings.n_init = _inputs.centers(init, k, x), 1
        return settings

    def _learn(self, x: Table, **attributes: Any) -> None:
        """Replace all that an earlier fit left, in one step that Ctrl-C cannot split."""
        state = {name: value for name, value in vars(self).items() if name not in _OPTIONAL}
        state.update(attributes, n_features_in_=x.shape[1])
        if x.names is not None:
            state["feature_names_in_"] = np.array(x.names, object)
        self.__dict__ = state

    @property
    def _n_features_out(self) -> int:
        """The number of names that the mixin's `get_feature_names_out` makes."""
        return len(self.cluster_centers_)

    def _against_centers(self, X: ArrayLike) -> tuple[Table, Centers]:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        centers = _checks.centers(self.cluster_centers_, "cluster_centers_")
        return _inputs.for_fitted(self, X, centers.d), centers

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.int32]:
        """Fit, and return each row's label."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Floats:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight)._distances(X)  # type: ignore[no-any-return]

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """The index of each row's nearest centre; the lowest wins a tie."""
        x, centers = self._against_centers(X)
        return _apply.predict(x, centers, Euclidean(), _inputs.threads()).astype(np.int32)

    def _distances(self, X: ArrayLike) -> Floats:
        x, centers = self._against_centers(X)
        distances = _apply.transform(x, centers, Euclidean(), _inputs.threads())
        return distances.astype(centers.array.dtype, copy=False) if x.single else distances

    def transform(self, X: ArrayLike) -> Floats:
        """The distance from each row to each centre: float32 if both are, otherwise float64."""
        return self._distances(X)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the sum of each row's weight times its squared distance to the nearest centre."""
        x, centers = self._against_centers(X)
        weights = _checks.weights(sample_weight, x.shape[0])
        return -_apply.score(x, weights, centers, Euclidean(), _inputs.threads())[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


_OPTIONAL = {"feature_names_in_", "labels_", "inertia_"}  # attributes that not every fit sets

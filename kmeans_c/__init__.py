"""Exact k-means: the textbook answer, the same bits everywhere, fast."""

from kmeans_c._checks import NotFittedError
from kmeans_c._config import show_config
from kmeans_c.model import FewDistinctRowsWarning, KMeans_class, KMeans_fun, pairwise_distances

__version__ = "0.1.0"
__all__ = [
    "FewDistinctRowsWarning",
    "KMeans_class",
    "KMeans_fun",
    "NotFittedError",
    "pairwise_distances",
    "show_config",
]

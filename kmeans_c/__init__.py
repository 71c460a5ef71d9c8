"""Exact k-means: the textbook answer, the same bits everywhere, fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kmeans_c._checks import NotFittedError
from kmeans_c._config import show_config
from kmeans_c._pairwise import pairwise_distances
from kmeans_c.model import FewDistinctRowsWarning, KMeans_class, KMeans_fun, load

__version__ = "0.1.0"
__all__ = [
    "FewDistinctRowsWarning",
    "KMeans_class",
    "KMeans_fun",
    "NotFittedError",
    "choose_k",
    "load",
    "pairwise_distances",
    "show_config",
    "silhouette",
]

if TYPE_CHECKING:
    from kmeans_c._silhouette import silhouette
    from kmeans_c.selection import choose_k
else:

    def __getattr__(name: str) -> Any:
        """Import these when they are first used, so that ``import kmeans_c`` stays light."""
        if name in ("datasets", "plots"):
            return import_module(f"kmeans_c.{name}")
        if name in ("choose_k", "silhouette"):
            return getattr(import_module("kmeans_c.selection"), name)
        raise AttributeError(f"module 'kmeans_c' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

"""Drop-in replacements for the k-means of ``sklearn.cluster``. They need scikit-learn."""

from kmeans_c.sklearn._kmeans import KMeans, k_means
from kmeans_c.sklearn._minibatch import MiniBatchKMeans
from kmeans_c.sklearn._starts import kmeans_plusplus

__all__ = ["KMeans", "MiniBatchKMeans", "k_means", "kmeans_plusplus"]

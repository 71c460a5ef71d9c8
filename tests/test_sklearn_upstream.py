"""The installed scikit-learn's own k-means tests, imported with our four names swapped in."""

from importlib import import_module
from unittest import mock

import numpy as np
import pytest

pytest.importorskip("sklearn")

import kmeans_c.sklearn as ours

# All but the last need a private name of scikit-learn.
# test_sklearn*.py check the same behaviour from outside.
EXCLUDED = {
    "test_relocate_empty_clusters": "calls _relocate_empty_clusters_dense and _sparse",
    "test_minibatch_update_consistency": "calls _mini_batch_step",
    "test_minibatch_reassign": "calls _mini_batch_step",
    "test_euclidean_distance": "calls _euclidean_dense_dense_wrapper and its sparse twin",
    "test_inertia": "calls _inertia_dense and _inertia_sparse",
    "test_is_same_clustering": "calls _is_same_clustering",
    "test_sample_weight_init": "calls the method _init_centroids",
    "test_sample_weight_zero": "calls the method _init_centroids",
    "test_kmeans_init_auto_with_initial_centroids": "reads the attribute _n_init",
    "test_n_init_auto": "reads the attribute _n_init",
    "test_minibatch_kmeans_init_size": "reads the attribute _init_size",
    "test_kmeans_tol_scaled_by_mean_feature_variance": "reads the attribute _tol",
    "test_kmeans_blas_limited_in_openmp_loop": "patches _kmeans.lloyd_iter_chunked_dense",
    "test_kmeans_plusplus_sparse_int64_indices": "wants 64-bit indices refused; we take them",
}

with mock.patch.multiple("sklearn.cluster", **{name: getattr(ours, name) for name in ours.__all__}):
    upstream = import_module("sklearn.cluster.tests.test_k_means")

globals().update(
    (name, test)
    for name, test in vars(upstream).items()
    if name.startswith("test_") and name not in EXCLUDED
)


@pytest.fixture(autouse=True)
def global_random_seed():
    """scikit-learn's default. Some of its tests draw from the global generator."""
    np.random.seed(42)
    return 42


@pytest.fixture
def global_dtype():
    return np.float64


@pytest.mark.parametrize("name", ours.__all__)
def test_the_names_were_swapped(name):
    assert getattr(upstream, name) is getattr(ours, name)

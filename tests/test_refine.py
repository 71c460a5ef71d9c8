"""`refine` finds better optima, and what it returns is still an exact fixed point."""

import _thread
import threading

import numpy as np
import pytest
from makers import LEVELS, SEARCHES, using
from scipy import sparse

from kmeans_c import FewDistinctRowsWarning, KMeans_class, _checks, _fit, _refine
from kmeans_c._engine import hartigan, lloyd
from kmeans_c._engine.clusters import Clusters
from kmeans_c._engine.rows import Centers
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import METRICS, Euclidean


def grid(side, rows_each, seed):
    middles = 8.0 * np.indices((side, side)).reshape(2, -1).T
    x = np.repeat(middles, rows_each, axis=0)
    return x + np.random.default_rng(seed).normal(size=x.shape), middles


def finds_all(model, middles):
    return len(set(model.predict(middles))) == len(middles)


def lumpy(n, d):
    rng = np.random.default_rng(n)
    return rng.normal(size=(n, d)) + 3 * rng.normal(size=(20, d))[rng.integers(20, size=n)]


def case(kind, n):
    """Rows, weights and options."""
    rng, x = np.random.default_rng(1), lumpy(n, 4)
    weights = rng.integers(4, size=n) * rng.random(n) if "weighted" in kind else None
    if "sparse" in kind:
        x = sparse.csr_matrix(x * (rng.random(x.shape) < 0.5))
    options = {"K": 20, "metric": "cosine" if "cosine" in kind else "euclidean", "random_state": 3}
    return x.astype(np.float32) if "single" in kind else x, weights, options


KINDS = ["plain", "single", "weighted", "sparse", "cosine", "weighted sparse single cosine"]


@pytest.fixture(params=["small", "large", "sampled"])
def n(request, monkeypatch):
    """The rows for each of the search's three ways, with the thresholds lowered to suit."""
    if request.param != "small":
        monkeypatch.setattr(_refine, "SMALL_CELLS", 0)
    if request.param == "sampled":
        monkeypatch.setattr(_refine, "LEAST_SAMPLE", 0)
        monkeypatch.setattr(_refine, "ROWS_A_CENTER", 40)
    return {"small": 500, "large": 1500, "sampled": 3300}[request.param]


def test_every_seed_finds_the_49_blobs():
    for seed in range(100):
        x, middles = grid(7, 20, seed)
        assert finds_all(KMeans_class(49, refine=True, random_state=seed).fit(x), middles), seed


@pytest.mark.parametrize(("scale", "offset"), [(1e-140, 0), (1e148, 0), (1, 1e13)])
@pytest.mark.parametrize("weight", [1e-200, 1, 1e150])
def test_range_does_not_matter(scale, offset, weight):
    x, middles = grid(5, 20, 0)
    model = KMeans_class(25, refine=True, random_state=0)
    model.fit(x * scale + offset, np.full(len(x), weight))
    assert finds_all(model, middles * scale + offset)


def test_the_sample_keeps_a_rare_far_cluster():
    x, middles = grid(3, 16000, 0)
    x, middles = np.vstack([x, [[900, 900]] * 3]), np.vstack([middles, [900, 900]])
    model = KMeans_class(10, refine=True, init=x[:10], random_state=0).fit(x)
    assert finds_all(model, middles)
    tight = KMeans_class(10, refine=True, init=x[:10], random_state=0, max_memory=4 << 20).fit(x)
    assert np.array_equal(tight.centers_, model.centers_)


def test_every_seed_finds_the_best_three_clusters_of_iris(iris):
    for seed in range(200):
        model = KMeans_class(3, refine=True, random_state=seed).fit(iris)
        assert model.inertia_ == pytest.approx(78.85144), seed


@pytest.mark.parametrize(("k", "least"), [(6, 39.03999), (8, 29.98894), (10, 25.83405)])
def test_effort_reaches_the_published_optima_of_iris(iris, k, least):
    for seed in range(3):
        model = KMeans_class(k, refine=30, random_state=seed).fit(iris)
        assert model.inertia_ == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_ends_at_a_better_fixed_point(kind, n):
    x, weights, options = case(kind, n)
    plain = KMeans_class(epochs=10**6, **options).fit(x, weights)
    model = KMeans_class(epochs=1, tol=9, refine=True, **options).fit(x, weights)
    again = KMeans_class(init=model.centers_, **options).fit(x, weights)
    assert model.converged_ and model.inertia_ < plain.inertia_
    assert (again.n_iter_, again.inertia_) == (1, model.inertia_)
    assert model.centers_.dtype == x.dtype and np.array_equal(again.centers_, model.centers_)
    assert np.array_equal(model.predict(x), model.labels_)


def test_an_optimum_is_returned_as_it_was():
    x, middles = grid(4, 20, 0)
    plain = KMeans_class(16, init=middles).fit(x)
    model = KMeans_class(16, init=middles, refine=3, random_state=0).fit(x)
    assert np.array_equal(model.centers_, plain.centers_)
    assert np.array_equal(model.labels_, plain.labels_)


@pytest.mark.parametrize("kind", ["plain", "weighted single cosine", "weighted sparse"])
def test_same_bits_everywhere(kind, n):
    x, weights, options = case(kind, n)
    expected = KMeans_class(refine=True, n_threads=1, **options).fit(x, weights)
    for turn in range(max(len(LEVELS), len(SEARCHES))):
        with using(list(SEARCHES)[turn % len(SEARCHES)], LEVELS[turn % len(LEVELS)]):
            model = KMeans_class(refine=True, n_threads=1 + turn % 3, **options).fit(x, weights)
        assert model.centers_.tobytes() == expected.centers_.tobytes()
        assert np.array_equal(model.labels_, expected.labels_)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [1, 2])
def test_every_k_on_awkward_rows(metric, d, recwarn):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x, weights = rng.integers(-2, 3, size=(9, d)), rng.integers(3, size=9)
        x[0], weights[0] = 1, 1
        for k in range(1, 10):
            options = {"K": k, "metric": metric, "random_state": seed}
            model = KMeans_class(refine=True, **options).fit(x, weights)
            assert model.inertia_ <= KMeans_class(epochs=999, **options).fit(x, weights).inertia_
            assert np.isfinite(model.centers_).all()
            assert np.array_equal(model.predict(x), model.labels_)
    assert {warning.category for warning in recwarn} == {FewDistinctRowsWarning}


def clusters_from(x, start, weights=None, metric="euclidean"):
    problem = _fit.Problem(_checks.table(x), weights, METRICS[metric](), Team(1))
    data, centers = problem.new_pass(len(start), 9), Centers(np.array(start, float))
    lloyd.run(data, centers, 999)
    return Clusters(data, centers, np.empty)


def test_a_row_leaves_its_nearest_centre_when_that_gains():
    clusters = clusters_from([[0.0], [4], [7]], [[2], [7]])
    before = clusters.error
    assert hartigan.move_rows(clusters, 9)
    assert clusters.centers().tolist() == [[0], [5.5]]
    assert clusters.error / before == 4.5 / 8
    assert not hartigan.move_rows(clusters, 9)


@pytest.mark.parametrize("metric", METRICS)
def test_single_row_moves_keep_the_centres_at_their_means(metric):
    x, weights = lumpy(200, 6), np.random.default_rng(0).random(200)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    clusters = clusters_from(x, x[:30], weights, metric)
    before = clusters.error
    assert hartigan.move_rows(clusters, 99) and clusters.error < before
    while hartigan.move_rows(clusters, 99):
        pass
    model = KMeans_class(30, init=clusters.centers(), metric=metric).fit(x, weights)
    np.testing.assert_allclose(model.centers_, clusters.centers(), atol=1e-12)


def test_a_sample_weighs_like_the_whole():
    x, weights = lumpy(20000, 2), np.random.default_rng(0).integers(3, size=20000) * 1.0
    which, stands_for = clusters_from(x, x[:8], weights).sample(4000, np.random.default_rng(0))
    assert (weights[which] > 0).all() and (np.diff(which) > 0).all()
    whole = np.average(x**2, axis=0, weights=weights)
    np.testing.assert_allclose(np.average(x[which] ** 2, 0, stands_for), whole, rtol=0.05)


def test_an_overridden_dist_is_refused():
    class Manhattan(KMeans_class):
        def dist(self, a, b):
            return np.abs(a - b).sum()

    with pytest.raises(ValueError, match=r"refine.*dist"):
        Manhattan(2, refine=True).fit(lumpy(9, 2))


@pytest.mark.parametrize("d", [1, 2])
def test_progress_is_reported(d):
    stages = []
    settings = _fit.Settings(5, 10**6, "random", random_state=0, refine=1, step=stages.append)
    _fit.fit(_checks.table(lumpy(99, d)), None, Euclidean(), settings)
    assert list(dict.fromkeys(stages)) == ["epochs", "refining"]


def test_ctrl_c_ends_the_search():
    model, timer = KMeans_class(9, refine=10**6), threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.fit(lumpy(500, 2))
    assert not hasattr(model, "centers_")

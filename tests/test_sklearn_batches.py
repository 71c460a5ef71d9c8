"""MiniBatchKMeans: scikit-learn's results, the rule of a step, and the same bits everywhere."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

pytest.importorskip("sklearn")

from makers import engines
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster
from threadpoolctl import threadpool_limits

from kmeans_c import _checks, _fit, pairwise_distances
from kmeans_c._engine import plan
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Euclidean
from kmeans_c.sklearn import MiniBatchKMeans, _batches


def documents(rng, n=1500, d=1000):
    """Sparse rows wide enough for `WideMeans`, with common and rare columns."""
    columns = (d * rng.random((n, 12)) ** 4).astype(np.intc)
    rows = np.repeat(np.arange(n, dtype=np.intc), 12)
    return sparse.csr_array((rng.random(12 * n), (rows, columns.ravel())), shape=(n, d))


def data(kind, rng):
    if kind == "documents":
        return documents(rng)
    x = rng.standard_t(3, size=(1500, 70 if kind == "wide" else 3))
    return sparse.csr_array(x) if kind == "sparse" else x


KINDS = ["narrow", "wide", "sparse", "documents"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init": "random", "compute_labels": False},
        {"tol": 0.5, "max_no_improvement": None, "max_iter": 9},
        {"reassignment_ratio": 0.2, "init_size": 100},
        {"reassignment_ratio": 0},
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_scikit_learns_centres(kind, options, rng):
    x = data(kind, rng)
    for weights in (None, rng.random(1500))[: 1 if "tol" in options else 2]:
        with threadpool_limits(1):
            a, b = (
                each(20, batch_size=128, random_state=0, **options).fit(x, sample_weight=weights)
                for each in (MiniBatchKMeans, cluster.MiniBatchKMeans)
            )
        assert (a.n_steps_, a.n_iter_) == (b.n_steps_, b.n_iter_)
        assert_allclose(a.cluster_centers_, b.cluster_centers_, atol=1e-10)
        assert a.inertia_ == pytest.approx(b.inertia_)


@pytest.mark.parametrize("kind", KINDS)
def test_partial_fit_follows_scikit_learn(kind, rng):
    x, weights = data(kind, rng), rng.random(1500)
    a, b = MiniBatchKMeans(20, random_state=0), cluster.MiniBatchKMeans(20, random_state=0)
    for part in np.split(np.arange(1500), 6):
        a = pickle.loads(pickle.dumps(a)).partial_fit(x[part], sample_weight=weights[part])
        with threadpool_limits(1):
            b.partial_fit(x[part], sample_weight=weights[part])
        assert_array_equal(a.labels_, b.labels_)
    assert a.n_steps_ == 6
    assert_allclose(a.cluster_centers_, b.cluster_centers_, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kind", KINDS)
def test_the_same_bits_everywhere(kind, dtype, rng, monkeypatch):
    x, results = data(kind, rng).astype(dtype), set()
    for _ in engines():
        for threads in 1, 3:
            monkeypatch.setattr(plan, "threads", lambda *_, threads=threads: threads)
            model = MiniBatchKMeans(20, batch_size=400, max_iter=2, random_state=0).fit(x)
            model.partial_fit(x[:300])
            results.add((model.cluster_centers_.tobytes(), model.inertia_, model.n_steps_))
    assert len(results) == 1
    assert model.cluster_centers_.dtype == dtype
    assert_array_equal(model.labels_, model.predict(x[:300]))


@pytest.mark.parametrize("layout", [np.asfortranarray, np.uint8, lambda x: x.repeat(2, 1)[:, ::2]])
def test_layout_changes_nothing(layout, rng):
    x = rng.integers(256, size=(2000, 5)).astype(float)
    a, b = (MiniBatchKMeans(6, batch_size=300, random_state=0).fit(each) for each in (x, layout(x)))
    assert_array_equal(a.cluster_centers_, b.cluster_centers_)


def test_a_step_goes_towards_the_exact_mean(rng):
    first, second = rng.normal(size=(2, 999, 1)) * 10.0 ** rng.integers(-9, 9, (2, 999, 1))
    means = [float(sum(map(Fraction, part[:, 0])) / 999) for part in (first, second)]
    model = MiniBatchKMeans(1, init=[[1e30]])
    assert model.partial_fit(first).cluster_centers_[0, 0] == means[0]
    assert model.partial_fit(second).cluster_centers_[0, 0] == means[0] + (means[1] - means[0]) / 2


@pytest.mark.parametrize("offset", [0, 1e4, 1.7e9])
@pytest.mark.parametrize("ties", [False, True])
def test_wide_sparse_batches_get_exact_labels(offset, ties, rng):
    x = documents(rng, 600)
    x = sparse.hstack([x.ceil() if ties else x, np.full((600, 1), offset)], format="csr")
    problem = _fit.Problem(_checks.table(x), None, Euclidean(), Team(1))
    means = _batches.means_for(problem, x[:20].toarray(), 100)
    assert isinstance(means, _batches.WideMeans)
    for batch in np.split(np.arange(600), 6):
        before, seen = means.centers(), means.seen.copy()
        distances = pairwise_distances(x[batch], before)
        inertia, shift = means.learn(batch)
        assert_array_equal(means.seen - seen, np.bincount(distances.argmin(axis=1), minlength=20))
        assert inertia == pytest.approx(np.square(distances.min(axis=1)).sum(), rel=1e-6)
        moved = np.square(means.centers() - before).sum()
        assert moved <= shift <= moved + 1e-10 * (1 + offset**2)


def test_repeated_rows_stay_exact():
    x = np.repeat([[0.1], [0.7], [1e9 + 0.3]], 500, axis=0)
    assert MiniBatchKMeans(3, random_state=0).fit(x).inertia_ == 0


def test_starved_centres_restart_on_rows_of_weight():
    x, weights = np.arange(40.0)[:, None], np.repeat([1, 0], [8, 32])
    model = MiniBatchKMeans(3, init=[[0], [1e6], [2e6]], random_state=0)
    assert model.partial_fit(x, sample_weight=weights).cluster_centers_.max() < 8
    model = MiniBatchKMeans(3, init=[[0], [1e6], [2e6]], reassignment_ratio=0)
    assert model.partial_fit(x).cluster_centers_[:, 0].tolist() == [19.5, 1e6, 2e6]


def test_a_ratio_above_one_spares_the_heaviest_centre():
    model = MiniBatchKMeans(2, init=[[0], [10]], reassignment_ratio=2)
    heavy, light = model.partial_fit([[0], [1], [4], [3], [9], [10]]).cluster_centers_[:, 0]
    assert heavy == 2
    assert light in (0, 1, 4, 3, 9, 10)


def test_empty_and_bad_batches_change_nothing(iris):
    model = MiniBatchKMeans(3, random_state=0).partial_fit(iris[:0]).partial_fit(np.float32(iris))
    before = pickle.dumps(model)
    model.partial_fit(iris[:0]).partial_fit([]).partial_fit(sparse.csr_array((0, 4)))
    for batch, message in (iris * np.nan, "NaN"), (iris * 1e99, "float32"), (iris.T, "features"):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(batch)
    assert pickle.dumps(model) == before


def test_a_bad_cell_is_found_though_no_batch_holds_it(rng):
    x = rng.random((50_000, 2))
    x[31_415, 1] = np.inf
    model = MiniBatchKMeans(2, batch_size=4, compute_labels=False)
    for call in model.fit, model.partial_fit:
        with pytest.raises(ValueError, match="infinity at row 31415, column 1"):
            call(x)


def test_without_labels(iris):
    model = MiniBatchKMeans(3, max_iter=1, random_state=0).fit(iris)
    labels = model.labels_
    assert_array_equal(model.set_params(compute_labels=False).fit_predict(iris), labels)
    assert not hasattr(model, "labels_")
    assert 0 < model.inertia_ < 300

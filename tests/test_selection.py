"""The silhouette against its definition, and choose_k on data whose clusters are known."""

import tracemalloc

import numpy as np
import pytest
from makers import engines, using

from kmeans_c import KMeans_class, choose_k, pairwise_distances, silhouette
from kmeans_c._merging import merged
from kmeans_c.datasets import load_iris


def by_definition(x, labels, metric="euclidean"):
    distances, scores = pairwise_distances(x, metric=metric), []
    for row, label in zip(distances, labels, strict=True):
        mates = row[labels == label]
        a = mates.sum() / max(len(mates) - 1, 1)
        b = min(row[labels == other].mean() for other in set(labels) - {label})
        scores.append((b - a) / max(a, b) if len(mates) > 1 and max(a, b) else 0)
    return np.mean(scores)


def blobs(rng, k, d):
    """Sizes from 15 to 300, with the closest two centres 8 standard deviations apart."""
    centers = rng.normal(size=(k, d))
    centers *= 8 / pairwise_distances(centers)[np.triu_indices(k, 1)].min()
    x = np.repeat(centers, np.geomspace(15, 300, k).astype(int), axis=0)
    return x + rng.normal(size=x.shape)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("d", [2, 7, 33, 700])
def test_silhouette_keeps_to_its_definition(rng, d, metric):
    labels = rng.permutation(np.repeat(np.arange(6), [1, 2, 17, 128, 129, 270]))
    x = rng.normal(size=(len(labels), d)) + labels[:, None]
    expected = by_definition(x, labels, metric)
    assert silhouette(x, labels, metric=metric) == pytest.approx(expected, abs=1e-12)


def test_silhouette_agrees_with_scikit_learn(rng):
    metrics = pytest.importorskip("sklearn.metrics")
    x, labels = rng.normal(size=(400, 20)), rng.integers(150, size=400)
    assert silhouette(x, labels) == pytest.approx(metrics.silhouette_score(x, labels), abs=1e-12)


def test_silhouette_survives_cancellation(rng):
    """Each cluster has one far row first, so the others' dot products cancel."""
    labels = np.arange(200) % 2
    x = 1e-6 * (rng.normal(size=(200, 9)) + labels[:, None])
    x[:2] += 0.01
    assert silhouette(x + 1e4, labels) == pytest.approx(by_definition(x + 1e4, labels), abs=1e-13)
    assert silhouette(np.ones((9, 2)), np.arange(9) % 2) == 0


def test_silhouette_has_the_same_bits_everywhere(rng):
    x, labels = rng.integers(99, size=(900, 11)), rng.integers(5, size=900)
    results = {silhouette(x, labels, n_threads=n) for _ in engines() for n in (1, 3)}
    results |= {silhouette(same, labels) for same in (x.astype("f4"), np.asfortranarray(x, "f8"))}
    assert len(results) == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows(rng, metric):
    sparse = pytest.importorskip("scipy.sparse")
    x = np.kron(np.eye(3), np.ones((150, 8))) * rng.uniform(1, 2, size=(450, 24))
    with using(search="exact"):
        found = choose_k(sparse.csr_array(x), [2, 3, 4], metric=metric, random_state=0, n_threads=2)
    assert found.best_k == 3
    dense = choose_k(x, [3], metric=metric, random_state=0)
    assert found.table[1] == pytest.approx(dense.table[0])


def test_cosine_leaves_out_rows_of_zeros(rng):
    x, labels = rng.normal(size=(30, 3)), np.arange(30) % 3
    x[:4] = 0
    assert silhouette(x, labels, metric="cosine") == silhouette(x[4:], labels[4:], metric="cosine")


@pytest.mark.parametrize("k", [2, 1500])
def test_silhouette_memory_is_linear(rng, k):
    x, labels = rng.normal(size=(3000, 2)), np.arange(3000) % k
    silhouette(x[:9], np.arange(9))
    tracemalloc.start()
    silhouette(x, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * len(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: silhouette(x, [0, 1]), "labels has shape"),
        (lambda x: silhouette(x, [7] * 4), "only one cluster"),
        (lambda x: silhouette(x, [0, 1, np.nan, 1]), "NaN at row 2"),
        (lambda x: silhouette(x, ["a", None, "b", "b"]), "none missing"),
        (lambda x: silhouette([1, np.inf], [0, 1]), "infinity at row 1"),
        (lambda x: choose_k(x), "ks goes up to 10"),
        (lambda x: choose_k(x, 3), "ks must list"),
        (lambda x: choose_k(x, []), "ks is empty"),
        (lambda x: choose_k(x, [2.5]), "each of ks"),
        (lambda x: choose_k(x, [2], init=[0, 1]), "give only ks"),
        (lambda x: choose_k(x, [2], silhouette_rows=0), "silhouette_rows"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call([1, 2, 8, 9])


def test_dask_data_is_not_gathered():
    x, model = pytest.importorskip("dask.array").arange(20), KMeans_class(2).fit([1, 2])
    for call in (choose_k, model.summarize, lambda x: silhouette(x, np.arange(20) % 2)):
        with pytest.raises(TypeError, match="Dask"):
            call(x)


@pytest.mark.parametrize("d", [2, 5, 40])
@pytest.mark.parametrize("k", [2, 5, 9])
def test_the_true_k_is_found(rng, k, d):
    choice = choose_k(blobs(rng, k, d), random_state=0)
    assert (choice.best_k, choice.best_model.K, choice.has_clusters) == (k, k, True)
    assert [line.split()[0] for line in str(choice).splitlines() if "best" in line] == [str(k)]


@pytest.mark.parametrize("shape", [(500, 1), (500, 2), (300, 10), (100, 200)])
@pytest.mark.parametrize("kind", ["uniform", "normal", "exponential"])
def test_noise_has_no_clusters(rng, kind, shape):
    choice = choose_k(getattr(rng, kind)(size=shape), range(1, 8), random_state=0)
    assert (choice.has_clusters, choice.best_k, choice.best_model.K) == (False, 1, 1)
    assert "no clusters" in str(choice)


def test_an_outlier_hides_no_cluster(rng):
    x = np.vstack([blobs(rng, 4, 2), [[3000, 0]]])
    choice = choose_k(x, random_state=0)
    assert (choice.best_k, choice.has_clusters) == (5, True)


@pytest.mark.filterwarnings("ignore::kmeans_c.FewDistinctRowsWarning")
def test_repeated_rows():
    assert choose_k([1, 5, 9] * 20, random_state=0).best_k == 3
    assert not choose_k([1] * 20, random_state=0).has_clusters


def test_scores_are_those_of_the_fits():
    metrics, x = pytest.importorskip("sklearn.metrics"), load_iris().data
    for line in choose_k(x, [4, 2, 3], random_state=5).table:
        model = choose_k(x, [line.k], random_state=5).best_model
        assert line[1:4] == pytest.approx(
            (
                model.inertia_,
                metrics.calinski_harabasz_score(x, model.labels_),
                metrics.silhouette_score(x, model.labels_),
            )
        )


def test_merging_follows_ward():
    # 0 and 4 are closest, but so heavy that 4 and 10 cost less. The empty cluster is dropped.
    starts = merged(np.array([[0], [4], [7], [10]]), np.array([90, 5, 0, 1]), [2, 3, 4])
    assert {k: c.ravel().tolist() for k, c in starts.items()} == {3: [0, 4, 10], 2: [0, 5]}


@pytest.mark.parametrize(
    "options", [{"refine": True}, {"max_samples": 30}, {"init": "random"}, {"metric": "cosine"}]
)
def test_options_reach_the_fits(rng, options):
    x = np.tile(30 * np.eye(3, dtype="f4"), (40, 1)) + rng.normal(size=(120, 3)).astype("f4")
    model = choose_k(x, [1, 2, 3, 4], random_state=0, **options).best_model
    assert model.cluster_sizes_.tolist() == [40] * 3
    assert all(getattr(model, name) == options[name] for name in options.keys() - {"init"})


def test_separation_by_hand():
    # Each spread is 1, and each centre's variance 1 / 3.
    (line,) = choose_k([-1, 0, 1, 19, 20, 21], [2], random_state=0).table
    assert line.separation == pytest.approx((20 - 1.5 * (2 / 3) ** 0.5) / 2)


def test_a_sample_is_stated(rng):
    x = blobs(rng, 3, 2)
    whole, part = (choose_k(x, [3], silhouette_rows=n, random_state=0) for n in (None, 100))
    assert "sample" not in str(whole)
    assert f"sample: 100 of {len(x)} rows" in str(part)
    assert 0 < abs(part.table[0].silhouette - whole.table[0].silhouette) < 0.05

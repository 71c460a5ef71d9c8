"""Summaries of clusters, the progress bar, the path for a few rows, and the shipped iris."""

import subprocess
import sys

import numpy as np
import pytest

from kmeans_c import KMeans_class
from kmeans_c._engine import few
from kmeans_c.datasets import load_iris


def test_iris_is_scikit_learns():
    theirs, ours = pytest.importorskip("sklearn.datasets").load_iris(), load_iris()
    for name in ("data", "target", "target_names"):
        assert np.array_equal(getattr(ours, name), theirs[name])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("weighted", [False, True])
def test_summary(rng, metric, weighted):
    x = rng.normal(size=(300, 3))
    x[0] = 0
    weights = rng.integers(3, size=300) if weighted else np.ones(300)
    model = KMeans_class(4, metric=metric, random_state=0).fit(x, weights)
    summary = model.summarize(x, weights)
    weights[0] *= metric == "euclidean"
    for j, distances in enumerate(model.transform(x).T):
        own = model.labels_ == j
        terms = weights * distances ** (2 if metric == "euclidean" else 1)
        assert summary.sizes[j] == model.cluster_sizes_[j] == own.sum()
        assert summary.inertia[j] == pytest.approx(terms[own].sum())
        assert summary.nearest_rows[j] == np.where(own & (weights > 0), distances, 9).argmin()
    assert summary.inertia.sum() == pytest.approx(model.inertia_)


def test_summary_of_ties_and_empty_clusters():
    model = KMeans_class(3)
    model.centers_ = np.array([0.0, 100.0, 10.0])
    summary = model.summarize([12, 1, -1, 8])
    assert [part.tolist() for part in summary] == [[2, 0, 2], [2, 0, 8], [1, -1, 0]]


def test_progress_shows_each_stage_and_changes_nothing(rng, capsys):
    pytest.importorskip("tqdm")
    x, options = rng.normal(size=(200, 2)), {"init": "k-means++", "random_state": 0}
    plain = KMeans_class(5, **options).fit(x)
    assert capsys.readouterr() == ("", "")
    assert np.array_equal(KMeans_class(5, progress=True, **options).fit(x).labels_, plain.labels_)
    out, err = capsys.readouterr()
    assert not out and "5/5" in err and f"epochs: {plain.n_iter_} steps" in err
    with pytest.raises(TypeError, match="progress must be"):
        KMeans_class(5, progress="no").fit(x)


@pytest.mark.parametrize("types", ["ff", "fd", "df", "dd"])
@pytest.mark.parametrize("d", [1, 5, 32, 141])
@pytest.mark.parametrize("scale", [1, 1e-22, 1e19])
def test_a_few_rows_get_the_exact_label(rng, level, types, d, scale):
    """Every centre permutes one offset, so only rounding tells them apart."""
    x = np.zeros((8, d)) + np.arange(8)[:, None] * 1e-3
    offsets = rng.permuted(np.tile(rng.normal(size=d), (300, 1)), axis=1)
    x, centers = (x * scale).astype(types[0]), (offsets * scale).astype(types[1])
    distances = np.sqrt(((x[:, None].astype(float) - centers) ** 2).sum(axis=2))
    assert np.array_equal(few.predict(x, centers), distances.argmin(axis=1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_few_rows_are_still_checked(dtype, bad):
    model, row = KMeans_class(3), np.zeros((1, 40), dtype)
    model.centers_ = np.eye(3, 40, dtype=dtype)
    with pytest.raises(ValueError, match="x has 39 columns"):
        model.predict(row[:, 1:])
    with pytest.raises(ValueError, match=r"x has \w+ at row 0"):
        model.predict(np.full_like(row, bad))
    model.centers_[2, 5] = bad
    with pytest.raises(ValueError, match=r"centers_ has \w+ at row 2"):
        model.predict(row)


def test_extras_are_imported_on_demand():
    code = (
        "import sys, kmeans_c as k; "
        "assert not {'kmeans_c.selection', 'kmeans_c._saved', 'tqdm'} & set(sys.modules); "
        "k.choose_k(k.datasets.load_iris().data); "
        "assert not {'matplotlib', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

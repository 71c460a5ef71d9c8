"""The pictures show every row and centre in the right place and colour."""

import io

import numpy as np
import pytest

import kmeans_c
from kmeans_c import KMeans_class, choose_k, pairwise_distances

plt = pytest.importorskip("matplotlib.pyplot")
plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def drawn(x, k, metric="euclidean", **options):
    model = KMeans_class(k, init="k-means++", metric=metric, random_state=0).fit(x)
    figure = kmeans_c.plots.plot_clusters(
        x, model.labels_, model.centers_, metric=metric, **options
    )
    return model, figure.axes[0]


def test_two_columns_are_drawn_as_they_are(rng):
    x = rng.normal(size=(50, 2))
    model, ax = drawn(x, 3, names=["$a_$", "b"])
    dots, centers = ax.collections
    assert np.array_equal(dots.get_offsets(), x)
    assert np.array_equal(centers.get_offsets(), model.centers_)
    assert np.array_equal(dots.get_facecolor()[:, :3], centers.get_edgecolor()[model.labels_, :3])
    ax.figure.savefig(io.BytesIO())  # the name is not taken for a formula
    assert ax.get_xlabel() == "$a_$"


def test_the_projection_keeps_three_centres_apart(rng):
    x = rng.normal(size=(300, 12)) + np.tile(9 * rng.normal(size=(3, 12)), (100, 1))
    model, ax = drawn(x, 3)
    shown = pairwise_distances(ax.collections[1].get_offsets())
    assert np.allclose(shown, pairwise_distances(model.centers_), rtol=1e-3)


def test_sparse_rows_by_direction(rng):
    x = rng.random((40, 6)) * (rng.random((40, 6)) < 0.5)
    pictures = [
        drawn(rows, 2, "cosine")[1].collections[0].get_offsets()
        for rows in (pytest.importorskip("scipy.sparse").csr_array(x), 100 * x)
    ]
    assert np.allclose(*pictures)


def test_many_rows_become_an_image(rng):
    x = rng.normal(size=(30_000, 2)) + [[0, 0], [40, 0]] * 15_000
    model, ax = drawn(x, 2)
    image, colors = ax.images[0].get_array(), ax.collections[0].get_edgecolor()
    left = image[:, :200][image[:, :200, 3] > 0]
    assert len(left) and np.allclose(left[:, :3], colors[model.labels_[0], :3])


@pytest.mark.parametrize("x", [[1, 2, 9, 9], [5, 5]])
def test_one_column_is_a_histogram(x):
    assert sum(bar.get_height() for bar in drawn(x, 1)[1].patches) == len(x)


def test_wrong_labels():
    with pytest.raises(ValueError, match="labels must hold"):
        kmeans_c.plots.plot_clusters([1, 2], [0, 2], [1, 2])


def test_the_curves_are_the_table(rng):
    choice = choose_k(rng.normal(size=(60, 2)), range(1, 5), random_state=0)
    curves = [ax.lines[0].get_ydata() for ax in choice.plot().axes]
    np.testing.assert_equal(curves, np.transpose(choice.table)[1:])

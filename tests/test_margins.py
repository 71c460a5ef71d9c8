"""Close calls, made so that a rounding margin that is too narrow gives a wrong answer.

tools/zero_margins.py shows that they do.
"""

import math
from fractions import Fraction

import numpy as np
import pytest
from makers import assert_same_fit, distances, engines, quiet_fit, using, with_centers

from kmeans_c import KMeans_class, _checks, _fit, pairwise_distances, reference
from kmeans_c._engine.rows import Centers
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Euclidean

FLOATS = [np.float32, np.float64]


def on_boundaries(rng, centers, n, reach=0.0):
    """Rows between a centre and its nearest, `reach` gaps along their boundary, and off it by
    anything from nothing, through a few ulps, to a hundredth of the gap."""
    first = rng.integers(len(centers), size=n)
    second = np.argsort(distances(centers, centers), axis=1)[first, 1]
    a, b = centers[first].astype(float), centers[second].astype(float)
    gap = np.linalg.norm(b - a, axis=1, keepdims=True)
    across = (b - a) / np.where(gap > 0, gap, 1)
    along = rng.standard_normal(a.shape) / math.sqrt(a.shape[1])
    along -= across * np.sum(along * across, axis=1, keepdims=True)
    off = rng.choice([-1, 1], (n, 1)) * 10.0 ** rng.uniform(-18, -2, (n, 1))
    return ((a + b) / 2 + gap * (reach * along + off * across)).astype(centers.dtype)


def assert_nearest(x, centers):
    expected = distances(x, centers).argmin(axis=1)
    for name in engines():
        assert np.array_equal(with_centers(centers).predict(x), expected), name


def assert_as_exact_search(x, K, epochs, w=None, **options):
    with using("exact"):
        expected = quiet_fit(KMeans_class(K, epochs, **options), x, w)
    for name in engines():
        assert_same_fit(quiet_fit(KMeans_class(K, epochs, **options), x, w), expected, name)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("d", "K"), [(1, 2), (2, 2), (3, 20), (8, 3), (30, 2), (100, 18), (200, 5)]
)
@pytest.mark.parametrize("reach", [0, 300])
def test_rows_either_side_of_a_boundary(rng, d, K, reach, dtype):
    centers = rng.standard_normal((K, d)).astype(dtype)
    assert_nearest(on_boundaries(rng, centers, 500, reach), centers)


@pytest.mark.parametrize("d", [5, 9, 32, 33, 100])
@pytest.mark.parametrize("filled", [0.2, 0.3, 1])
def test_rows_whose_products_with_their_centre_are_all_the_largest(rng, d, filled):
    centers = rng.choice([-1.0, 1], (20, d)) * (rng.random((20, d)) < filled)
    centers = np.vstack([centers, -centers])
    assert_nearest(np.tile(centers, (8, 1)), centers)


@pytest.mark.parametrize("d", [2, 5])
def test_so_many_centres_that_their_indices_blur_a_score(rng, d):
    centers = rng.standard_normal((600, d))
    assert_nearest(on_boundaries(rng, centers, 300), centers)


@pytest.mark.parametrize("K", [64, 71, 201])
def test_ties_between_any_two_places_in_the_grid_of_centres(rng, K):
    centers = rng.integers(-2, 3, (K, 4)).astype(float)
    assert_nearest(np.vstack([centers, rng.integers(-4, 5, (900, 4)) / 2]), centers)


def test_a_wide_row_with_more_rivals_than_one_batch(rng):
    centers = (1 + 1e-3 * rng.standard_normal((300, 130))).astype(np.float32)
    x = np.vstack([centers[::3], -centers[::3]])
    assert_nearest(x, centers)


@pytest.mark.parametrize("d", [1, 2, 7, 60])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e2), (1, 1e5), (1e14, 0), (1e20, 1e21)])
def test_a_group_unlike_the_rest(rng, d, scale, offset):
    """Ordinary rows set the screen's origin and scale. The close calls are far from either."""
    odd = scale * rng.standard_normal((4, d)) + offset
    ordinary = rng.standard_normal((300, d))
    x = np.vstack([ordinary, ordinary, on_boundaries(rng, odd, 200)])
    assert_nearest(x, np.vstack([odd, ordinary[:2]]))


@pytest.mark.parametrize("d", [1, 2, 60])
@pytest.mark.parametrize("scale", [1e-22, 1e-44])
def test_a_tiny_group_at_the_screens_origin(rng, d, scale):
    """Most rows are +1 or -1, in runs that give any even sample the mean zero and the scale one."""
    odd = scale * rng.standard_normal((4, d))
    x = np.repeat([[1.0], [-1]], 1024, axis=0) * np.ones(d)
    x[1::16] = on_boundaries(rng, odd, 128) + scale * rng.standard_normal((128, d)) / 10
    assert_nearest(x, np.vstack([odd, x[0], x[-1]]))


@pytest.mark.parametrize("d", [1, 3, 20])
@pytest.mark.parametrize("scale", [1e-158, 1e-161, 1e-162])
def test_squares_that_underflow(rng, d, scale):
    centers = rng.standard_normal((5, d))
    x = np.repeat(rng.standard_normal((40, d)), 70, axis=0) if d < 9 else rng.normal(size=(500, d))
    assert_nearest(scale * x, scale * centers)


@pytest.mark.parametrize("d", [1, 2])
def test_boxes_whose_corners_underflow(rng, d):
    """Squares are a few dozen subnormal steps, so a lead at a corner can be a tie inside."""
    assert_nearest(1e-161 * rng.standard_normal((3000, d)), 3e-163 * rng.standard_normal((3, d)))


@pytest.mark.parametrize("d", [40, 200])
@pytest.mark.parametrize("scale", [1e-22, 1e18, 3e18])
def test_squares_beyond_float32(rng, scale, d):
    x = (scale * rng.standard_normal((300, d))).astype(np.float32)
    assert_nearest(x[5:], x[:5])


@pytest.mark.parametrize("d", [1, 2, 3, 8])
@pytest.mark.parametrize("reach", [0, 1e3, 1e8])
def test_whole_boxes_on_a_boundary(rng, d, reach):
    centers = rng.standard_normal((2, d))
    assert_nearest(np.repeat(on_boundaries(rng, centers, 40, reach), 130, axis=0), centers)


@pytest.mark.parametrize("edge", [1 / 3, 1, 3, -3])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_boundary_just_inside_a_cell(edge, side):
    """Most rows are +1 or -1, which fixes the frame. The rest round into the neighbouring cell."""
    x = np.repeat([[1.0], [-1]], 1024, axis=0) / math.sqrt(2)
    x[1::16, 0] = edge * (1 + np.linspace(-1e-7, 1e-7, 128))
    assert_nearest(x, edge * (1 + side * 1e-8) + np.array([[-0.1], [0.1]]))


@pytest.mark.parametrize("d", [1, 2, 3])
def test_cells_with_more_centres_than_their_panels_hold(rng, d):
    centers = np.repeat(rng.standard_t(1, (6, d)), 150, axis=0)
    assert_nearest(rng.standard_t(1, (700, d)), rng.permutation(centers))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rank", "rest"), [(1, 0), (3, 1e-4), (31, 0), (32, 0), (20, 0.1)])
def test_centres_near_a_few_directions(rng, rank, rest, dtype):
    """Where little lies outside a sketch's basis, the length of that is mostly rounding."""
    centers = rng.standard_normal((70, rank)) @ rng.standard_normal((rank, 90))
    centers = (centers + rest * rng.standard_normal(centers.shape)).astype(dtype)
    assert_nearest(np.vstack([on_boundaries(rng, centers, 200, r) for r in (0, 1)]), centers)


def test_squares_that_differ_but_share_a_root():
    centers = np.array([[1, 2.0**-26], [1, 0]])
    assert np.sum(centers[0] ** 2) > np.sum(centers[1] ** 2)
    for name in engines():
        assert not with_centers(centers).predict(np.zeros((99, 2))).any(), name


def test_far_rows_that_differ_in_the_last_bit(engine):
    """An empty cluster takes the farthest row by its root, though that root squares to more."""
    for value in np.sqrt([2.0, 3, 5, 7, 10, 11]):
        x = np.array([value, -np.nextafter(value, 9), value, 0])
        model = KMeans_class(2, 1, init=[0, 99]).fit(np.append([value, value], x))
        assert model.centers_[1] == x[1]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("d", "K"), [(1, 2), (1, 40), (12, 5), (70, 36), (200, 5)])
def test_bounds_on_a_line_where_the_triangle_inequality_is_tight(rng, d, K, dtype):
    """Weightless rows wait at every epoch's boundaries, to be misplaced by a stale bound."""
    line = rng.choice([-1.0, 1], d)
    x = (np.sort(rng.standard_normal(200))[:, None] * line).astype(dtype)
    epochs = [KMeans_class(K, e, init=x[:K]).fit(x).centers_ for e in (2, 3, 4, 5)]
    probes = np.vstack([on_boundaries(rng, centers, 100) for centers in epochs])
    for count in (3, 5):
        assert_as_exact_search(np.vstack([x, probes]), K, count, np.arange(600) < 200, init=x[:K])


@pytest.mark.parametrize("start", [0.7, 1.0, 1.3])
def test_a_far_runner_up_whose_index_blurs_its_score(level, start):
    """The last centre comes straight at some rows, just far enough to win half of them."""
    x = np.repeat([[1.0], [-1]], 1024, axis=0)
    x[1::16, 0] = 1e-3 + np.linspace(-1e-4, 1e-4, 128)
    with using("leads"):
        run = _fit.Problem(_checks.table(x), None, Euclidean(), Team(1)).new_pass(2048, 20)
    for last in (start, 2e-3):
        centers = np.array([*range(10, 2056), 0, last], float)[:, None]
        run.collect(Centers(centers))
    assert np.array_equal(run.labels(), distances(x, centers).argmin(axis=1))


def test_bounds_from_float32_squares(rng, level):
    """Every column rounds alike, and a long one blurs the codes. Once the bounds are set, both
    centres move along the line just far enough for half the rows to change sides."""

    def points(along):
        values = along[:, None] * np.ones(32000)
        values[:, 0] = 200
        return values.astype(np.float32)

    step = 3e-3
    x = points(step + rng.uniform(-3e-5, 3e-5, 100))
    x = np.vstack([x, -x])
    with using("bounds"):
        run = _fit.Problem(_checks.table(x), None, Euclidean(), Team(1)).new_pass(2, 20)
    for shift in (0, 0, step):
        centers = points(np.array([-1, 1]) + shift)
        run.collect(Centers(centers))
    assert np.array_equal(run.labels(), distances(x, centers).argmin(axis=1))


@pytest.mark.parametrize("d", [1, 4, 60])
@pytest.mark.parametrize("offset", [0, 1e5])
def test_seeding_among_rows_that_nearly_tie(rng, d, offset):
    grid = rng.integers(0, 2 + 8 // d, (300, d)) + offset * rng.choice([-1, 1], (300, 1))
    x = grid + rng.standard_normal((300, d)) * 1e-8
    assert_as_exact_search(x, 12, 1, init="k-means++", random_state=0)


@pytest.mark.parametrize("weighted", [False, True])
def test_means_next_to_halfway_between_two_floats(rng, level, weighted):
    """Each column's mean is halfway but for a third row's share, up to 300 bits lower."""
    low = rng.uniform(1, 2, 600)
    tip = rng.choice([-1, 0, 1], 600) * 2.0 ** -rng.integers(40, 300, 600)
    x = np.array([3 * low.astype("f4"), 3 * 2.0**-52 * rng.choice([0.5, 1.5], 600), tip])
    w = np.full(3, 0.1 if weighted else 1)
    expected = [float(sum(map(Fraction, column)) / 3) for column in x.T]
    assert KMeans_class(1, 1).fit(x, w).centers_[0].tolist() == expected


def test_a_mean_far_below_the_values_that_cancel(level):
    assert KMeans_class(1, 1).fit([1, -1, 2.0**-700, 0]).centers_.tolist() == [2.0**-702]


def test_subnormal_means_are_rounded_once(rng, level):
    x = rng.integers(2**51, 2**52, (7, 300)) * 2.0**-1074
    x[0, 0] = 1
    expected = [float(sum(map(Fraction, column)) / 7) for column in x.T]
    assert KMeans_class(1, 1).fit(x).centers_[0].tolist() == expected


@pytest.mark.parametrize("offset", [0, 1e3 + 0.125, 1e9 + 0.125])
def test_a_shift_next_to_the_tolerance_far_from_zero(offset):
    """The variance is 1 and the first shift 4, though the mean square has lost both."""
    x = offset + np.tile([-1.0, 1], 500)
    for tol, epochs in ((4, 1), (np.nextafter(4, 0), 2), (3, 2), (5, 1)):
        assert KMeans_class(1, init=[offset + 2], tol=tol).fit(x).n_iter_ == epochs


def test_inertia_is_an_exact_sum(engine):
    x = np.array([2.0**27, 1, 1, 2.0**-40])
    assert KMeans_class(1, 1, init=[5]).fit(np.append(x, -x)).inertia_ == 2.0**55 + 8


@pytest.mark.parametrize("scale", [1, 1e-22, 1e14])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_sparse_rows_either_side_of_a_boundary(rng, scale, offset):
    sparse = pytest.importorskip("scipy.sparse")
    centers = scale * (rng.standard_normal((3, 5)) + offset)
    x = sparse.csr_array(np.vstack([on_boundaries(rng, centers, 100), np.ones((150, 5))]))
    expected = reference.KMeans_class()
    expected.centers_ = centers
    labels = expected.predict(x)
    for name in engines(["scan"]):
        assert np.array_equal(with_centers(centers).predict(x), labels), name


def test_sparse_distances_that_cancel(rng):
    """A row equals the centre in its large columns, so all that is left is far below them."""
    sparse = pytest.importorskip("scipy.sparse")
    center = rng.uniform(1, 2, 12) * 2.0 ** (-20 * np.arange(12))
    x = np.tril(np.tile(center, (12, 1)))
    expected = [math.sqrt(math.fsum((row - center) ** 2)) for row in x]
    assert pairwise_distances(sparse.csr_array(x), [center])[:, 0].tolist() == expected

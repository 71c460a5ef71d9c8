"""Starting rows and samples: the reference's draws, from every kind of `random_state`."""

import math
from fractions import Fraction

import numpy as np
import pytest
from makers import (
    KINDS,
    assert_matches_reference,
    assert_same_fit,
    data,
    distances,
    engines,
    quiet_fit,
    using,
    weights,
)

from kmeans_c import KMeans_class, _checks, _fit, reference
from kmeans_c._engine import seeding
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Euclidean

INITS = ["random", "k-means++"]


class Scripted(np.random.RandomState):
    """Gives these numbers in place of uniform ones, over and over."""

    def __init__(self, *chances):
        super().__init__(0)
        self.chances, self.used = np.array(chances, float), 0

    def random(self, size):
        self.used += size
        return self.chances.take(range(self.used - size, self.used), mode="wrap")


def assert_same_draws(x, K, chances, w=None):
    def fit(kind):
        return quiet_fit(kind(K, 1, init="k-means++", random_state=Scripted(*chances)), x, w)

    expected = fit(reference.KMeans_class)
    for name in engines():
        assert_same_fit(fit(KMeans_class), expected, name)


@pytest.mark.parametrize("kind", KINDS)
def test_plus_plus(rng, kind):
    x = data(rng, kind, 35, 3, (np.float32, np.float64)[KINDS.index(kind) % 2])
    assert_matches_reference(x, 4, 1, init="k-means++", random_state=4)


@pytest.mark.parametrize("init", INITS)
def test_kinds_of_random_state(iris, init):
    def fit(state, kind=KMeans_class):
        return kind(3, 1, init=init, random_state=state).fit(iris[::4])

    expected = fit(7, reference.KMeans_class)
    np.random.seed(7)
    for state in (7, np.int32(7), np.random.RandomState(7), None):
        assert_same_fit(fit(state), expected, repr(state))
    expected = fit(np.random.default_rng(7), reference.KMeans_class)
    assert_same_fit(fit(np.random.default_rng(7)), expected)


def test_only_none_advances_the_global_generator(iris):
    np.random.seed(0)
    np.random.choice(150, 3)
    after_the_lessons_draw = np.random.random()
    np.random.seed(0)
    KMeans_class(random_state=1).fit(iris)
    KMeans_class(init=iris[:3]).fit(iris)
    KMeans_class().fit(iris)
    assert np.random.random() == after_the_lessons_draw


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("K", [3, 5])
def test_rare_rows_are_found_before_a_value_repeats(init, K):
    x = np.zeros((60, 2))
    x[7], x[31], x[40] = (1, 0), (0, -2), (-0.0, 0)
    assert assert_matches_reference(x, K, 2, init=init, random_state=K).inertia_ == 0


@pytest.mark.parametrize("init", INITS)
def test_rows_without_weight_never_start(init):
    x, w = np.arange(50.0), np.arange(50) % 20 == 3
    for seed in range(20):
        model = KMeans_class(3, init=init, random_state=seed).fit(x, w)
        assert (sorted(model.centers_), model.n_iter_) == ([3, 23, 43], 1)


@pytest.mark.parametrize("chance", [0, 0.25, 0.5, np.nextafter(0.5, 0), np.nextafter(1, 0)])
def test_a_draw_on_the_edge_between_two_rows(chance):
    assert_same_draws(np.array([0.0, 0, 1, -1, 1, -1, 2, -2]), 3, [0, chance, chance, chance])


@pytest.mark.parametrize("n", [4096, 4097, 40_001])
def test_draws_among_many_rows_follow_whole_running_sums(rng, n):
    """Every trial of a pick gets the same chance, in the middle of a row's mass or at its start."""
    x, w = np.minimum(np.arange(n), 1.0), rng.integers(1, 4, n).astype(float)
    w[500:1300] = 0
    ends = w[1:].cumsum()
    edges = [row + step for row in (32, 256, 1301, 4064, n // 32 * 32 - 32) for step in (-1, 0, 1)]
    with Team(3) as team:
        state = _fit.Problem(_checks.table(x), w, Euclidean(), team).potential(4, 2)
        for row in [1, *edges, n - 1]:
            for chance in (ends[row - 1] - w[row] * np.array([0.5, 1])) / ends[-1]:
                goal = math.floor(Fraction(chance) * int(ends[-1]))
                state.restart()
                picks = state.pick(np.array([0] + [chance] * 4))
                assert picks == [0, 1 + ends.searchsorted(goal, "right")], row


def test_a_draw_that_a_float_sum_would_misplace():
    """Ten weights of 0.1 are exactly equal, but their running sums are not exact."""
    for tenths in range(1, 10):
        assert_same_draws(np.arange(10.0) ** 2, 2, [tenths / 10], np.full(10, 0.1))


@pytest.mark.parametrize(("scale", "weight"), [(1e-149, 1e-300), (1e149, 1e150)])
def test_masses_beyond_float64(rng, scale, weight):
    x, w = scale * rng.integers(-4, 5, (20, 2)), weight * rng.random(20)
    assert_same_draws(x, 3, rng.random(7), w)


@pytest.mark.parametrize("light", [29, 100])
def test_a_draw_among_masses_that_a_running_sum_absorbs(light):
    x, w = np.array([0.0] + [1] * light + [10]), np.array([1] + [1e-16] * light + [1])
    assert_same_draws(x, 2, [0.5], w)


def test_masses_that_underflow_one_by_one_but_not_together():
    x, w = np.array([0] + [1e-11] * 20 + [-1e-11]), np.array([1e-290] + [2e-302] * 20 + [4e-301])
    assert_same_draws(x, 2, [0, 0.25, 0.25], w)


def test_a_gain_whose_weight_is_zero_in_float32():
    assert_same_draws(np.array([5e-11, 0, 1e13]), 2, [0.75, 0.1, 0.9], np.array([1, 1, 1e-46]))


@pytest.mark.parametrize("nudge", [0, 1e-15, -1e-15, 1e-9, -1e-9])
def test_trials_that_gain_alike_are_compared_exactly(nudge):
    x = np.array([0, -7.1, -7.3, 7.1, 7.3 + nudge])
    assert_same_draws(x, 2, [0, 0.1, 0.6])
    assert_same_draws(x, 2, [0, 0.6, 0.1])


@pytest.mark.parametrize(
    ("kind", "d", "heft"), [("blobs", 3, None), ("grid", 8, "whole"), ("heavy", 70, "extreme")]
)
def test_plus_plus_on_many_blocks(rng, kind, d, heft):
    x, w = data(rng, kind, 2500, d, np.float32), weights(rng, heft, 2500)
    options = {"K": 12, "epochs": 1, "init": "k-means++", "random_state": 0}
    with using("exact"):
        expected = quiet_fit(KMeans_class(n_threads=1, **options), x, w)
    for turn, name in enumerate(engines()):
        found = quiet_fit(KMeans_class(n_threads=1 + turn % 3, **options), x, w)
        assert_same_fit(found, expected, name)


@pytest.mark.parametrize("heft", [None, "fractions"])
@pytest.mark.parametrize("kind", ["blobs", "grid", "wild_cell", "offset", "apart"])
def test_boxes_prune_nothing_that_matters_among_many_picks_and_trials(rng, kind, heft):
    x, w = data(rng, kind, 1500, 2), weights(rng, heft, 1500)

    def picks():
        search = _fit.Problem(_checks.table(x), w, Euclidean(), Team(1)).search(19, 90, True)
        state, draws = seeding.potential(search, 19), np.random.RandomState(0)
        return [seeding.plus_plus(state, 90, 19, draws).tolist() for _ in range(2)]

    with using("exact"):
        expected = picks()
    for name in engines(["boxes", "gaps"]):
        assert picks() == expected, name


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("heft", [None, "fractions"])
@pytest.mark.parametrize("init", INITS)
def test_max_samples(rng, init, heft, metric):
    x, w = data(rng, "blobs", 90, 3), weights(rng, heft, 90)
    assert_matches_reference(x, 3, 3, w, init=init, metric=metric, max_samples=25, random_state=5)


def test_max_samples_fits_the_sample_and_labels_every_row(rng):
    x = data(rng, "normal", 500, 2)
    model = KMeans_class(5, max_samples=5, random_state=0).fit(x)
    table = distances(x, model.centers_)
    assert (table.min(axis=0) == 0).all()
    assert np.array_equal(model.labels_, table.argmin(axis=1))
    assert model.inertia_ == pytest.approx(np.sum(table.min(axis=1) ** 2))


def test_max_samples_of_every_row_changes_nothing(iris):
    expected = KMeans_class(random_state=0).fit(iris)
    for count in (150, 10**9):
        assert_same_fit(KMeans_class(random_state=0, max_samples=count).fit(iris), expected)

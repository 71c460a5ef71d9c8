"""k-means|| picks the rows that its rule names, on every engine and however rows are divided."""

import math

import makers
import numpy as np
import pytest

from kmeans_c import FewDistinctRowsWarning, KMeans_class, reference
from kmeans_c._engine import budget


def by_the_rule(x, weights, k, seed):
    """The rule, on all rows at once. The reference supplies the distance and the greedy step."""
    rng, plain = np.random.RandomState(seed), reference.KMeans_class(k)
    weights, found = np.ones(len(x)) if weights is None else weights, []
    for _ in range(5):
        uniform = 1 - np.random.default_rng(int(rng.random() * 2**53)).random(len(x))
        keys = np.sqrt(weights / uniform) * (makers.distances(x, x[found]).min(1) if found else 1)
        for row in np.argsort(-keys, kind="stable")[: 2 * k]:
            if keys[row] > 0 and not (x[found] == x[row]).all(1).any():
                found.append(row)
    nearest = makers.distances(x, x[found]).argmin(1)
    units = np.ceil(weights / weights.max() * 2.0 ** (62 - len(x).bit_length())).astype(np.int64)
    totals = np.array([units[nearest == i].sum() for i in range(len(found))], float)
    picks = []
    for turn in range(k):
        chances = rng.random(4 * (2 + int(math.log(k))) if turn else 1)
        picks.append(plain._best_trial(x[found], totals, picks, chances))
    return x[found][picks]


@pytest.mark.parametrize(
    ("kind", "d", "dtype", "weighing"),
    [
        ("blobs", 3, np.float64, None),
        ("grid", 2, np.float32, "whole"),
        ("heavy", 70, np.float32, "fractions"),
        ("mixed_scales", 9, np.float64, "extreme"),
    ],
)
def test_every_engine_follows_the_rule(rng, monkeypatch, kind, d, dtype, weighing):
    x, weights = makers.data(rng, kind, 400, d, dtype), makers.weights(rng, weighing, 400)
    expected = KMeans_class(4, 1, init=by_the_rule(x, weights, 4, 7)).fit(x, weights)
    for turn, name in enumerate(makers.engines()):
        monkeypatch.setattr(budget, "BLOCK_ROWS", (400, 150, 33)[turn % 3])
        model = KMeans_class(4, 1, init="k-means||", random_state=7, n_threads=1 + turn % 2)
        makers.assert_same_fit(model.fit(x, weights), expected, name)


def test_rounds_go_on_while_repeats_crowd_out_other_values():
    x = np.repeat(100.0 ** np.arange(0, 48, 4), 50)  # each round sees only the farthest value left
    assert KMeans_class(12, 1, init="k-means||", random_state=0).fit(x).converged_
    with pytest.warns(FewDistinctRowsWarning):
        assert KMeans_class(13, init="k-means||", random_state=0).fit(x).inertia_ == 0


def test_rows_without_weight_or_direction_never_start():
    x, weights = [[0, 0], [0, 0], [1, 0], [0, 1], [-1, 0]], [9, 9, 1, 1, 0]
    for seed in range(10):
        model = KMeans_class(2, 1, init="k-means||", metric="cosine", random_state=seed)
        assert model.fit(x, weights).converged_


def test_it_ends_as_well_as_k_means_plus_plus(rng):
    shares = 1 / np.arange(1, 31)
    x = 8 * rng.normal(size=(30, 6))[rng.choice(30, 5000, p=shares / shares.sum())]
    x += rng.normal(size=x.shape)

    def mean_inertia(init):
        fits = (KMeans_class(30, init=init, random_state=seed).fit(x) for seed in range(20))
        return np.mean([model.inertia_ for model in fits])

    assert mean_inertia("k-means||") <= 1.02 * mean_inertia("k-means++")

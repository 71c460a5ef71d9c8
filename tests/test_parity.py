"""Every engine gives the reference's result, bit for bit."""

import numpy as np
import pytest
from makers import (
    KINDS,
    LEVELS,
    assert_matches_reference,
    assert_same_fit,
    data,
    engines,
    quiet_fit,
    using,
    weights,
    with_centers,
)

from kmeans_c import KMeans_class, reference
from kmeans_c._engine import plan
from kmeans_c._engine.dense import DenseRows
from kmeans_c._engine.rows import Centers
from kmeans_c._engine.threads import Team

FLOATS = [np.float32, np.float64]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_data(rng, kind, dtype):
    for n, d in [(70, 3), (33, 9)]:
        assert_matches_reference(data(rng, kind, n, d, dtype), 4, 4, random_state=1)


@pytest.mark.parametrize("d", [1, 2, 4, 5, 7, 8, 15, 16, 17, 31, 33, 65, 127, 128, 129, 137, 300])
def test_columns_that_straddle_vectors(rng, d):
    x = data(rng, "normal", 18, d, FLOATS[d % 2])
    assert_matches_reference(x, 3, 2, random_state=d)


@pytest.mark.parametrize("n", [1, 2, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 257, 513, 1025])
def test_rows_that_straddle_tiles(rng, n):
    assert_matches_reference(data(rng, "normal", n, 2, FLOATS[n % 2]), min(n, 2), 2, random_state=n)


@pytest.mark.parametrize("K", [1, 5, 8, 9, 16, 17, 33, 65])
def test_centres_that_straddle_panels(rng, K):
    assert_matches_reference(data(rng, "grid", K + 20, 6, FLOATS[K % 2]), K, 2, random_state=K)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2"])
def test_other_types(rng, dtype):
    x = 100 * rng.standard_normal((30, 5))
    if np.dtype(dtype).kind in "iu":
        x = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, x.shape, dtype)
    fit = assert_matches_reference(x > 0 if dtype == "?" else x.astype(dtype), 3, 3, random_state=0)
    assert fit.centers_.dtype == np.float64


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("init", ["random", "k-means++"])
@pytest.mark.parametrize("heft", ["whole", "fractions", "extreme"])
def test_weights(rng, heft, init, dtype):
    for kind in ("grid", "mixed_scales"):
        x, w = data(rng, kind, 30, 3, dtype), weights(rng, heft, 30)
        assert_matches_reference(x, 4, 3, w, init=init, random_state=2)


def test_whole_weights_act_as_repeated_rows(rng, search):
    x, w = data(rng, "blobs", 300, 5), rng.integers(1, 4, 300)
    weighted = KMeans_class(5, init=x[:5], tol=1e-3).fit(x, w)
    repeated = KMeans_class(5, init=x[:5], tol=1e-3).fit(x.repeat(w, axis=0))
    weighted.labels_ = weighted.labels_.repeat(w)
    assert_same_fit(weighted, repeated)


@pytest.mark.parametrize("heft", [None, "fractions"])
@pytest.mark.parametrize("kind", ["normal", "grid"])
def test_empty_clusters_are_refilled(rng, kind, heft):
    x = data(rng, kind, 40, 2)
    starts = np.vstack([[50, 50], x[0], x[0], [-60, 0], x[1], [0, 70]])
    fit = assert_matches_reference(x, 6, 3, weights(rng, heft, 40), init=starts)
    assert len(set(fit.labels_)) == 6


def test_a_cluster_keeps_its_last_far_row(engine):
    """Row 3 is the farthest, but is its cluster's only row at a distance; rows 0 and 1 tie."""
    model = KMeans_class(3, 1, init=[0, 100, -500]).fit([-1, 1, 100, 110])
    assert model.centers_.tolist() == [1, 105, -1]


@pytest.mark.parametrize("heft", [None, "fractions"])
def test_tol(rng, heft):
    x, w = data(rng, "normal", 80, 2), weights(rng, heft, 80)
    fits = [assert_matches_reference(x, 3, 20, w, init=x[:3], tol=tol) for tol in (10, 0.1, 0)]
    assert fits[0].n_iter_ < fits[1].n_iter_ < fits[2].n_iter_
    assert [fit.converged_ for fit in fits] == [False, False, True]


def test_a_shift_equal_to_the_tolerance_stops_the_run(engine):
    x = [-1, 1]  # the variance is 1, and the first shift 4
    assert KMeans_class(1, init=[2], tol=4).fit(x).n_iter_ == 1
    assert KMeans_class(1, init=[2], tol=np.nextafter(4, 0)).fit(x).n_iter_ == 2


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_restarts(rng, init):
    x = data(rng, "normal", 40, 3)
    best = assert_matches_reference(x, 4, 3, init=init, n_init=4, random_state=3)
    assert best.inertia_ < KMeans_class(4, 3, init=init, random_state=3).fit(x).inertia_


def test_the_first_of_equal_restarts_wins(search):
    x = [0, 1, 10, 11, 20, 21]
    for seed in range(10):
        first = KMeans_class(3, init="k-means++", random_state=seed).fit(x)
        assert first.inertia_ == 1.5
        assert_same_fit(
            KMeans_class(3, init="k-means++", n_init=5, random_state=seed).fit(x), first
        )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", ["normal", "rounded", "offset", "wild_cell", "grid"])
def test_cosine(rng, kind, dtype):
    x = data(rng, kind, 36, 4, dtype)
    x[5] = 0
    w = weights(rng, "fractions" if kind == "grid" else None, 36)
    for init in ("k-means++", 3 * x[np.flatnonzero(x.any(axis=1))[:3]]):
        fit = assert_matches_reference(x, 3, 3, w, init=init, metric="cosine", random_state=0)
        assert fit.labels_[5] == 0
    model = KMeans_class(3, 3, init=init, metric="cosine").fit(x, w)
    assert np.array_equal(model.transform(x), fit.transform(x))
    assert np.linalg.norm(model.centers_, axis=1) == pytest.approx(1, rel=1e-6)


def test_cosine_means_what_it_says(rng):
    x = data(rng, "blobs", 200, 6)
    model = KMeans_class(4, metric="cosine", random_state=0).fit(x)
    expected = 1 - x @ model.centers_.T / np.linalg.norm(x, axis=1)[:, None]
    assert model.transform(x) == pytest.approx(expected, abs=1e-14)
    assert model.inertia_ == pytest.approx(expected.min(axis=1).sum(), rel=1e-12)
    lengths = 2.0 ** rng.integers(-50, 50, (200, 1))
    assert_same_fit(KMeans_class(4, metric="cosine", random_state=0).fit(x * lengths), model)


def test_cosine_rows_that_cancel_leave_the_centre(engine):
    model = KMeans_class(1, init=[[0, 2]], metric="cosine").fit([[1, 0], [-3, 0]])
    assert (model.centers_.tolist(), model.inertia_) == ([[0, 1]], 2)


def watched_bounds(monkeypatch, kind, x, *arguments, **options):
    """Check a fit by this kind of search against the exact one, and return the search."""
    made = []

    class Watched(kind):
        def __init__(self, *args):
            super().__init__(*args)
            made.append(self)

    monkeypatch.setitem(plan.SEARCHES, "bounds", Watched)
    monkeypatch.setattr(plan, "_valid", lambda *args: {Watched})
    options |= {"random_state": 0, "n_threads": 2}
    with using("bounds"):
        found = KMeans_class(*arguments, **options).fit(x)
    with using("exact"):
        assert_same_fit(found, KMeans_class(*arguments, **options).fit(x))
    return made[-1]


@pytest.mark.parametrize("stretch", [100, 3000])
def test_bounds_change_to_finer_codes_in_mid_run(rng, level, monkeypatch, stretch):
    """One long column leaves 8 bits nothing for the rest. At 3000, a block's rivals overflow."""
    x = rng.standard_normal((3000, 64))
    x[:, 0] = rng.choice([-stretch, stretch], 3000)
    assert watched_bounds(monkeypatch, plan.Bounds, x, 256, 6, n_init=2).fine


@pytest.mark.parametrize(
    ("level", "kind", "rank", "K"),
    [
        ("avx2", plan.Bounds, 4, 16),
        ("avx2", plan.FineBounds, 3, 15),
        ("avx512", plan.Bounds, 3, 15),
    ],
)
def test_bounds_change_to_single_centres_and_back(rng, monkeypatch, level, kind, rank, K):
    """Rows with no clusters keep failing their groups, until the centres all but stop."""
    if level not in LEVELS:
        pytest.skip(f"this CPU has no {level}")
    x = (rng.standard_normal((6000, rank)) @ rng.standard_normal((rank, 768))).astype(np.float32)
    with using(level=level):
        assert watched_bounds(monkeypatch, kind, x, K, 300).changes == 2


@pytest.mark.parametrize("search", ["boxes", "gaps"])
def test_rows_that_are_ordered_in_bands(rng, monkeypatch, search):
    monkeypatch.setattr(plan.BANDED[plan.SEARCHES[search]], "band", 700)
    x, options = data(rng, "blobs", 5000, 3), {"init": "k-means++", "random_state": 0}
    with using("exact"):
        expected = KMeans_class(40, 8, **options).fit(x)
    with using(search):
        assert_same_fit(KMeans_class(40, 8, n_threads=3, **options).fit(x), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_few_wide_rows_under_the_planners_own_choice(rng, level, kind):
    x = data(rng, kind, 133, 140, np.float32)
    assert plan.search(DenseRows(x, Team(1)), 5, 7, 4096) is plan.RowScan

    def results():
        model = quiet_fit(KMeans_class(5, 6, random_state=0), x)
        return model, [with_centers(model.centers_.astype(t)).predict(x) for t in FLOATS]

    with using("exact"):
        expected, labels = results()
    found, predicted = results()
    assert_same_fit(found, expected)
    assert np.array_equal(predicted, labels)


@pytest.mark.parametrize(("rank", "kind"), [(12, plan.Sketch), (256, plan.Bounds)])
def test_predict_uses_sketches_only_where_the_centres_suit_them(rng, level, rank, kind):
    x = (rng.standard_normal((7000, rank)) @ rng.standard_normal((rank, 256))).astype(np.float32)
    model, rows = with_centers(x[::7] + 0.5), DenseRows(x, Team(1))
    assert type(plan.one_pass(plan.Bounds, rows, Centers(model.centers_))) is kind
    with using("scan"):
        expected = model.predict(x)
    assert np.array_equal(model.predict(x), expected)
    x[6543, 21] = np.nan
    with pytest.raises(ValueError, match="NaN at row 6543, column 21"):
        model.predict(x)


@pytest.mark.parametrize(
    ("kind", "n", "d", "K", "heft", "dtype"),
    [("grid", 5000, 2, 3, None, np.float64), ("blobs", 3000, 5, 3, "fractions", np.float32)],
)
def test_thread_counts_on_many_blocks(rng, kind, n, d, K, heft, dtype):
    x, w = data(rng, kind, n, d, dtype), weights(rng, heft, n)
    expected = reference.KMeans_class(K, 2, random_state=0).fit(x, w)
    for turn, name in enumerate(engines()):
        model = KMeans_class(K, 2, random_state=0, n_threads=(1, 2, 3, 5, 16)[turn % 5])
        assert_same_fit(quiet_fit(model, x, w), expected, name)

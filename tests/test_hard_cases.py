"""Awkward arithmetic and degenerate data, through both interfaces, on every engine."""

import warnings

import numpy as np
import pytest
from awkward import CASES, empty_clusters, faults, rare_rows
from makers import LEVELS, assert_same_fit, blobs, distances, engines

from kmeans_c import KMeans_class

WIDTHS = [2, 56]


def ours(K, init=None, tol=0.0, epochs=50, seed=0):
    init = "k-means++" if init is None else init
    return KMeans_class(K, epochs, init=init, tol=tol, random_state=seed, n_threads=2)


def estimator(K, init=None, tol=0.0, epochs=50, seed=0):
    pytest.importorskip("sklearn")
    from kmeans_c.sklearn import KMeans

    init = "k-means++" if init is None else init
    return KMeans(K, init=init, tol=tol, max_iter=epochs, random_state=seed)


def centers_of(model):
    return model.centers_ if isinstance(model, KMeans_class) else model.cluster_centers_


both = pytest.mark.parametrize("make", [ours, estimator])


def fit_case(make, case):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = make(case.K, case.init, case.tol).fit(case.x, sample_weight=case.weights)
    assert ["distinct" in str(each.message) for each in caught] == [True] * case.few_rows
    return model


def check(make, case, names):
    """The first answer is judged, and every other engine must give the same bits."""
    first, some = fit_case(make, case), case.x[:: 1 + len(case.x) // 300]
    assert faults(case, centers_of(first), first.labels_) == []
    if case.inertia is not None:
        assert first.inertia_ == pytest.approx(case.inertia, rel=1e-5, abs=0)
    assert first.n_iter_ <= 2 or not case.few_rows
    table = distances(some, centers_of(first))
    table = table.astype(case.x.dtype) if make is estimator else table
    for name in names:
        model = fit_case(make, case)
        assert np.array_equal(centers_of(model), centers_of(first)), name
        assert np.array_equal(model.labels_, first.labels_), name
        assert (model.inertia_, model.n_iter_) == (first.inertia_, first.n_iter_), name
        assert np.array_equal(model.predict(case.x), first.labels_), name
        assert np.array_equal(model.transform(some), table), name


@both
@pytest.mark.parametrize("name", CASES)
def test_case_as_it_was_met(make, name):
    check(make, CASES[name](0), ["as planned"])


@both
@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize("name", CASES)
def test_case_on_every_engine(make, name, d):
    check(make, CASES[name](d), engines())


def test_the_judge_finds_faults():
    case = CASES["Two million rows, float32"](2)
    assert faults(case, np.array([[0.2, 0], [10.169, 0]]), case.groups) == [
        "wrong centres",
        "wrong inertia",
    ]
    assert faults(case, case.centers, 0 * case.groups)[:2] == [
        "labels are not the nearest centres",
        "wrong clusters",
    ]


@both
@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_data_beyond_the_range_is_refused(make, factor, d):
    x = blobs(1000, d)[0]
    model = make(4, x[:4]).fit(x)
    for _ in engines(levels=LEVELS[-1:]):
        for call in (model.fit, model.predict, model.transform)[: 3 if factor > 1 else 1]:
            with pytest.raises(ValueError, match=r"range.*1e\+150.*rescale"):
                call(x * factor)


@both
@pytest.mark.parametrize("factor", [1e147, 1e-149])
def test_data_at_the_ends_of_the_range(make, factor):
    x, groups = blobs(600, 8)
    for name in engines():
        model = make(4, x[:4] * factor).fit(x * factor)
        assert np.array_equal(model.labels_, groups), name
        assert np.array_equal(model.predict(x * factor), groups), name


@both
@pytest.mark.parametrize("d", WIDTHS)
def test_ties_go_to_the_lowest_index_in_every_epoch(rng, make, d):
    x = np.zeros((20 * 3, d))
    x[:, 0] = (2 * np.arange(20)[:, None] + [-1, 0, 1]).ravel()
    x = np.tile(np.vstack([x, rng.integers(0, 3, (140, d))]), (8, 1))
    expected = [x[1:60:3]]
    for _ in range(3):
        labels = distances(x, expected[-1]).argmin(axis=1)
        expected.append(np.array([x[labels == k].mean(axis=0) for k in range(20)]))
    table = np.sort(distances(x, expected[0]))
    assert (table[:, 0] == table[:, 1]).sum() > 300
    labels = [distances(x, centers).argmin(axis=1) for centers in expected]
    for name in engines():
        for epochs in (1, 2, 3):
            model = make(20, expected[0], epochs=epochs).fit(x)
            assert np.array_equal(centers_of(model), expected[epochs]), name
            assert np.array_equal(model.labels_, labels[epochs]), name


@both
@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_rare_rows_are_found_from_any_seed(make, init):
    x = rare_rows(0).x
    assert [make(3, init, seed=seed).fit(x).inertia_ for seed in range(25)] == [0] * 25


@both
@pytest.mark.parametrize("d", [0, *WIDTHS])
def test_empty_clusters_of_sparse_rows(make, d):
    case = empty_clusters(d)
    x = pytest.importorskip("scipy.sparse").csr_array(case.x)
    for name in engines(["exact", "scan"]):
        model = make(4, case.init).fit(x)
        assert (len(set(model.labels_)), model.inertia_) == (4, 0), name
        assert np.array_equal(model.predict(x), model.labels_), name


@both
@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize("given", [True, False])
def test_a_far_row_without_weight_and_a_change_of_units_change_nothing(rng, make, given, d):
    x = rng.standard_normal((300, d))
    more, w = np.vstack([x, np.full(d, 1e4)]), np.arange(301) < 300
    init = x[:3] if given else None
    plain = make(3, init, 1e-4).fit(x)
    assert plain.n_iter_ > 3
    for name in engines():
        model = make(3, init, 1e-4).fit(more, sample_weight=w)
        assert np.array_equal(centers_of(model), centers_of(plain)), name
        assert (model.inertia_, model.n_iter_) == (plain.inertia_, plain.n_iter_), name
        small = make(3, None if init is None else init * 2**-20, 1e-4).fit(x * 2**-20)
        assert np.array_equal(small.labels_, plain.labels_), name


@both
@pytest.mark.parametrize("d", WIDTHS)
def test_fit_on_float32_and_predict_on_anything(make, d):
    x = blobs(400, d)[0]
    for name in engines():
        model = make(9).fit(x.astype(np.float32))
        table = distances(x, centers_of(model))
        assert np.array_equal(model.predict(x), table.argmin(axis=1)), name
        assert np.array_equal(model.transform(x), table), name
    assert np.array_equal(model.predict(x.tolist()), table.argmin(axis=1))


def test_a_partition_with_no_rows():
    da = pytest.importorskip("dask.array")
    x = blobs(400, 3)[0]
    found = ours(4, x[:4]).fit(da.from_array(x, chunks=((0, 150, 0, 250, 0), 3)))
    found.labels_ = np.asarray(found.labels_)
    assert_same_fit(found, ours(4, x[:4]).fit(x))


@pytest.mark.parametrize("d", WIDTHS)
def test_any_number_of_threads_gives_the_same_bits(rng, search, d):
    x, w = rng.standard_normal((6000, d)).astype(np.float32), rng.random(6000)
    fits = [
        KMeans_class(20, 4, init="k-means++", tol=1e-9, random_state=0, n_threads=count).fit(x, w)
        for count in (1, 2, 3, 16)
    ]
    for other in fits[1:]:
        assert_same_fit(other, fits[0])

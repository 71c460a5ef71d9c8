"""Sparse rows give the reference's result in every format, and broken indices are refused."""

import numpy as np
import pytest
from makers import assert_matches_reference, assert_same_fit, data, engines, using, weights

from kmeans_c import KMeans_class, pairwise_distances, reference

sparse = pytest.importorskip("scipy.sparse")
FORMATS = ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]


def thin(rng, n=30, d=12, kind="normal", dtype=np.float64):
    """With empty rows first, last and between, and an empty column."""
    x = data(rng, kind, n, d, dtype) * (rng.random((n, d)) < 0.4)
    x[[0, 4, -1]] = x[:, 2] = 0
    return x


def fit(x, **options):
    return KMeans_class(4, random_state=0, **options).fit(x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "kind", ["normal", "grid", "heavy", "offset", "wild_column", "mixed_scales"]
)
def test_matches_the_reference(rng, kind, dtype):
    x = sparse.csr_array(thin(rng, kind=kind, dtype=dtype))
    assert_matches_reference(x, 4, 3, init="k-means++", random_state=0, tol=1e-3)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("heft", [None, "fractions", "extreme"])
def test_long_rows_weights_and_cosine(rng, heft, metric):
    x, w = sparse.csr_array(thin(rng, 14, 90)), weights(rng, heft, 14)
    expected = assert_matches_reference(x, 3, 2, w, metric=metric, random_state=0)
    model = KMeans_class(3, 2, metric=metric, random_state=0).fit(x, w)
    assert np.array_equal(model.transform(x), expected.transform(x))


def test_max_samples(rng):
    assert_matches_reference(sparse.csr_array(thin(rng)), 3, 3, max_samples=15, random_state=0)


def test_many_blocks(rng):
    x = sparse.csr_array(thin(rng, 3000, 20, "blobs"))
    options = {"K": 35, "epochs": 3, "init": "k-means++", "random_state": 0}
    with using("exact"):
        expected = KMeans_class(**options).fit(x)
    for turn, name in enumerate(engines(["scan"])):
        assert_same_fit(KMeans_class(n_threads=1 + turn % 3, **options).fit(x), expected, name)


@pytest.mark.parametrize("family", ["array", "matrix"])
@pytest.mark.parametrize("form", FORMATS)
def test_formats(rng, form, family):
    dense = thin(rng)
    x = getattr(sparse, f"{form}_{family}")(dense)
    model = fit(x)
    assert_same_fit(model, fit(sparse.csr_array(dense)))
    assert np.array_equal(model.predict(x), model.labels_)
    assert np.array_equal(x.toarray(), dense)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.longdouble])
@pytest.mark.parametrize("form", ["csr", "coo", "dia"])
def test_value_types(rng, form, dtype):
    dense = np.abs(thin(rng, kind="grid")).astype(dtype)
    x = sparse.csr_array(dense).asformat(form)
    assert_same_fit(fit(x), fit(sparse.csr_array(dense.astype(float))))
    assert x.dtype == dtype


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_unsorted_repeated_and_zero_entries(rng, index):
    tidy = sparse.csr_array(thin(rng))
    spans = list(map(slice, tidy.indptr[:-1], tidy.indptr[1:], strict=True))
    x = tidy.copy()  # each value in two halves, the first backwards, with a zero between
    x.data = np.concatenate([[*tidy.data[s][::-1] / 2, 0, *tidy.data[s] / 2] for s in spans])
    x.indices = np.concatenate([[*tidy.indices[s][::-1], 2, *tidy.indices[s]] for s in spans])
    x.indices, x.indptr = x.indices.astype(index), (2 * tidy.indptr + range(31)).astype(index)
    x.has_canonical_format = x.has_sorted_indices = True  # flags can be stale
    for array in (x.data, x.indices, x.indptr):
        array.flags.writeable = False
    assert_same_fit(fit(x), fit(tidy))
    assert x.nnz == 2 * tidy.nnz + 30


def test_one_dimension():
    model = KMeans_class(2, init=[0, 9]).fit(sparse.coo_array(np.array([0, 1, 0, 8, 10.0])))
    assert model.centers_.tolist() == [1 / 3, 9]


def test_no_stored_values(engine):
    x = sparse.csr_array((20, 3))
    assert_same_fit(KMeans_class(1).fit(x), reference.KMeans_class(1).fit(x))


def test_distances_are_exact_sums(rng):
    a, b = thin(rng, kind="mixed_scales"), thin(rng, 7, kind="heavy")
    expected = reference.KMeans_class()
    expected.centers_ = b
    for second in (b, sparse.csc_array(b)):
        found = pairwise_distances(sparse.csr_array(a), second)
        assert np.array_equal(found, expected.transform(sparse.csr_array(a)))


@pytest.mark.parametrize("form", ["csr", "csc", "bsr"])
@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("indices", lambda a: np.concatenate([a[:-1], [10**6]])),
        ("indices", lambda a: np.concatenate([a[:-1], [2**32 + 1]])),
        ("indices", lambda a: np.concatenate([[-1], a[1:]])),
        ("indices", lambda a: a[:-3]),
        ("data", lambda a: a[:-3]),
        ("indptr", lambda a: a[:-1]),
        ("indptr", lambda a: a + 1),
        ("indptr", lambda a: np.concatenate([a[:-1], [10**6]])),
        ("indptr", lambda a: np.concatenate([a[:-1], [0]])),
        ("indptr", lambda a: np.r_[0, 10**6, a[2:]]),
        ("indptr", lambda a: np.r_[0, -5, a[2:]]),
    ],
)
def test_malformed_compressed_indices(rng, form, part, damage):
    x = sparse.csr_array(thin(rng)).asformat(form)
    setattr(x, part, damage(getattr(x, part)))
    with pytest.raises(ValueError, match="x is a malformed sparse matrix"):
        fit(x)


@pytest.mark.parametrize("column", [-1, 12])
def test_malformed_other_formats(rng, column):
    coo, lil, dia = (sparse.csr_array(thin(rng)).asformat(form) for form in ("coo", "lil", "dia"))
    coo.col[3], lil.rows[1][0], dia.offsets = column, column, dia.offsets[:column]
    uneven = sparse.lil_array(thin(rng))
    uneven.data[1] = uneven.data[1] + [1.0] * 1000 if column > 0 else []
    for x in (coo, lil, dia, uneven):
        with pytest.raises(ValueError, match="x is a malformed sparse matrix"):
            fit(x)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "1e")])
def test_the_first_bad_cell_is_named(rng, search, form, value, word):
    dense = thin(rng)
    model = fit(dense)
    dense[5, 7] = dense[9, 1] = value
    for call in (fit, model.predict, model.transform):
        with pytest.raises(ValueError, match=f"x has {word}.* at row 5, column 7"):
            call(sparse.coo_array(dense).asformat(form))

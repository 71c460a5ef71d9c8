"""Any real array-like acts as its values do, and bad input gets an error that names it."""

import copy
from decimal import Decimal
from fractions import Fraction
from operator import methodcaller

import numpy as np
import pytest
from makers import LEVELS, assert_same_fit, engines, with_centers
from test_hard_cases import both, centers_of, estimator, ours

from kmeans_c import KMeans_class, NotFittedError, _checks, pairwise_distances

X = np.arange(24.0).reshape(12, 2)


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[:] = x
    return moved


def packed_field(x):
    records = np.zeros(len(x), [("flag", "u1"), ("values", x.dtype, x.shape[1])])
    records["values"] = x
    return records["values"]


def frame(x, **options):
    return pytest.importorskip("pandas").DataFrame(x, **options)


TYPES = ["u1", "i1", "i2", "u4", "i8", "f2", "g", ">f8", ">i4", ">f2", "O"]
FORMS = {
    **{name: methodcaller("astype", name) for name in TYPES},
    "fortran": np.asfortranarray,
    "fortran u1": lambda x: np.asfortranarray(x, "u1"),
    "strided": lambda x: x.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "backwards": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "rows backwards": lambda x: x[::-1].copy()[::-1],
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "unaligned": unaligned,
    "packed field": packed_field,
    "nothing masked": lambda x: np.ma.masked_array(x, False),
    "list": np.ndarray.tolist,
    "DataFrame": frame,
    "mixed DataFrame": lambda x: frame(x).astype({0: "Int64", 1: "u1"}),
}


def assert_acts_as(make, given, plain):
    expected = make(5, epochs=3).fit(plain)
    table = expected.transform(plain)
    slow = not isinstance(given, np.ndarray) or given.dtype == object  # converted before the engine
    for name in ["as planned"] if slow or make is estimator else engines(levels=LEVELS[-1:]):
        model = make(5, epochs=3).fit(given)
        np.testing.assert_array_equal(centers_of(model), centers_of(expected), name, strict=True)
        assert model.inertia_ == expected.inertia_, name
        assert np.array_equal(model.predict(given), expected.labels_), name
        assert np.array_equal(model.transform(given), table), name


@both
@pytest.mark.parametrize("d", [3, 70])
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_the_same_values(rng, make, form, d):
    x = rng.integers(0, 128, (300, d)).astype(float)
    assert_acts_as(make, FORMS[form](x), x)


@both
@pytest.mark.parametrize("d", [3, 70])
def test_float32_bool_and_mapped_forms(rng, tmp_path, make, d):
    x = rng.standard_normal((300, d)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for given in (x.astype(">f4"), np.asfortranarray(x), unaligned(x), mapped, frame(x)):
        assert_acts_as(make, given, x)
    assert_acts_as(make, x > 0, 1.0 * (x > 0))


def test_every_float16():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = x[np.isfinite(x)]
    assert np.array_equal(with_centers([-(2.0**16)]).transform(x)[:, 0], x.astype(float) + 2**16)


def test_python_numbers():
    model = KMeans_class(2, init=[0, 9]).fit([Fraction(1, 2), Decimal("1.5"), 2**70, True])
    assert model.centers_.tolist() == [1, 2.0**70]


@both
@pytest.mark.parametrize(("d", "dtype"), [(2, "f8"), (2, "f2"), (9, "f4"), (70, "f8"), (70, "f4")])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_the_first_bad_cell_is_named(rng, make, value, word, d, dtype):
    x = rng.standard_normal((1000, d)).astype(dtype)
    model = make(3).fit(x)
    x[777, d - 1] = x[900, 0] = value
    for _ in engines(levels=LEVELS if make is ours and d < 70 else LEVELS[-1:]):
        for call in (model.fit, model.predict, model.transform):
            with pytest.raises(ValueError, match=f"(?i)x has {word} at row 777, column {d - 1};"):
                call(x)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0000001e150])
@pytest.mark.parametrize(("n", "d"), [(1, 1), (5, 3), (67, 2), (19, 17)])
def test_a_lone_bad_cell_is_never_missed(rng, value, n, d):
    x = rng.standard_normal((n, d))
    model = KMeans_class(1).fit(x)
    for row, column in [(0, 0), (n - 1, d - 1), (n // 2, d // 2)]:
        bad = x.copy()
        bad[row, column] = value
        for _ in engines():
            for call in (model.fit, model.predict):
                with pytest.raises(ValueError, match=f"at row {row}, column {column}"):
                    call(bad)


@pytest.mark.parametrize("options", [{"metric": "cosine"}, {"max_samples": 10}, {"n_init": 2}])
def test_a_bad_cell_is_named_whatever_the_options(options):
    x = np.ones((40_000, 2))
    x[:, 0], x[39_000, 1] = np.arange(40_000), np.nan
    with pytest.raises(ValueError, match="NaN at row 39000, column 1"):
        KMeans_class(random_state=0, **options).fit(x, np.arange(40_000) != 39_000)


def test_columns_are_named():
    x = frame(X, columns=["age", "income"])
    model = KMeans_class().fit(x)
    with pytest.raises(ValueError, match=r"columns \['income', 'age'\], but"):
        model.predict(x[["income", "age"]])
    x = x.astype("Float64")
    x.loc[7, "income"] = None
    with pytest.raises(ValueError, match="NaN at row 7, column 'income'"):
        model.fit(x)


@both
def test_a_masked_cell(make):
    model = make(2).fit(X)
    for call in (model.fit, model.predict, model.transform):
        with pytest.raises(ValueError, match="masked cell at row 6, column 1"):
            call(np.ma.masked_equal(X, 13))


@both
def test_an_image(make):
    with pytest.raises(ValueError, match=r"\(4, 5, 3\).*reshape\(-1, 3\)"):
        make(2).fit(np.ones((4, 5, 3)))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (X[:0], ValueError, r"x has no rows.*\(0, 2\)"),
        ([], ValueError, "x has no rows"),
        (X[:, :0], ValueError, r"x has no columns.*\(12, 0\)"),
        (X[:2], ValueError, "K=3, but x has only 2 rows"),
        (5, ValueError, "x must be an array of rows"),
        (X + 1j, TypeError, "x must hold real numbers.*complex128"),
        (X.astype(str), TypeError, "x must hold real numbers, not text"),
        (X.astype("M8[s]"), TypeError, "x must hold real numbers.*datetime64"),
        (np.array([[1, "2"]], object), TypeError, "has '2' at row 0, column 1"),
        (iter([1, 2, 3]), TypeError, "x must hold real numbers"),
        ([[1, 2], [3], [4]], ValueError, "x must have rows of equal length"),
        ([[1], [None], [4]], ValueError, "NaN at row 1, column 0"),
        ([1, 2, 10**400], ValueError, "x has a value beyond the range"),
        (np.broadcast_to(1.0, (2**31, 1)), ValueError, f"limits are {_checks.MOST_ROWS:,} rows"),
        (np.broadcast_to(1.0, (3, 2**25 + 1)), ValueError, f"{_checks.MOST_COLUMNS:,} columns"),
    ],
)
def test_bad_data_leaves_the_model_as_it_was(x, error, message):
    model = KMeans_class().fit(X)
    before = copy.deepcopy(model)
    with pytest.raises(error, match=message):
        model.fit(x)
    assert_same_fit(model, before)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        *[("K", value, f"not {value!r}") for value in (0, -1, 2.5, True, "3", None, 2**24 + 1)],
        *[(name, 0, "at least 1, not 0") for name in ("epochs", "n_init", "n_threads")],
        *[("tol", value, f"not {value!r}") for value in (-1, np.nan, np.inf, "0")],
        *[("random_state", value, f"not {value!r}") for value in (-1, 2**32, 0.5, True)],
        ("n_threads", 10**6, "at most 1,024"),
        ("max_samples", 2, "only 2 rows"),
        ("max_samples", 0.5, "not 0.5"),
        ("metric", "l1", "not 'l1'"),
        ("init", "kmeans", "not 'kmeans'"),
        ("init", X[:2], r"shape \(2, 2\).*must be \(3, 2\)"),
        ("init", np.ones((3, 5)), r"shape \(3, 5\).*must be \(3, 2\)"),
        ("init", [[0, 0], [1, np.nan], [2, 2]], "NaN at row 1, column 1"),
        ("init", X[:3] * 1e200, "beyond the range"),
    ],
)
def test_bad_options(name, value, message):
    with pytest.raises((ValueError, TypeError), match=f"{name} .*{message}"):
        KMeans_class(**{name: value}).fit(X)


@both
@pytest.mark.parametrize(
    ("w", "message"),
    [
        (5 - np.arange(12), "-1.0 at row 6"),
        (np.zeros(12), "all zero"),
        (np.ones(11), r"shape \(11,\)"),
        (np.ones((12, 1)), r"shape \(12, 1\)"),
        ([1] * 11 + [np.nan], "NaN at row 11"),
        ([np.inf] * 12, "inf at row 0"),
    ],
)
def test_bad_weights(make, w, message):
    with pytest.raises(ValueError, match=f"sample_weight .*{message}"):
        make(2).fit(X, sample_weight=w)


@pytest.mark.parametrize(
    ("K", "init", "x", "message"),
    [
        (13, None, X, "n_samples=12.*n_clusters=13"),
        *[(K, None, X, f"n_clusters.*{K}") for K in (0, 2.5, True)],
        (2, None, X[:0], r"0 sample.*\(0, 2\)"),
        (2, None, X[:, :0], r"0 feature.*\(12, 0\)"),
        (2, None, X + 1j, "(?i)complex"),
        (2, None, X.astype(str), "strings|text"),
        (2, X[:3], X, r"initial centers \(3, 2\)"),
    ],
)
def test_the_estimators_errors(K, init, x, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator(K, init).fit(x)


@both
@pytest.mark.parametrize("method", ["predict", "transform"])
def test_applying_a_model_that_does_not_fit(make, method):
    with pytest.raises(NotFittedError if make is ours else ValueError, match="fit"):
        getattr(make(2), method)(X)
    with pytest.raises(ValueError, match=r"(?i)x has 3 (columns|features), but .* 2"):
        getattr(make(2).fit(X), method)(np.ones((4, 3)))


def test_bad_centres_and_pairs():
    with pytest.raises(ValueError, match="centers_ has NaN at row 1, column 0"):
        with_centers([[0, 0], [np.nan, 0]]).predict(X)
    with pytest.raises(ValueError, match=r"x\.reshape\(1, -1\)"):
        with_centers(X).predict(X[0])
    with pytest.raises(ValueError, match=r"init has 5e\+40, beyond .* float32"):
        KMeans_class(init=X[:3] * 1e40).fit(X.astype(np.float32))
    with pytest.raises(ValueError, match="b has 3 columns, but a has 2"):
        pairwise_distances(X, np.ones((2, 3)))
    with pytest.raises(ValueError, match="b has infinity at row 0, column 1"):
        pairwise_distances(X, [[0, np.inf]])


@pytest.mark.parametrize(
    ("x", "init", "message"),
    [
        (0 * X, "random", "no row with both a weight and a direction"),
        (X * 1e-160, "random", "row 0 is shorter than 1e-150"),
        (X, [[1, 0], [0, 0], [0, 1]], "init row 1 is all zero"),
    ],
)
def test_cosine_needs_directions(x, init, message):
    with pytest.raises(ValueError, match=message):
        KMeans_class(init=init, metric="cosine").fit(x)

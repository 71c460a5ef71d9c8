"""What the class offers besides its numbers: attributes, distances, pickling and subclassing."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from makers import assert_same_fit, data, distances, engines, with_centers

from kmeans_c import KMeans_class, KMeans_fun, pairwise_distances, reference


class LessonStyle(KMeans_class):
    """As a reader of the lesson would write it: no call of the parent's __init__."""

    def __init__(self, K=3, epochs=50):
        self.K, self.epochs = K, epochs

    def dist(self, a, b):
        return np.sqrt(np.sum((a - b) ** 2))


class Manhattan(KMeans_class):
    def dist(self, a, b):
        return np.abs(a - b).sum()


class ManhattanReference(reference.KMeans_class):
    def square(self, a, b):
        return float(np.abs(a - b).sum()) ** 2


class Doubled(KMeans_class):
    def dist(self, a, b):
        return 2 * super().dist(a, b)


def test_defaults_and_results(iris):
    model = KMeans_class()
    assert (model.K, model.epochs, model.init, model.n_init, model.tol) == (3, 50, "random", 1, 0)
    assert (model.random_state, model.n_threads, model.verbose) == (None, None, False)
    assert model.fit(iris) is model
    assert (model.centers_.shape, model.centers_.dtype) == ((3, 4), np.float64)
    assert (model.labels_.shape, model.labels_.dtype) == ((150,), np.int64)
    assert list(map(type, (model.inertia_, model.n_iter_, model.converged_))) == [float, int, bool]
    with pytest.raises(TypeError):
        KMeans_class(3, 50, "random")


def test_options_are_read_at_each_fit(iris):
    model = KMeans_class(random_state=0).fit(iris)
    centers, labels = model.centers_, model.labels_
    kept = centers.copy(), labels.copy()
    model.K, model.epochs = 5, 1
    assert_same_fit(model.fit(iris), KMeans_class(5, 1, random_state=0).fit(iris))
    assert np.array_equal(centers, kept[0]) and np.array_equal(labels, kept[1])


def test_labels_belong_to_the_centres_when_epochs_run_out(iris, search):
    model = KMeans_class(3, 2, init=iris[:3]).fit(iris)
    assert (model.n_iter_, model.converged_) == (2, False)
    assert np.array_equal(model.labels_, distances(iris, model.centers_).argmin(axis=1))


def test_shortcuts(iris, rng):
    w = rng.random(150)
    model = KMeans_class(4, 7, random_state=1).fit(iris, w)
    centers, labels = KMeans_fun(iris, 4, 7, random_state=1, sample_weight=w)
    assert np.array_equal(centers, model.centers_) and np.array_equal(labels, model.labels_)
    assert np.array_equal(KMeans_class(4, 7, random_state=1).fit_predict(iris, w), labels)


def test_one_dimension():
    model = KMeans_class(2, init=[0, 20]).fit([1, 2, 10.5, 12])
    assert model.centers_.tolist() == [1.5, 11.25]
    assert model.predict([11, 0]).tolist() == model.predict([[11], [0]]).tolist() == [1, 0]
    assert model.transform([2]).tolist() == [[0.5, 9.25]]
    assert model.dist(3, -4) == 7


def test_arguments_are_never_written(iris, search):
    init, w = iris[:3].copy(), np.linspace(0, 1, 150)
    KMeans_class(init=init).fit(iris, w)
    assert np.array_equal(init, iris[:3]) and np.array_equal(w, np.linspace(0, 1, 150))


def test_repr(iris):
    assert repr(KMeans_class()) == "KMeans_class(K=3, epochs=50)"
    model = Manhattan(2, 9, init=iris[:2], tol=0.5)
    assert repr(model) == "Manhattan(K=2, epochs=9, init=<array>, tol=0.5)"


@pytest.mark.parametrize("kind", [KMeans_class, Manhattan])
def test_pickling(iris, kind):
    model = pickle.loads(pickle.dumps(kind(2, random_state=0))).fit(iris[::5])
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_same_fit(twin, model)
        assert np.array_equal(twin.transform(iris), model.transform(iris))


def test_assigned_centres_are_enough_and_never_stale(iris):
    model = KMeans_class()
    for centers in (iris[:5].tolist(), np.asfortranarray(iris[::40]), iris[::30].astype("i1")):
        model.centers_ = centers
        assert np.array_equal(model.predict(iris), distances(iris, np.array(centers)).argmin(1))
    model.centers_ = iris[[0, 100]]
    assert model.predict(iris[:1]) == 0
    model.centers_[0] += 100
    assert model.predict(iris[:1]) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("d", [1, 3, 7, 8, 9, 23, 128, 129, 300, 2500])
def test_distances_are_numpys(rng, d, dtype):
    a, b = (100 * rng.standard_normal((2, 37, d))).astype(dtype)
    b, expected = b[:19], distances(a, b[:19])
    for name in engines(["exact"]):
        assert np.array_equal(pairwise_distances(a, b, n_threads=2), expected), name
        assert np.array_equal(with_centers(b).transform(a), expected), name
        assert KMeans_class().dist(a[5], b[3]) == expected[5, 3], name


def test_pairwise_distances_of_many_blocks(rng, search):
    x = data(rng, "offset", 300, 200)
    found = pairwise_distances(x, n_threads=3)
    assert found.dtype == np.float64 and np.array_equal(found, distances(x, x))


def test_pairwise_cosine():
    found = pairwise_distances([[2, 0], [0, 5], [-1, 0], [0, 0]], metric="cosine")
    expected = [[0, 1, 2, 1], [1, 0, 1, 1], [2, 1, 0, 1], [1, 1, 1, 1]]
    assert found == pytest.approx(np.array(expected), abs=1e-15)


@pytest.mark.parametrize("columns", [slice(None), 2])
def test_a_lesson_style_subclass_gets_the_same_clusters(iris, columns):
    x = iris[::2, columns]
    np.random.seed(3)
    model, plain = LessonStyle().fit(x), KMeans_class(random_state=3).fit(x)
    assert np.array_equal(model.centers_, plain.centers_)
    assert np.array_equal(model.predict(x), plain.labels_)
    assert np.array_equal(model.transform(x), plain.transform(x))
    assert model.inertia_ == pytest.approx(plain.inertia_, rel=1e-14)
    assert repr(model) == "LessonStyle(K=3, epochs=50)"


@pytest.mark.parametrize("init", ["random", "k-means++", [[0, 0], [90, 0], [0, 90]]])
def test_an_overridden_dist_is_used_throughout(rng, search, init):
    x = np.round(8 * data(rng, "normal", 40, 2))
    model = Manhattan(3, 4, init=init, random_state=0, n_threads=2).fit(x)
    assert_same_fit(model, ManhattanReference(3, 4, init=init, random_state=0).fit(x))
    table = np.abs(x[:, None] - model.centers_).sum(axis=2)
    assert np.array_equal(model.transform(x), table)
    assert np.array_equal(model.predict(x), table.argmin(axis=1))
    assert not np.array_equal(model.labels_, distances(x, model.centers_).argmin(axis=1))


def test_a_dist_that_calls_super(iris):
    x = iris[::6]
    model, plain = Doubled(random_state=0).fit(x), KMeans_class(random_state=0).fit(x)
    assert np.array_equal(model.centers_, plain.centers_)
    assert np.array_equal(model.transform(x), 2 * plain.transform(x))
    assert model.inertia_ == pytest.approx(4 * plain.inertia_, rel=1e-14)


def test_a_dist_set_on_the_instance_or_the_class(monkeypatch):
    model = with_centers([[1, 0], [0, 5]])
    assert model.predict([[1, 1]]) == 0
    model.dist = lambda a, b: -a @ b  # negative, as a similarity is
    assert model.predict([[1, 1]]) == 1
    assert model.transform([[1, 1]]).tolist() == [[-1, -5]]
    del model.dist
    monkeypatch.setattr(KMeans_class, "dist", lambda self, a, b: -a @ b)
    assert model.predict([[1, 1]]) == 1


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_a_dist_whose_square_leaves_float64_is_refused(factor):
    model = with_centers([0, 10])
    model.dist = lambda a, b: factor * abs(a - b)
    with pytest.raises(ValueError, match=r"dist returned .* row 0.*range"):
        model.predict([9])


def test_a_dist_may_scribble_on_its_arguments(iris):
    def dist(a, b):
        a -= b
        b[:] = 0
        return np.sqrt(np.sum(a**2))

    model = KMeans_class(random_state=0)
    model.dist = dist
    expected = KMeans_class(random_state=0).fit(iris[::6])
    assert np.array_equal(model.fit(iris[::6]).centers_, expected.centers_)


@pytest.mark.parametrize(
    ("dist", "error", "message"),
    [
        (lambda a, b: 1 / 0, ZeroDivisionError, "zero"),
        (lambda a, b: np.nan, ValueError, "dist returned nan"),
        (lambda a, b: None, TypeError, "dist returned None"),
        (lambda a, b: a - b, TypeError, "dist returned array"),
    ],
)
def test_a_failing_dist_leaves_the_model_as_it_was(iris, dist, error, message):
    model = KMeans_class(random_state=0).fit(iris)
    before, model.dist = copy.deepcopy(model), dist
    with pytest.raises(error, match=message):
        model.fit(iris[:20])
    assert_same_fit(model, before)


def test_an_overridden_dist_is_never_ignored(iris):
    sparse = pytest.importorskip("scipy.sparse")
    with pytest.raises(ValueError, match="overridden dist"):
        Manhattan(metric="cosine").fit(iris)
    with pytest.raises(TypeError, match="overridden dist"):
        Manhattan().fit(sparse.csr_array(iris))


@pytest.mark.parametrize("module", ["", ".plots", ".selection", ".sklearn", ".datasets"])
def test_signatures_can_be_inspected(module):
    """Notebooks and scikit-learn read them, which fails on a name that only mypy imports."""
    module = pytest.importorskip(f"kmeans_c{module}")
    public = [getattr(module, name) for name in dir(module) if not name.startswith("_")]
    ours = [item for item in public if getattr(item, "__module__", "").startswith("kmeans_c")]
    classes = [item for item in ours if inspect.isclass(item)]
    members = [member for item in classes for _, member in inspect.getmembers(item)]
    assert [inspect.signature(item) for item in ours + members if inspect.isfunction(item)]

"""The estimators against scikit-learn's: its conventions, its tools and its results."""

import inspect
import pickle
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

pytest.importorskip("sklearn")

import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

import kmeans_c.sklearn as ours
from kmeans_c import KMeans_class
from kmeans_c._engine import machine, plan
from kmeans_c.sklearn import KMeans, MiniBatchKMeans, kmeans_plusplus

both = pytest.mark.parametrize("Estimator", [KMeans, MiniBatchKMeans])
NUMBER = re.compile(r"\d+\.\d+(?:e[-+]\d+)?")
# The two that scikit-learn declares for its own classes.
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows are drawn differently"
    for kind in ("dense", "sparse")
}


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """OpenMP's spinning threads make scikit-learn crawl on a busy machine."""
    with threadpool_limits(1):
        yield


def varied(seed):
    """Rows without ties, the arguments of KMeans, and those of fit."""
    rng = np.random.default_rng(seed)
    n, d, k = int(rng.integers(100, 2000)), int(rng.choice([1, 2, 5, 20, 70])), rng.integers(2, 20)
    x = rng.normal(size=(n, d)) + rng.choice([0, 3]) * rng.normal(size=(9, d))[np.arange(n) % 9]
    if d >= 20 and seed % 2:
        x = sparse.csr_array(x * (rng.random((n, d)) < 0.6))
    options = {
        "n_clusters": k,
        "init": rng.choice(["k-means++", "random"]),
        "n_init": ["auto", 1, 3][rng.integers(3)],
        "tol": rng.choice([0, 1e-4, 1e-2]),
        "random_state": seed,
    }
    return x, options, {"sample_weight": rng.uniform(0.5, 2, n)} if seed % 4 == 0 else {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@both
def test_check_estimator(Estimator):
    results = estimator_checks.check_estimator(
        Estimator(), expected_failed_checks=EXPECTED_FAILURES
    )
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
    ],
)
@both
def test_names_and_set_output(Estimator, check):
    getattr(estimator_checks, check)(Estimator.__name__, Estimator(2))


@pytest.mark.parametrize("name", ours.__all__)
def test_signatures_are_scikit_learns(name):
    def parameters(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in found if each.name != "refine"]

    assert parameters(ours) == parameters(cluster)


def test_a_seed_gives_scikit_learns_labels_and_iterations():
    same = 0
    for seed in range(100):
        x, options, weights = varied(seed)
        a, b = (kind(**options).fit(x, **weights) for kind in (KMeans, cluster.KMeans))
        same += np.array_equal(a.labels_, b.labels_) and a.n_iter_ == b.n_iter_
    assert same >= 95


@pytest.mark.parametrize("trials", [None, 1, 40])
def test_plusplus_picks_scikit_learns_rows(trials):
    for seed in range(12):
        x, options, weights = varied(seed)
        a, b = (
            pick(x, options["n_clusters"], random_state=seed, n_local_trials=trials, **weights)
            for pick in (kmeans_plusplus, cluster.kmeans_plusplus)
        )
        assert_array_equal(a[1], b[1])
        assert_array_equal(a[0], b[0], strict=True)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@both
def test_a_generator_is_left_where_scikit_learn_leaves_it(Estimator, init, iris):
    states = np.random.RandomState(3), np.random.RandomState(3)
    Estimator(4, init=init, n_init=2, random_state=states[0]).fit(iris)
    getattr(cluster, Estimator.__name__)(4, init=init, n_init=2, random_state=states[1]).fit(iris)
    assert states[0].random() == states[1].random()


@pytest.mark.parametrize("tol", [0, 1e-2])
@both
def test_verbose_output_is_scikit_learns(Estimator, tol, rng, capsys):
    x, printed = rng.normal(size=(300, 3)), []
    options = {"n_init": 2, "tol": tol, "random_state": 0}
    for kind in getattr(cluster, Estimator.__name__), Estimator:
        model = kind(5, verbose=1, **options).fit(x)
        printed.append(capsys.readouterr().out)
    assert NUMBER.sub("#", printed[0]) == NUMBER.sub("#", printed[1])
    assert_allclose(*(np.array(NUMBER.findall(text), float) for text in printed))
    assert_array_equal(model.cluster_centers_, Estimator(5, **options).fit(x).cluster_centers_)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
@both
def test_attributes_have_scikit_learns_types(Estimator, dtype, container, iris):
    def types(kind):
        x = container((10 * iris).astype(dtype))
        model = kind(3, random_state=0).fit(x)
        found = {name: value for name, value in vars(model).items() if re.match("[a-z].*_$", name)}
        found |= {name: getattr(model, name)(x) for name in ("predict", "transform", "score")}
        return {name: getattr(value, "dtype", type(value)) for name, value in found.items()}

    assert types(Estimator) == types(getattr(cluster, Estimator.__name__))


@pytest.mark.parametrize("refine", [False, True, 2])
@pytest.mark.parametrize("verbose", [0, 1])
def test_it_is_the_same_engine(refine, verbose, rng):
    x = rng.random((600, 2))
    a = KMeans(25, random_state=1, refine=refine, verbose=verbose).fit(x)
    b = KMeans_class(25, 300, init="k-means++", tol=1e-4, random_state=1, refine=refine).fit(x)
    assert_array_equal(a.cluster_centers_, b.centers_)
    assert (a.inertia_, a.n_iter_) == (b.inertia_, b.n_iter_)


def test_refine_improves_random_starts(rng):
    x = rng.normal(size=(1000, 2)) + 20 * (np.arange(1000) % 20)[:, None]
    plain, refined = (
        KMeans(20, init="random", n_init=2, random_state=0, refine=refine).fit(x)
        for refine in (False, True)
    )
    assert refined.inertia_ < 2100 < plain.inertia_


@pytest.mark.parametrize("container", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize(("Estimator", "calls"), [(KMeans, 10), (MiniBatchKMeans, 3)])
def test_a_callable_init_sees_the_rows_as_given(Estimator, calls, container):
    x, seen = np.arange(100, 140).reshape(20, 2), []

    def init(X, n_clusters, random_state):
        seen.append(X)
        return X[random_state.permutation(X.shape[0])[:n_clusters]]

    Estimator(2, init=init).fit(container(x))
    assert len(seen) == calls
    assert_array_equal(sparse.csr_array(seen[0]).toarray(), x.astype(float), strict=True)


@pytest.mark.parametrize(("init", "runs"), [("k-means++", 1), ("random", 10)])
def test_auto_restarts(init, runs, iris, capsys):
    KMeans(3, init=init, verbose=True).fit(iris)
    assert capsys.readouterr().out.count("Initialization complete") == runs


@pytest.mark.parametrize("init", ["k-means++", "random"])
@both
def test_rows_of_no_weight_are_never_centres(Estimator, init):
    x, weights = np.arange(9000.0)[:, None], np.zeros(9000)
    weights[[5, 700, 8000]] = 1
    model = Estimator(3, init=init, random_state=0).fit(x, sample_weight=weights)
    assert sorted(model.cluster_centers_[:, 0]) == [5, 700, 8000]


def test_random_starts_with_too_few_weighted_rows():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model = KMeans(3, init="random").fit([[0], [1], [2], [3]], sample_weight=[1, 0, 0, 1])
    assert model.inertia_ == 0


@both
def test_grid_search_pipeline_and_pickle(Estimator, iris):
    pipeline = make_pipeline(StandardScaler(), Estimator(random_state=0))
    grid = {f"{Estimator.__name__.lower()}__n_clusters": [2, 3, 6]}
    serial, parallel = (GridSearchCV(pipeline, grid, n_jobs=jobs).fit(iris) for jobs in (1, 2))
    assert list(parallel.best_params_.values()) == [6]
    assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (serial, parallel)))
    assert_array_equal(pickle.loads(pickle.dumps(parallel)).predict(iris), serial.predict(iris))
    with pytest.raises(NotFittedError):
        clone(serial.best_estimator_[-1]).predict(iris)


@both
def test_metadata_routing(Estimator, iris, rng):
    weights = rng.random(len(iris))
    direct = Estimator(3, random_state=0).fit(iris, sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=True):
        step = (
            clone(direct).set_fit_request(sample_weight="w").set_score_request(sample_weight=True)
        )
        routed = make_pipeline(step).fit(iris, w=weights)
        assert routed.score(iris, sample_weight=weights) == -direct.inertia_


@both
def test_threadpool_limits(Estimator, rng, monkeypatch):
    asked, threads = [], plan.threads
    monkeypatch.setattr(machine, "cpus", lambda: 8)
    monkeypatch.setattr(plan, "threads", lambda n, cycles: asked.append(n) or threads(n, cycles))
    x = rng.random((500, 3))
    for limit in 1, 3:
        asked.clear()
        with threadpool_limits(limit):
            model = Estimator(4).fit(x)
            model.predict(x), model.transform(x), model.score(x), kmeans_plusplus(x, 4)
        assert set(asked) == {limit}


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F"), ("u1", "C")])
@both
def test_large_inputs_are_not_copied(Estimator, dtype, order, rng):
    x = rng.integers(256, size=(40_000, 128), dtype="u1").astype(dtype, order=order)

    def peak(call):
        tracemalloc.start()
        call(x)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    model, core = Estimator(2, init=x[:2], max_iter=1), KMeans_class(2, 1, init=x[:2], n_threads=1)
    assert peak(model.fit) < peak(core.fit) + x.nbytes / 2
    assert max(peak(model.predict), peak(model.score)) < x.nbytes / 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_clusters", value) for value in (0, 2.5, True, "3")),
        *(("init", value) for value in ("k-means||", None, 3)),
        *(("n_init", value) for value in (0, "warn")),
        ("max_iter", 0),
        ("tol", -1),
        ("verbose", "yes"),
        ("random_state", -1),
        ("copy_x", 1),
        ("algorithm", "full"),
        ("refine", -1),
        ("batch_size", 0),
        ("compute_labels", None),
        ("max_no_improvement", -1),
        ("init_size", 1.5),
        ("reassignment_ratio", np.nan),
    ],
)
def test_bad_parameters_are_named(name, value, iris):
    kinds = [kind for kind in (KMeans, MiniBatchKMeans) if name in kind().get_params()]
    assert kinds
    for kind in kinds:
        with pytest.raises(ValueError, match=name) as caught:
            kind(**{name: value}).fit(iris)
        assert isinstance(caught.value, TypeError)


@both
def test_a_failed_fit_changes_nothing_and_a_new_one_forgets_names(Estimator, iris):
    frame = pytest.importorskip("pandas").DataFrame(iris.copy(), columns=list("abcd"))
    model = Estimator(3).fit(frame[["a", "b"]])
    before = pickle.dumps(model)
    frame.loc[7, "c"] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 'c'"):
        model.fit(frame)
    assert pickle.dumps(model) == before
    assert not hasattr(model.fit(iris), "feature_names_in_")


@both
def test_awkward_sparse_input(Estimator, rng):
    """64-bit indices, unsorted and repeated columns, and empty rows."""
    starts = np.append(0, rng.integers(0, 6, 200).cumsum())
    columns, values = rng.integers(0, 9, starts[-1]), rng.integers(1, 99, starts[-1]) / 8
    x = sparse.csr_array((values, columns, starts), shape=(200, 9))
    x.indices, x.indptr = columns.astype(np.int64), starts.astype(np.int64)
    a, b = (Estimator(4, random_state=0).fit(each) for each in (x, x.toarray()))
    assert_array_equal(a.cluster_centers_, b.cluster_centers_)
    assert_array_equal(x.indices, columns)
    x.indices[3] = 9
    for call in Estimator(4).fit, a.predict, a.transform, lambda x: kmeans_plusplus(x, 2):
        with pytest.raises(ValueError, match="malformed"):
            call(x)


@both
def test_right_where_float32_misleads(Estimator):
    x = np.float32(1e5 + np.array([[0], [1], [2], [10], [11], [12]]))
    model = Estimator(2, init=x[[0, 5]], random_state=0).fit(x)
    for rows in x, x.astype(float), x.tolist():
        assert model.predict(rows).tolist() == model.labels_.tolist() == [0, 0, 0, 1, 1, 1]
        assert model.score(rows) == -model.inertia_ == pytest.approx(-4, rel=0.3)


def test_the_core_does_not_import_scikit_learn():
    code = "import sys, kmeans_c; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

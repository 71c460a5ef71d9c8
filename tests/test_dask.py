"""Dask collections give the bits of the same rows in memory, on any scheduler."""

import os
import pickle

import numpy as np
import pytest

from kmeans_c import FewDistinctRowsWarning, KMeans_class, NotFittedError

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")
distributed = pytest.importorskip("distributed")

N = 600
CHUNKINGS = {
    "whole": (N, -1),
    "many": (31, -1),  # more than one task merges
    "uneven": ((1, 0, 400, 2, 0, 197, 0), -1),
    "columns": (250, 2),
}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def cluster():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health page, still served
        ) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster, one_thread):
    with dask.config.set(scheduler=cluster):
        yield cluster


def blobs(n=N, d=5, dtype=float):
    """Sorted by the first column, so that partitions differ in range and lack whole clusters."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6, d))[rng.integers(6, size=n)] * 6 + rng.normal(size=(n, d))
    return x[x[:, 0].argsort()].astype(dtype)


def chunked(x, name="uneven"):
    return da.from_array(x, CHUNKINGS[name][: x.ndim], asarray=False)


def outcome(model):
    return (
        model.centers_.dtype,
        model.centers_.shape,
        model.centers_.tobytes(),
        np.asarray(model.labels_).tolist(),
        model.inertia_,
        model.n_iter_,
        model.converged_,
    )


def assert_same(x, lazy, weights=None, lazy_weights=None, kind=KMeans_class, **options):
    options = {"K": 6, "epochs": 6, "init": "k-means||", "random_state": 0} | options
    expected = kind(**options).fit(x, weights)
    model = kind(**options).fit(lazy, weights if lazy_weights is None else lazy_weights)
    assert isinstance(model.labels_, da.Array)
    assert outcome(model) == outcome(expected)
    return model


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_array_file_and_partitions_agree(chunking, dtype, tmp_path):
    x = blobs(dtype=dtype)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    model = assert_same(x, chunked(x, chunking), init=x[::100])
    assert outcome(KMeans_class(6, 6, init=x[::100]).fit(mapped)) == outcome(model)


@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_seeding_ignores_the_partitions(chunking):
    assert_same(blobs(), chunked(blobs(), chunking), n_init=2, epochs=1)


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_every_named_start_takes_a_few_passes(init):
    x, reads = blobs(), []
    lazy = da.from_array(x, -1).map_blocks(lambda block: reads.append(1) or block, meta=x[:0])
    model = KMeans_class(40, 1, init=init, random_state=0).fit(lazy)
    assert len(reads) == 1 + 6 + 2 + 1  # the survey, seeding, an epoch and its labels, the inertia
    assert outcome(model) == outcome(KMeans_class(40, 1, init="k-means||", random_state=0).fit(x))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", ["none", "scalar", "numpy", "dask", "series"])
def test_weights_and_cosine(metric, form):
    x, weights = blobs(), np.random.default_rng(1).choice([0, 1e-9, 0.1, 1, 3e5], N)
    x[[0, 450]], weights[401:403], weights[403:] = 0, 0, 1  # partitions of no weight, and of ones
    weights = {"none": None, "scalar": 0.3}.get(form, weights)
    lazy = None
    if form in ("dask", "series"):
        lazy = da.from_array(weights, 170)
        lazy = dd.from_dask_array(lazy) if form == "series" else lazy
    assert_same(x, chunked(x), weights, lazy, metric=metric, tol=1e-3)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("weighted", [False, True])
def test_empty_clusters_take_the_same_far_rows(dtype, weighted):
    x = np.random.default_rng(2).integers(-2, 3, (N, 2)).astype(dtype)  # ties everywhere
    weights = np.arange(N) % 3 / 7 if weighted else None
    init = np.r_[[[0, 0]], np.full((5, 2), 99)]
    assert_same(x, chunked(x, "many"), weights, init=init, epochs=3)


def test_too_few_distinct_rows():
    x = np.repeat([1.0, 2.0], N // 2)
    with pytest.warns(FewDistinctRowsWarning):
        assert assert_same(x, chunked(x), K=4).inertia_ == 0


def test_unknown_chunk_sizes():
    x = blobs()
    lazy = chunked(x, "columns")
    lazy = lazy[lazy[:, 0] > x[300, 0]]  # which empties the first partition
    assert_same(x[301:], lazy)
    assert np.isnan(lazy.shape[0])  # the caller's collection is as it was


def test_dataframe_and_series():
    frame = pd.DataFrame(blobs(), columns=list("abcde")).astype({"b": int, "c": "float32"})
    frame["flag"] = frame["a"] > 0
    lazy = dd.from_pandas(frame, 4)
    frame, lazy = frame[frame["flag"]], lazy[lazy["flag"]]
    model = assert_same(frame, lazy)
    assert model.feature_names_in_ == list(frame)
    labelled = lazy.assign(cluster=model.predict(lazy)).compute()
    assert labelled["cluster"].tolist() == model.predict(frame).tolist()
    with pytest.raises(ValueError, match="has the columns"):
        model.predict(lazy[list(frame)[::-1]])
    assert_same(frame["a"], lazy["a"], K=2)


def test_sparse_partitions():
    sparse = pytest.importorskip("scipy.sparse")
    x = blobs() * (np.random.default_rng(3).random((N, 5)) < 0.4)
    lazy = chunked(x).map_blocks(sparse.csr_array)
    assert_same(sparse.csr_array(x), lazy)
    assert_same(sparse.csr_array(x), lazy, init=np.r_[x[:2], np.full((4, 5), 99)])


def test_overridden_dist():
    class Manhattan(KMeans_class):
        def dist(self, a, b):
            return np.abs(a - b).sum()

    x = blobs(40)
    assert_same(x, da.from_array(x, (15, -1)), kind=Manhattan, K=2, tol=1e-3)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("flat", [False, True])
def test_predict_and_transform_are_lazy_and_outlast_a_refit(flat, metric):
    x = blobs()[:, 0] if flat else blobs()
    model = KMeans_class(2, random_state=0, metric=metric).fit(x)
    model.scaling_ = (np.array([1.0]), np.array([3.0]))
    expected = model.predict(x), model.transform(x)
    lazy = model.predict(chunked(x)), model.transform(chunked(x))
    model.centers_ *= -1
    for result, right in zip(lazy, expected, strict=True):
        assert (result.shape, result.dtype) == (right.shape, right.dtype)
        np.testing.assert_array_equal(result.compute(), right)
    changed = dask.compute(lazy[1], model.transform(chunked(x)))
    assert not np.array_equal(*changed)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_bad_cell_is_named_by_its_row_in_the_whole(metric):
    x = blobs()
    model = KMeans_class(metric=metric).fit(x)
    x[450, 3] = np.nan
    frame = dd.from_pandas(pd.DataFrame(x, columns=list("abcde")), 3)
    with pytest.raises(ValueError, match="x has NaN at row 450, column 3; drop or fill"):
        model.fit(chunked(x))
    with pytest.raises(ValueError, match="x has NaN at row 450, column 'd'"):
        model.fit(frame)
    with pytest.raises(ValueError, match="x has NaN at row 450, column 3"):
        model.predict(chunked(x)).compute()
    with pytest.raises(ValueError, match="x has NaN at row 50 of partition 2, column 'd'"):
        model.predict(frame).compute()


def test_bad_input():
    x, fit = chunked(blobs()), KMeans_class().fit
    weights = np.where(np.arange(N) == 500, -1, 1)
    for arguments, error, message in [
        ((x, da.from_array(weights, 99)), ValueError, "sample_weight has -1.0 at row 500"),
        ((x, da.zeros(N)), ValueError, "sample_weight"),
        ((x, da.ones(N - 1)), ValueError, "sample_weight has shape"),
        ((x[:0],), ValueError, "no rows"),
        ((x[:2],), ValueError, "K=3, but x has only 2 rows"),
        ((x[:, :0],), ValueError, "no columns"),
        ((x[:, :, None],), ValueError, "rows by columns"),
        ((x.astype(complex),), TypeError, "real numbers"),
        ((x * 1e-160,), ValueError, "rescale"),
        ((x.map_blocks(np.float32, dtype=float),), ValueError, "declares 5 columns of float64"),
        ((x.map_blocks(lambda block: block[1:], meta=x._meta),), ValueError, "the same rows"),
        ((dd.from_dict({"a": [1, 2, 3], "b": list("xyz")}, 1),), TypeError, "row 0, column 'b'"),
        ((dask.delayed(blobs)(),), TypeError, "Dask array, DataFrame or Series"),
    ]:
        with pytest.raises(error, match=message):
            fit(*arguments)
    with pytest.raises(NotFittedError):
        KMeans_class().predict(x)


@pytest.mark.parametrize("name", ["refine", "max_samples", "max_memory"])
def test_options_that_cannot_work_are_refused(name):
    with pytest.raises(ValueError, match=f"{name} cannot be used with Dask"):
        KMeans_class(**{name: 100}).fit(chunked(blobs()))


def test_threads_and_pickling():
    x = blobs()
    with dask.config.set(scheduler="threads"):
        model = assert_same(x, chunked(x, "many"), metric="cosine", n_threads=2)
    assert outcome(pickle.loads(pickle.dumps(model))) == outcome(model)


def test_a_cluster_reads_each_partition_once_and_returns_no_rows(client, tmp_path):
    x = blobs(200_000)

    def read(block, block_id=None):
        with open(tmp_path / "reads", "a") as log:
            log.write(f"{block_id[0]}\n")
        return block

    lazy = da.from_array(x, (50_000, -1)).persist().map_blocks(read, meta=x[:0])
    with distributed.get_task_stream(client) as stream:
        model = KMeans_class(6, 3, random_state=0).fit(lazy, 2.5)
    assert sorted((tmp_path / "reads").read_text().split()) == list("0123")
    results = [task["nbytes"] for task in stream.data if "kmeans" in str(task["key"])]
    assert 0 < max(results) < 20_000
    expected = KMeans_class(6, 3, init="k-means||", random_state=0).fit(x, 2.5)
    assert outcome(model) == outcome(expected)


def test_a_cluster_reports_a_bad_cell(client):
    x = blobs()
    x[450, 3] = np.nan
    with pytest.raises(ValueError, match="x has NaN at row 450, column 'd'"):
        KMeans_class().fit(dd.from_pandas(pd.DataFrame(x, columns=list("abcde")), 3))


def test_killing_a_worker_in_mid_fit_changes_nothing(client, tmp_path):
    x, fuse = blobs(), tmp_path / "fuse"
    fuse.touch()

    class Killer(distributed.WorkerPlugin):
        """The first worker to start a thirtieth partition dies on the spot, with its data."""

        started = 0

        def transition(self, key, start, finish, **more):
            self.started += finish == "executing" and "kmeans-pass" in str(key)
            if self.started == 30:
                try:
                    fuse.unlink()
                except FileNotFoundError:
                    return
                os._exit(1)

    before = set(client.run(os.getpid).values())
    client.register_plugin(Killer())
    model = assert_same(x, chunked(x, "many"), init=x[:6])
    assert model.n_iter_ > 3
    assert not fuse.exists()
    assert len(before & set(client.run(os.getpid).values())) == 1

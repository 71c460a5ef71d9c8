"""Memory: the documented budget, running out of it, leaks, and inputs beyond 32 bits."""

import gc
import os
import sys
import tracemalloc

import numpy as np
import pytest
from makers import SEARCHES, data, plain_build, using, with_centers
from test_threads import assert_no_new_threads, linux, run_script, threads_now

from kmeans_c import KMeans_class, _checks, pairwise_distances

slow = pytest.mark.slow


def peak(call):
    """NumPy and Python own all the engine's buffers, so tracemalloc sees them."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def thread_bytes(K):
    return 2**20 + 300 * K


def eighty_megabytes(d, dtype, order="C"):
    block = np.random.default_rng(0).integers(0, 256, (10_007, d)).astype(dtype)
    return np.asarray(np.resize(block, (80_000_000 // block[0].nbytes, d)), order=order)


@pytest.mark.parametrize(
    ("d", "K", "dtype", "order", "options"),
    [
        (40, 8, "f8", "F", {"init": "k-means++", "tol": 1e-4}),
        (200, 64, "f4", "C", {"n_init": 2}),
        pytest.param(2, 64, "f8", "C", {"init": "k-means++"}, marks=slow),
        pytest.param(3, 64, "u1", "C", {"init": "k-means++"}, marks=slow),
        pytest.param(3, 64, "f4", "C", {"metric": "cosine", "init": "k-means++"}, marks=slow),
        pytest.param(16, 16, "f2", "F", {"metric": "cosine"}, marks=slow),
        pytest.param(128, 1000, "u1", "C", {}, marks=slow),
        pytest.param(64, 20_000, "f4", "C", {"n_threads": 32}, marks=slow),
        pytest.param(2000, 300, "f8", "F", {"n_threads": 32}, marks=slow),
    ],
)
def test_a_fit_keeps_to_the_budget(d, K, dtype, order, options):
    x = eighty_megabytes(d, dtype, order)
    n, model = len(x), KMeans_class(K, 2, random_state=0, **options)
    budget = 8 * n + 64e6 + (4 * d + 32) * n + 8 * (8 * K * d)
    if K > 10_000:
        model.init = x[:K] + np.arange(K)[:, None] / K
        budget += model.n_threads * thread_bytes(K)  # with fewer centres, the fixed part covers it
    used = peak(lambda: model.fit(x, np.broadcast_to(2, n)))
    assert 8 * n < used <= budget


@pytest.mark.parametrize("search", SEARCHES)
def test_what_each_thread_adds(rng, search):
    x, K = rng.random((8000, 3)), 4000
    with using(search=search):
        few, many = (
            peak(lambda n=n: KMeans_class(K, 1, init=x[:K], n_threads=n).fit(x)) for n in (2, 34)
        )
    assert many - few <= 32 * thread_bytes(K)


@pytest.mark.parametrize(("dtype", "order"), [("u1", "C"), ("f2", "C"), ("f8", "F")])
def test_input_is_read_where_it_lies(dtype, order):
    x = np.ones((30_000, 128), dtype, order)
    x[::2] = 0
    model = KMeans_class(2, init=x[:2], n_threads=1)
    assert peak(lambda: model.fit(x)) < 4 * x.size
    assert peak(lambda: model.predict(x)) < x.size


def test_no_matrix_of_rows_by_centres_is_held(rng, search):
    x = rng.random((20_000, 2))
    assert peak(lambda: KMeans_class(400, 1, n_threads=1).fit(x)) < 20_000 * 400 * 2


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    x = np.zeros((10**6, 1))
    for call in (pairwise_distances, with_centers(x).transform):
        with pytest.raises(MemoryError, match=r"1,000,000 x 1,000,000 distances need 8,000\.0 GB"):
            call(x)


@linux
@plain_build
def test_under_a_memory_cap():
    """The cap rises in small steps, so that each allocation in turn is the one that fails."""
    output = run_script("""
        import resource, numpy as np
        from kmeans_c import KMeans_class, pairwise_distances
        from kmeans_c._engine import plan

        def capped(spare, call):
            with open("/proc/self/statm") as file:
                used = int(file.read().split()[0]) * resource.getpagesize()
            usual = resource.getrlimit(resource.RLIMIT_AS)
            resource.setrlimit(resource.RLIMIT_AS, (used + spare, usual[1]))
            try:
                return call()
            except MemoryError as error:
                return error
            finally:
                resource.setrlimit(resource.RLIMIT_AS, usual)

        x = np.random.default_rng(0).random((600_000, 4))
        print(capped(100 << 20, lambda: pairwise_distances(x[:10_000])))
        for plan.forced in plan.SEARCHES:
            model = KMeans_class(3, 1, init="k-means++", random_state=0, n_threads=2)
            before, spare = model.fit(x[:99]).centers_, 0
            while isinstance(capped(spare, lambda: model.fit(x)), MemoryError):
                assert model.centers_ is before
                spare += 2 << 20
            print("failures:", spare >> 20)
            assert model.inertia_ == model.fit(x).inertia_
    """)
    assert "10,000 x 10,000 distances need 0.8 GB" in output
    assert output.count("failures:") == len(SEARCHES) > output.count("failures: 0")


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@linux
@plain_build
def test_ten_thousand_fits_leak_nothing(rng):
    small, large = data(rng, "blobs", 20, 2), data(rng, "blobs", 1200, 3, np.float32)
    bad = np.vstack([large, np.full(3, np.nan)])

    def fit_many(count):
        for turn in range(count):
            threaded, init = turn % 101 == 0, ("random", "k-means++")[turn % 3 == 0]
            model = KMeans_class(3, 2, init=init, random_state=turn, n_threads=1 + threaded)
            with using(SEARCHES[turn % len(SEARCHES)]):
                model.fit(large if threaded else small)
                if threaded:
                    model.predict(large)
                    with pytest.raises(ValueError):
                        model.fit(bad)
        gc.collect()
        return sys.getallocatedblocks(), resident_bytes(), len(os.listdir("/proc/self/fd"))

    threads = threads_now()
    before, references = fit_many(1300), sys.getrefcount(small) + sys.getrefcount(large)
    blocks, resident, files = np.subtract(fit_many(10_000), before)
    assert blocks < 100 and resident < 2 << 20 and files <= 0
    assert sys.getrefcount(small) + sys.getrefcount(large) == references
    assert_no_new_threads(threads)


@slow
@pytest.mark.parametrize("name", ["scan", "bounds"])
def test_more_than_two_to_the_31_elements(name):
    """Needs 12 GB. Only the last rows, past every 32-bit offset, are unlike the rest."""
    x = np.zeros((2**24 + 1000, 128), np.uint8)
    x[-500:], x[-250:] = 200, 202
    with using(name):
        model = KMeans_class(2, init="k-means++", random_state=0).fit(x)
        assert sorted(model.centers_.tolist()) == [[0] * 128, [201] * 128]
        assert model.inertia_ == 500 * 128
        assert np.array_equal(model.labels_ == model.labels_[-1], x[:, 0] > 0)
        assert np.array_equal(model.predict(x), model.labels_)


@slow
def test_the_most_rows():
    """Needs 20 GB, of memory or of temporary files. One row more is refused."""
    x = np.zeros(_checks.MOST_ROWS + 1, np.uint8)
    x[-3:] = 100, 103, 100
    with pytest.raises(ValueError, match="the limits are"):
        KMeans_class(2).fit(x)
    model = KMeans_class(2, 1, init=[1, 90]).fit(x[:-1])
    assert (model.centers_.tolist(), model.inertia_) == ([0, 101.5], 4.5)
    assert model.labels_[-3:].tolist() == [0, 1, 1]

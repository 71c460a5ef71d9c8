"""Workers beside Python's threads, forks and signals: the same bits, and nothing left behind."""

import copy
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout, suppress

import numpy as np
import pytest
from makers import assert_same_fit, data, engines, quiet_fit, using, weights

from kmeans_c import KMeans_class, pairwise_distances

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or sets Linux's limits")
races_on_purpose = pytest.mark.skipif(
    os.environ.get("KMEANS_C_SANITIZE") == "thread", reason="the race is the test"
)
POISONS = [np.nan, np.inf, -np.inf, 3e38, -1e30, 1e-44, 0]


def run_script(source):
    """In a fresh interpreter, where a hang or a crash fails one test."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def threads_now():
    return set(os.listdir("/proc/self/task"))


def assert_no_new_threads(before):
    """A worker has done its last write when a call returns, but the system ends it just after."""
    for _ in range(1000):
        if threads_now() <= before:
            return
        time.sleep(0.01)
    raise AssertionError(f"threads left: {threads_now() - before}")


@pytest.mark.parametrize(
    ("n", "d", "K", "options"),
    [
        (40_000, 2, 20, {"n_init": 2}),  # enough rows for the team to share the sort
        (3000, 8, 40, {"init": "k-means++", "tol": 1e-9}),
        (1500, 90, 40, {"init": "k-means++", "metric": "cosine"}),
        (3000, 3, 9, {"init": np.zeros((9, 3))}),  # eight clusters to refill
    ],
)
def test_every_stage_is_shared_without_a_change(rng, search, n, d, K, options):
    x, w = np.asfortranarray(data(rng, "blobs", n, d)), weights(rng, "fractions", n)
    alone, team = (KMeans_class(K, 3, random_state=0, n_threads=t, **options) for t in (1, 4))
    assert_same_fit(team.fit(x, w), alone.fit(x, w))
    assert np.array_equal(team.predict(x), alone.labels_)
    assert np.array_equal(team.transform(x[:999]), alone.transform(x[:999]))


def test_threads_that_must_share_their_sums(rng):
    """Values and weights over hundreds of decades make sums too large to copy for each thread."""
    x = rng.standard_normal((1500, 150)) * 10.0 ** rng.integers(-140, 140, (1500, 1))
    w = weights(rng, "extreme", 1500)
    with using("scan"):
        fits = [KMeans_class(60, 2, init=x[:60], n_threads=t).fit(x, w) for t in (1, 16)]
    assert_same_fit(*fits)


def test_many_python_threads_fit_and_predict_at_once(rng, search):
    x = data(rng, "blobs", 2000, 5)
    shared = KMeans_class(9, 3, random_state=0, n_threads=2).fit(x)

    def work(seed):
        assert np.array_equal(shared.predict(x), shared.labels_)
        init = ("random", "k-means++")[seed % 2]
        return KMeans_class(6, 4, init=init, random_state=seed, n_threads=2).fit(x)

    with ThreadPoolExecutor(8) as pool:
        for seed, model in enumerate(list(pool.map(work, range(16)))):
            assert_same_fit(model, work(seed))


@linux
def test_workers_live_for_one_call(rng):
    x, before, seen = data(rng, "normal", 20_000, 4), threads_now(), set()

    class Watcher:
        def write(self, text):
            seen.update(threads_now())

    with using("scan"), redirect_stdout(Watcher()):
        KMeans_class(8, 2, n_threads=4, verbose=True).fit(x)
    assert len(seen - before) >= 3
    assert_no_new_threads(before)


@linux
@pytest.mark.skipif("KMEANS_C_SANITIZE" in os.environ, reason="sanitizers resize stacks")
def test_a_thread_that_cannot_start_leaves_its_work_to_the_caller(rng, search):
    x = data(rng, "normal", 20_000, 4)
    expected = KMeans_class(8, 3, random_state=0, n_threads=1).fit(x)
    usual = threading.stack_size(1 << 60)
    try:
        with pytest.raises(RuntimeError):
            threading.Thread().start()
        assert_same_fit(KMeans_class(8, 3, random_state=0, n_threads=4).fit(x), expected)
    finally:
        threading.stack_size(usual)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_after_and_during_a_fit():
    run_script("""
        import os, threading, numpy as np
        from kmeans_c import KMeans_class

        x = np.random.default_rng(0).standard_normal((30_000, 8))
        fit = lambda: KMeans_class(32, 3, random_state=0, n_threads=3).fit(x).inertia_
        expected, stop = fit(), threading.Event()

        def fork():
            if os.fork() == 0:
                os._exit(fit() != expected)
            assert os.wait()[1] == 0

        def keep_fitting():
            while not stop.is_set():
                fit()

        fork()
        threading.Thread(target=keep_fitting, daemon=True).start()
        # A sanitizer's own allocator can be locked at such a fork, and then hangs the child.
        for _ in range(0 if "KMEANS_C_SANITIZE" in os.environ else 3):
            fork()
        stop.set()
    """)


def test_spawned_and_joblib_workers():
    pytest.importorskip("joblib")
    run_script("""
        import multiprocessing, joblib, numpy as np
        from kmeans_c import KMeans_class

        x = np.random.default_rng(0).standard_normal((30_000, 8))
        model = KMeans_class(32, 3, random_state=0, n_threads=2)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            fits = [pool.apply(model.fit, [x])]
        fits += joblib.Parallel(2)(joblib.delayed(model.fit)(x) for _ in range(2))
        assert [each.inertia_ for each in fits] == [model.fit(x).inertia_] * 3
    """)


@contextmanager
def ticking(handler):
    """A signal every 5 ms. Python runs the handler whenever it could raise KeyboardInterrupt."""
    usual = signal.signal(signal.SIGALRM, lambda _, frame: handler(frame))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


@linux
@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("stage", ["seeding", "epoch", "predict", "pairwise"])
def test_ctrl_c(rng, search, stage, n_threads):
    """A signal that is handled twice at one instruction is being handled inside compiled code."""
    x = rng.integers(0, 2, (100_000, 8), np.uint8) if stage != "seeding" else rng.random((10**5, 8))
    model = KMeans_class(2, n_threads=n_threads).fit(x[:99])
    model.K, model.epochs, model.centers_ = 30_000, 1, np.full((30_000, 8), 0.5)
    model.init = "k-means++" if stage == "seeding" else model.centers_
    wide = np.broadcast_to(0.5, (3000, 2000))
    call = {
        "predict": lambda: model.predict(x),
        "pairwise": lambda: pairwise_distances(wide, n_threads=n_threads),
    }.get(stage, lambda: model.fit(x))
    before, threads, places, fired = copy.deepcopy(model), threads_now(), [None], []

    def interrupt(frame):
        places.append((frame.f_code, frame.f_lasti))
        if places[-1] == places[-2] and not fired:
            fired.append(True)
            raise KeyboardInterrupt  # as SIGINT's handler does, unless a shell has it ignored

    with pytest.raises(KeyboardInterrupt), ticking(interrupt):
        call()
    assert_no_new_threads(threads)
    assert_same_fit(model, before)


def spoil(rng, array):
    array[rng.integers(len(array), size=1 + len(array) // 20)] = rng.choice(POISONS)
    array[rng.integers(len(array)), rng.integers(array.shape[1])] = rng.choice(POISONS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("d", "heft"), [(3, None), (8, "fractions"), (60, None)])
def test_input_that_changes_between_epochs(rng, d, heft, dtype):
    """What another thread could do, at moments that do not vary from run to run."""
    clean, w = data(rng, "blobs", 700, d, dtype), weights(rng, heft, 700)

    class Spoiler:
        def write(self, text):
            if text.startswith("epoch"):
                spoil(rng, x)

    for name in engines():
        x, model = clean.copy(), KMeans_class(35, 5, random_state=0, verbose=True, n_threads=2)
        with redirect_stdout(Spoiler()), np.printoptions(threshold=1, edgeitems=1):
            labels = quiet_fit(model, x, w).labels_
        assert 0 <= labels.min() <= labels.max() < 35, name


@races_on_purpose
@pytest.mark.parametrize("target", ["x", "centers_"])
@pytest.mark.parametrize("d", [3, 60])
def test_another_thread_writes_to_the_input(rng, search, d, target):
    x = data(rng, "blobs", 6000, d, np.float32)
    fitted = KMeans_class(35, 1, n_threads=2).fit(x)
    array, stop = x if target == "x" else fitted.centers_, threading.Event()
    clean = array.copy()

    def scribble():
        while not stop.is_set():
            spoil(rng, array)
            time.sleep(1e-5)
            array[:] = clean
            time.sleep(2e-4)

    calls = [lambda: fitted.predict(x)]
    if target == "x":
        model = KMeans_class(35, 3, init="k-means++", tol=1e-9, n_threads=2)
        calls.append(lambda: quiet_fit(model, x).labels_)
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(scribble)
        try:
            for call in calls * 8:
                with suppress(ValueError):  # the check may catch a bad cell
                    labels = call()
                    assert 0 <= labels.min() <= labels.max() < 35
        finally:
            stop.set()
        writer.result()
    assert np.array_equal(fitted.predict(x), fitted.labels_)

"""A fit of a memory map keeps within its memory, and the limit never changes a bit."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from makers import assert_same_fit, blobs, plain_build

import kmeans_c
from kmeans_c import KMeans_class
from kmeans_c._engine import budget, machine, seeding

MB = 1 << 20
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")


def mapped(folder, x):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


def peak_of(call, *arguments):
    """The engine takes its buffers from Python and NumPy, so tracemalloc sees them all."""
    tracemalloc.start()
    try:
        return call(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("weighted", "options"),
    [
        (False, {"init": "random", "n_init": 2, "tol": 1e-9}),
        (True, {"init": "random"}),
        (True, {"init": "k-means++", "metric": "cosine"}),
        (True, {"init": "k-means||"}),
        (True, {"max_samples": 1000}),
        (False, {"init": "k-means++", "refine": True}),
        (False, {"init": [[0, 0], [1e6, 0], [1e6, 1], [1e6, 2]]}),
    ],
)
def test_long_tables_keep_to_max_memory(tmp_path, weighted, options):
    x = blobs(1_000_000, 2)[0].astype(np.float32)
    x[::1000] = 0
    weights = np.arange(len(x)) % 3 if weighted else None
    expected = KMeans_class(4, 2, random_state=0, **options).fit(x, weights)
    model = KMeans_class(4, 2, random_state=0, max_memory=2 * MB, **options)
    x = mapped(tmp_path, x)
    assert peak_of(model.fit, x, weights)[1] <= 2 * MB
    assert_same_fit(model, expected)
    labels, peak = peak_of(model.predict, x)
    assert peak <= 2 * MB
    assert np.array_equal(labels, expected.labels_)


@pytest.mark.parametrize(("n", "d", "k"), [(300_000, 3, 100), (100_000, 24, 20), (40_000, 96, 90)])
def test_copies_and_bounds_shrink_to_fit(tmp_path, n, d, k):
    x = mapped(tmp_path, np.random.default_rng(0).integers(256, size=(n, d), dtype=np.uint8))
    expected, free = peak_of(KMeans_class(k, 4, init="k-means++", random_state=0).fit, x)
    for cap in (int(share * free) for share in (0.35, 0.6, 0.9)):
        model = KMeans_class(k, 4, init="k-means++", random_state=0, max_memory=cap, n_threads=8)
        assert peak_of(model.fit, x)[1] <= cap
        assert_same_fit(model, expected)


def test_temporary_files_have_no_name_and_labels_outlive_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    x, truth = blobs(50_000, 2)
    labels = KMeans_class(4, init=x[:4], max_memory=MB).fit_predict(x)
    assert isinstance(labels, np.memmap)
    assert np.array_equal(labels, truth)
    assert sys.platform == "win32" or not list(tmp_path.iterdir())


def test_a_cap_below_the_centres_is_refused():
    with pytest.raises(ValueError, match="max_memory=1,000,000, but 100 centres of 1,000 columns"):
        KMeans_class(100, max_memory=10**6).fit(np.eye(100, 1000))


def test_only_large_jobs_ask_what_is_free(monkeypatch):
    asked = []
    monkeypatch.setattr(machine, "free_memory", lambda: asked.append(1) or 16 * MB)
    KMeans_class().fit(blobs()[0]).predict(blobs()[0])
    assert not asked
    tight = budget.Budget(10**7, 8)
    assert (tight.spills, tight.room(), tight.threads(64)) == (True, 0, 1)
    monkeypatch.setattr(machine, "free_memory", lambda: 30 * MB)
    monkeypatch.setattr(machine, "cpus", lambda: 8)
    assert budget.Budget(10**7, 8).threads(None) == 2  # a second stack fits in half, a third not


def test_rows_with_weight_are_found_across_pieces(rng):
    weights = (rng.random(4 * seeding.PIECE) < 0.001) * 1.0
    weights[seeding.PIECE : 2 * seeding.PIECE] = 0
    everyone = seeding.sample(len(weights), len(weights), weights, rng)
    assert np.array_equal(everyone, np.flatnonzero(weights))


@linux_only
@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, 8000 * 1024),
        ({"cgroup": "0::/\n", "memory.max": "max\n", "memory.current": "5\n"}, 8000 * 1024),
        ({"cgroup": "0::/\n", "memory.max": "900\n", "memory.current": "950\n"}, 0),
        (
            {
                "cgroup": "0::/pod/job\n",
                "pod/job/memory.max": "max\n",
                "pod/memory.max": "9000\n",
                "pod/memory.current": "8000\n",
                "pod/memory.stat": "anon 4700\nfile 3300\nactive_file 300\ninactive_file 2000\n",
            },
            3300,  # shared memory counts as a file, but cannot be dropped
        ),
        (
            {
                "cgroup": "5:cpu:/\n4:memory:/docker/unseen\n",
                "memory/memory.limit_in_bytes": "7000\n",
                "memory/memory.usage_in_bytes": "3000\n",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 500\n",
            },
            4500,
        ),
    ],
)
def test_free_memory_follows_the_container(monkeypatch, files, free):
    system = {f"/sys/fs/cgroup/{name}": text for name, text in files.items()}
    system["/proc/self/cgroup"] = files.get("cgroup", "")
    system["/proc/meminfo"] = "MemTotal:   9000 kB\nMemFree:   10 kB\nMemAvailable:    8000 kB\n"
    monkeypatch.setattr(machine, "_text", lambda path: system.get(path, ""))
    assert machine.free_memory() == free


CAP = 96 * MB
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({cap}, {cap}))
import numpy as np
import kmeans_c

x = np.load("x.npy", mmap_mode="r")
try:
    np.array(x)
    sys.exit("the cap is not enforced")
except MemoryError:
    pass
model = kmeans_c.KMeans_class(4, 2, init="k-means++", random_state=0).fit(x)
np.savez("out", centers=model.centers_, fitted=model.labels_[-8:], predicted=model.predict(x)[-8:])
"""


@linux_only
@plain_build
@pytest.mark.skipif(
    bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="its allocator alone exceeds the cap"
)
def test_a_file_four_times_the_process_limit(tmp_path):
    tile, truth = blobs(1 << 16, 8)
    tile = tile.astype(np.float32)
    shape = (4 * CAP // tile.nbytes * len(tile), 8)
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, shape)
    x.reshape(-1, *tile.shape)[:] = tile
    assert x.nbytes == 4 * CAP
    del x
    home = str(Path(kmeans_c.__file__).parent.parent)
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": home, "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", CAPPED.format(cap=CAP)]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    (tmp_path / "x.npy").unlink()
    assert done.returncode == 0, done.stderr
    with np.load(tmp_path / "out.npz") as out:
        # Whole copies of the tile have exactly its means.
        expected = KMeans_class(4, init=tile[:4]).fit(tile).centers_[truth[-8:]]
        assert np.array_equal(out["centers"][out["fitted"]], expected)
        assert np.array_equal(out["predicted"], out["fitted"])

"""Time fits of a file under a memory cap, and of 10 million rows on a local Dask cluster.

    python -m benchmarks.large [file] [cluster] [default] [costs] [--seeds 3]

Needs Linux, scikit-learn, distributed and dask-ml. Every Lloyd job is 20 epochs from the same rows.
"""

import argparse
import math
import os
import pickle
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import machine, report
from kmeans_c import KMeans_class

Lines = Iterator[dict[str, str]]

EPOCHS = 20
FILES = [(8_000_000, 16, 32), (1_000_000, 128, 100)]  # rows, columns, K
PARTITIONS, PARTITION, COLUMNS, K = 10, 1_000_000, 16, 32
SHAPE = f"{PARTITIONS * PARTITION:,} x {COLUMNS}, K={K}, {PARTITIONS} partitions"
BILLION, WORKERS = 10**9, 100


def blobs(n: int, d: int, k: int, seed: int) -> np.ndarray:
    """Float32 rows from 2K overlapping Gaussians, which 20 epochs do not settle."""
    middles = np.random.default_rng(0).normal(size=(2 * k, d)).astype(np.float32) * (8 / d**0.5)
    rng = np.random.default_rng([1, seed])
    return middles[rng.integers(2 * k, size=n)] + rng.standard_normal((n, d), np.float32)


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def lloyd(model: Any, x: Any) -> float:
    seconds, _ = timed(model.fit, x)
    if model.n_iter_ != EPOCHS:
        raise RuntimeError(f"{type(model).__name__} stopped after {model.n_iter_} epochs")
    return seconds


def ours_on_file(path: Path, k: int, cap: int | None) -> float:
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    x = np.load(path, mmap_mode="r")
    return lloyd(KMeans_class(k, EPOCHS, init=x[:k]), x)


def sklearn_in_memory(path: Path, k: int) -> float:
    from sklearn.cluster import KMeans

    x = np.load(path)
    return lloyd(KMeans(k, init=x[:k].copy(), max_iter=EPOCHS, tol=0, copy_x=False), x)


def apart(call: Callable[..., float], *arguments: Any) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(call, *arguments).result()


def file_lines() -> Lines:
    for n, d, k in FILES:
        with tempfile.TemporaryDirectory() as folder:
            path, cap = Path(folder, "x.npy"), n * d  # a quarter of its 4nd bytes
            x = np.lib.format.open_memmap(path, "w+", np.float32, (n, d))
            for seed, part in enumerate(np.split(x, 50)):
                part[:] = blobs(len(part), d, k, seed)
            x.flush()
            # kmeans_c never calls OpenBLAS, which reserves 40 MB of the cap for each thread.
            with patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):
                capped, free = (apart(ours_on_file, path, k, limit) for limit in (cap, None))
            theirs = apart(sklearn_in_memory, path, k)
        yield {
            "File": f"{n:,} x {d}, K={k}, {x.nbytes / 1e6:,.0f} MB",
            "Cap on the process": f"{cap / 1e6:,.0f} MB",
            "scikit-learn in memory (s)": f"{theirs:.2f}",
            "Capped (s)": f"{capped:.2f}",
            "Ratio": report.ratio_text(theirs / capped),
            "Without a cap (s)": f"{free:.2f}",
        }


@contextmanager
def rows_on_cluster() -> Iterator[Any]:
    """The rows, made and held by one worker process for each core."""
    import dask
    import dask.array as da
    import distributed

    with (
        distributed.LocalCluster(
            n_workers=machine.usable_cores(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster),
    ):
        made = (dask.delayed(blobs)(PARTITION, COLUMNS, K, seed) for seed in range(PARTITIONS))
        x = da.concatenate([da.from_delayed(each, (PARTITION, COLUMNS), "f4") for each in made])
        x = x.persist()
        distributed.wait(x)
        yield x


def tiny_partitions(count: int) -> Any:
    import dask.array as da

    return da.from_array(blobs(count * K, COLUMNS, K, 0), (K, -1)).persist()


def cluster_lines() -> Lines:
    from dask_ml.cluster import KMeans

    with rows_on_cluster() as x:
        init = x[:K].compute()
        models = KMeans(K, init=init, max_iter=EPOCHS, tol=0), KMeans_class(K, EPOCHS, init=init)
        for model in (KMeans(K, init=init, max_iter=1), KMeans_class(K, 1, init=init)):
            model.fit(x)  # imports, and Numba's compiling, are not timed
        theirs, ours = (lloyd(model, x) for model in models)  # both leave their labels lazy
    yield {
        "Lloyd job on the cluster": SHAPE,
        "dask-ml (s)": f"{theirs:.2f}",
        "kmeans_c (s)": f"{ours:.2f}",
        "Ratio": report.ratio_text(theirs / ours),
    }


def default_lines(seeds: int) -> Lines:
    with rows_on_cluster() as x:
        seconds, default = timed(KMeans_class(K, random_state=0).fit, x)
    # k-means|| gives the cluster's bits in memory too, where further seeds take less time.
    rows = np.concatenate([blobs(PARTITION, COLUMNS, K, seed) for seed in range(PARTITIONS)])

    def total(init: Any, first: int) -> float:
        fits = (KMeans_class(K, init=init, random_state=seed) for seed in range(first, seeds))
        return sum(model.fit(rows).inertia_ for model in fits)

    excess = (default.inertia_ + total("k-means||", 1)) / total("k-means++", 0) - 1
    yield {
        "Default fit on the cluster": SHAPE,
        "Epochs": str(default.n_iter_),
        "Time (s)": f"{seconds:.2f}",
        f"Sum of squares over k-means++ in memory, {seeds} seeds": f"{excess:+.2%}",
    }


def cost_lines() -> Lines:
    from distributed import get_task_stream

    with rows_on_cluster() as x:
        model, tiny = KMeans_class(K, 1, init=x[:K].compute()), tiny_partitions(200)
        out = len(pickle.dumps(epoch_job(model)))
        model.fit(tiny)  # the workers' imports are not timed
        upkeep = timed(model.fit, tiny)[0] / (4 * 200)  # with the survey, labels and inertia
        model.epochs = 7
        with get_task_stream() as stream:
            seconds, _ = timed(model.fit, x)
    tasks = [task for task in stream.data if "kmeans-pass" in str(task["key"])]
    spans = [span for task in tasks for span in task["startstops"] if span["action"] == "compute"]
    work = float(np.median([span["stop"] - span["start"] for span in spans]))
    back, parts = max(task["nbytes"] for task in tasks), BILLION // PARTITION
    epoch = math.ceil(parts / WORKERS) * work + parts * upkeep
    moved = (WORKERS * out + parts * back) / 1e6
    for name, figure in {
        SHAPE: f"{1e3 * seconds * PARTITIONS / len(tasks):.0f} ms",
        f"A worker's time for a partition of {PARTITION:,} rows": f"{1e3 * work:.0f} ms",
        "The cluster's time for a tiny partition": f"{1e3 * upkeep:.1f} ms",
        "Sent to each worker": f"{out / 1e3:.1f} kB",
        "Returned by each partition": f"{back / 1e3:.1f} kB",
        f"**Estimate** for a billion rows on {WORKERS} workers": f"{epoch:.1f} s, {moved:.0f} MB",
    }.items():
        yield {"Each epoch": name, "Cost": figure}


def epoch_job(model: KMeans_class) -> Any:
    """What an epoch sends out, as a scheduler receives it."""
    import dask.array

    jobs = []

    def spy(graph: Any, keys: Any, **options: Any) -> Any:
        tasks = dict(graph.__dask_graph__())
        jobs.extend(job for key, job in tasks.items() if str(key).startswith("kmeans-job"))
        return dask.get(tasks, keys)

    with dask.config.set(scheduler=spy):
        model.fit(dask.array.from_array(model.init))
    return jobs[1]  # the first is the survey


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="the tables to print; by default all")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    tables = {
        "file": file_lines(),
        "cluster": cluster_lines(),
        "default": default_lines(options.seeds),
        "costs": cost_lines(),
    }
    if unknown := set(options.parts) - set(tables):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    # Every fit of a peer runs in a child process, which must not inherit a handicap.
    fair = machine.environment(machine.usable_cores(), None)
    os.environ.clear()
    os.environ.update(fair)
    versions = [f"{name} {machine.version(name)}" for name in ("scikit-learn", "dask", "dask-ml")]
    print(f"{machine.cpu_name()}, {machine.usable_cores()} cores; {', '.join(versions)}")
    for name in options.parts or tables:
        print(f"\n{report.table(list(tables[name]))}", flush=True)


if __name__ == "__main__":
    main()

"""Time fits of a file under a memory cap, and of 10 million rows on a local Dask cluster.

    python -m benchmarks.large [file] [cluster] [--seeds 3]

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
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import machine, report
from kmeans_c import KMeans_class

Lines = Iterator[dict[str, str]]

EPOCHS = 20
FILES = [(8_000_000, 16, 32), (1_000_000, 128, 100)]  # rows, columns, K
ROWS, COLUMNS, K = 10_000_000, 16, 32
PARTITION = 1_000_000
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


def cluster_lines(seeds: int) -> Lines:
    import dask
    import dask.array as da
    import distributed
    from dask_ml.cluster import KMeans

    cores, count = machine.usable_cores(), ROWS // PARTITION
    with (
        distributed.LocalCluster(
            n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        made = (dask.delayed(blobs)(PARTITION, COLUMNS, K, seed) for seed in range(count))
        x = da.concatenate([da.from_delayed(each, (PARTITION, COLUMNS), "f4") for each in made])
        x = x.persist()
        init, tiny = x[:K].compute(), da.from_array(blobs(count * K, COLUMNS, K, 0), (K, -1))
        for model in (KMeans(K, init=init, max_iter=1), KMeans_class(K, 1, init=init)):
            model.fit(tiny)  # imports, and Numba's compiling, are not timed
        distributed.wait(x)

        def line(name: str, value: str) -> dict[str, str]:
            return {f"{ROWS:,} x {COLUMNS}, K={K}, {count} partitions, {cores} workers": name} | {
                "Figure": value
            }

        # Both leave their labels lazy.
        theirs = lloyd(KMeans(K, init=init, max_iter=EPOCHS, tol=0), x)
        ours = lloyd(KMeans_class(K, EPOCHS, init=init), x)
        yield line("Lloyd job, dask-ml", f"{theirs:.2f} s")
        yield line("Lloyd job, kmeans_c", f"{ours:.2f} s, {report.ratio_text(theirs / ours)}")

        passes = EPOCHS + 3  # the survey, the final labels and the inertia
        with distributed.get_task_stream(client) as stream:
            KMeans_class(K, 5, init=init).fit(x)
        tasks = [task for task in stream.data if "kmeans-pass" in str(task["key"])]
        spans = [s for task in tasks for s in task["startstops"] if s["action"] == "compute"]
        work = float(np.median([span["stop"] - span["start"] for span in spans]))
        back = max(task["nbytes"] for task in tasks)
        out = len(pickle.dumps(epoch_job(tiny, init)))
        many = da.from_array(blobs(200 * K, COLUMNS, K, 0), (K, -1)).persist()
        upkeep = timed(KMeans_class(K, 1, init=init).fit, many)[0] / (4 * 200)
        yield line("One pass", f"{1e3 * ours / passes:.0f} ms")
        yield line(f"A worker's time for {PARTITION:,} rows, each pass", f"{1e3 * work:.0f} ms")
        yield line("The cluster's time for a tiny partition, each pass", f"{1e3 * upkeep:.1f} ms")
        yield line("Sent to each worker, each epoch", f"{out / 1e3:.1f} kB")
        yield line("Returned by each partition, each epoch", f"{back / 1e3:.1f} kB")

        seconds, default = timed(KMeans_class(K, random_state=0).fit, x)
        yield line(f"Default fit, {default.n_iter_} epochs", f"{seconds:.2f} s")

    # k-means|| gives the cluster's bits in memory too, where further seeds take less time.
    rows = np.concatenate([blobs(PARTITION, COLUMNS, K, seed) for seed in range(count)])
    parallel, plain = (
        [KMeans_class(K, init=name, random_state=seed).fit(rows).inertia_ for seed in range(seeds)]
        for name in ("k-means||", "k-means++")
    )
    if parallel[0] != default.inertia_:
        raise RuntimeError("the cluster's fit differs from that in memory")
    excess = sum(parallel) / sum(plain) - 1
    yield line(f"Its sum of squares over k-means++ in memory, {seeds} seeds", f"{excess:+.2%}")

    parts = BILLION // PARTITION
    epoch = math.ceil(parts / WORKERS) * work + parts * upkeep
    moved = (WORKERS * out + parts * back) / 1e6
    yield line(
        f"*Estimate* for a billion rows on {WORKERS} workers",
        f"{epoch:.1f} s and {moved:.0f} MB an epoch",
    )


def epoch_job(x: Any, init: np.ndarray) -> Any:
    """What an epoch sends out, as a scheduler receives it."""
    import dask

    jobs = []

    def spy(graph: Any, keys: Any, **options: Any) -> Any:
        tasks = dict(graph.__dask_graph__())
        jobs.extend(job for key, job in tasks.items() if str(key).startswith("kmeans-job"))
        return dask.get(tasks, keys)

    with dask.config.set(scheduler=spy):
        KMeans_class(K, 1, init=init).fit(x)
    return jobs[1]  # the first is the survey


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="file, cluster, or by default both")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    tables = {"file": file_lines(), "cluster": cluster_lines(options.seeds)}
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

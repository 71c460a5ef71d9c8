"""Everything besides the four jobs: distance matrices, small calls, import time and scaling.

Each section yields the lines of one table. Its functions of a workload, a seed and a thread count
are prepared and timed like a contestant's jobs.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import machine, report, workloads
from benchmarks.contestants import FAISS, OURS, SKLEARN, as_float32
from benchmarks.jobs import Settings
from benchmarks.measure import Call, Prepare, Result, Trial, measure
from benchmarks.workloads import Workload

Lines = Iterator[dict[str, str]]

DISTANCE_SHAPES = {
    "narrow": "uniform-100000x3-k64-f64-s0",
    "wide": "uniform-4000x768-k256-f64-s0",
}
SMALL_GROUPS = "clustered-200000x4-k3-f64-s0"
ROWS_PER_GROUP = 100
IMPORT_RUNS = 15
TIME_IMPORTS = """
from time import perf_counter
start = perf_counter()
import numpy
middle = perf_counter()
import kmeans_c
print(middle - start, perf_counter() - middle)
"""


def run(prepare: Prepare, workload: str, settings: Settings, old_openblas: bool = False) -> Result:
    try:
        workloads.load(workload)
    except workloads.MissingDataError as error:
        return Result(error=f"skipped: {error}")
    trial = Trial(prepare, workload, settings.threads, settings.budget, settings.timeout)
    return measure(trial, machine.environment(settings.threads, settings.simd, old_openblas))


def in_turns(settings: Settings, *runs: Callable[[], Result]) -> list[Result]:
    """Give each run's best result over the rounds."""
    rounds = [[one() for one in runs] for _ in range(settings.rounds)]
    return [min(tries, key=lambda r: r.seconds or math.inf) for tries in zip(*rounds, strict=True)]


def compare(results: dict[str, Result]) -> dict[str, str]:
    """Give the cells for two results: each one's time, and the first over the second."""
    first, second = (result.seconds for result in results.values())
    cells = {
        f"{title} (ms)": result.error or report.time_text(result)
        for title, result in results.items()
    }
    return cells | {"Ratio": report.ratio_text(first / second if first and second else None)}


def scipy_cdist(workload: Workload, seed: int, threads: int) -> Call:
    from scipy.spatial.distance import cdist

    return partial(cdist, workload.x, workload.starts(seed))


def our_transform(workload: Workload, seed: int, threads: int) -> Call:
    return partial(OURS.fitted(workload.starts(seed), threads).transform, workload.x)


def our_pairwise(workload: Workload, seed: int, threads: int) -> Call:
    from kmeans_c import pairwise_distances

    return partial(pairwise_distances, workload.x, workload.starts(seed))


def distances(settings: Settings) -> Lines:
    """Distance from every row to K rows. SciPy's `cdist` uses one thread."""
    for label, name in DISTANCE_SHAPES.items():
        calls = (scipy_cdist, our_transform, our_pairwise)
        theirs, *ours = in_turns(settings, *(partial(run, call, name, settings) for call in calls))
        for call, result in zip(("transform", "pairwise_distances"), ours, strict=True):
            times = compare({"cdist": theirs, "kmeans_c": result})
            yield {"Call": f"{call}, {label}", "Data": name, **times}


def faiss_one_row(workload: Workload, seed: int, threads: int) -> Call:
    return partial(FAISS.fitted(workload.starts(seed)).search, as_float32(workload.x[:1]), 1)


def our_one_row(workload: Workload, seed: int, threads: int) -> Call:
    return partial(OURS.fitted(workload.starts(seed), threads).predict, workload.x[:1])


def each_group(job: Prepare, workload: Workload, seed: int, threads: int) -> Call:
    """Do `job` on every small group of rows in turn."""
    groups = np.split(workload.x, len(workload.x) // ROWS_PER_GROUP)
    fits = [job(replace(workload, x=group), seed, threads) for group in groups]
    return lambda: [fit() for fit in fits]


def small(settings: Settings) -> Lines:
    """Calls whose cost is mostly overhead: one row at a time, and 2,000 fits of 100 rows each."""
    contests = [
        ("one-row predict", name, FAISS, faiss_one_row, our_one_row)
        for name in ("iris", "noise", "sift")
    ]
    for peer, job in ((FAISS, "lloyd"), (SKLEARN, "default")):
        fits = (partial(each_group, getattr(entrant, job)) for entrant in (peer, OURS))
        contests.append((f"small fits, {job}", SMALL_GROUPS, peer, *fits))
    for call, name, peer, theirs, ours in contests:
        first, second = in_turns(
            settings,
            partial(run, theirs, name, settings, peer.old_openblas),
            partial(run, ours, name, settings),
        )
        times = compare({"Peer": first, "kmeans_c": second})
        yield {"Call": call, "Data": name, "Peer": peer.name, **times}


def imports(settings: Settings) -> Lines:
    """What `import kmeans_c` adds once NumPy is loaded, over NumPy's own import time."""
    env = machine.environment(settings.threads, settings.simd)
    processes = [machine.run_python(["-c", TIME_IMPORTS], env) for _ in range(IMPORT_RUNS)]
    if any(process.returncode for process in processes):
        yield {"kmeans_c": "cannot be imported"}
        return
    numpy, ours = np.array([process.stdout.split() for process in processes], float).min(axis=0)
    yield compare({"kmeans_c": Result(ours), "NumPy": Result(numpy)})


def thread_scaling(settings: Settings) -> Lines:
    """Our Lloyd job on one thread and on more."""
    more = replace(settings, threads=max(2, settings.threads))
    for name in ("pixels", "cities", "flights", "noise", "sift", "fashion", "gpt2", "glosses"):
        runs = (partial(run, OURS.lloyd, name, s) for s in (replace(settings, threads=1), more))
        alone, shared = in_turns(settings, *runs)
        yield {"Workload": name, **compare({"1 thread": alone, f"{more.threads} threads": shared})}


def ten_fits(workload: Workload, seed: int, threads: int) -> Call:
    """As long as one fit of ten times the rows, so no likelier to catch a quiet moment."""
    fit = OURS.lloyd(workload, seed, threads)

    def call() -> None:
        for _ in range(10):
            fit()

    return call


def row_scaling(settings: Settings) -> Lines:
    """Our Lloyd job on ten times the rows. A ratio of 10 is linear. 1x is a mean of ten fits."""
    for pattern, rows in (
        ("uniform-{}x3-k64-f32-s0", 500_000),
        ("uniform-{}x32-k100-f32-s0", 100_000),
        ("heavy-{}x256-k256-f32-s0", 20_000),
    ):
        few, many = in_turns(
            settings,
            partial(run, ten_fits, pattern.format(rows), settings),
            partial(run, OURS.lloyd, pattern.format(10 * rows), settings),
        )
        few = replace(few, seconds=few.seconds and few.seconds / 10)
        growth = many.peak_bytes / few.peak_bytes if many.peak_bytes and few.peak_bytes else None
        yield {
            "Data": pattern.format(rows),
            **compare({"10x the rows": many, "1x": few}),
            "10x memory": report.memory_text(many),
            "1x memory": report.memory_text(few),
            "Memory ratio": report.ratio_text(growth),
        }


SECTIONS = {
    "distances": distances,
    "small": small,
    "import": imports,
    "threads": thread_scaling,
    "rows": row_scaling,
}


def section(name: str, settings: Settings) -> str:
    lines = SECTIONS[name]
    return f"## {name}\n\n{lines.__doc__}\n\n{report.table(list(lines(settings)))}"

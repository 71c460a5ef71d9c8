"""`refine` against breathing k-means, ten restarts of scikit-learn, and FAISS on one column.

Run `python -m benchmarks.refine [NAME or CSV ...]`. The peers take minutes on the large workloads.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import machine, workloads
from benchmarks.measure import timed
from benchmarks.report import milliseconds, table
from kmeans_c import KMeans_class

DEFAULT = ["pixels", "cities", "flights", "pq", "iris", "line"]
SMALL_ROWS, SMALL_SEEDS = 10_000, 20  # larger tables get one seed
# The least known sums of squares, by file name and K. docs/refine.md gives the sources.
PUBLISHED = {
    "iris": {2: 152.34795, 3: 78.85144, 4: 57.22847, 5: 46.44618, 6: 39.03999}
    | {7: 34.29823, 8: 29.98894, 9: 27.78609, 10: 25.83405},
    "ruspini": {8: 6149.639},
    "glass": {6: 72.9647},
    "liver": {20: 80044.73},
    "gr202": {10: 3792.49, 20: 1523.51, 25: 1085.56, 30: 799.311},
    "gr666": {10: 224183, 20: 106276, 50: 35179.5},
}

Fit = Callable[[np.ndarray, int, int], np.ndarray]  # rows, K and a seed give labels


def ours(x: np.ndarray, k: int, seed: int, effort: int = 1) -> np.ndarray:
    return KMeans_class(k, refine=effort, random_state=seed).fit(x).labels_


def plain(x: np.ndarray, k: int, seed: int) -> np.ndarray:
    return KMeans_class(k, sys.maxsize, random_state=seed).fit(x).labels_


def breathing(x: np.ndarray, k: int, seed: int) -> np.ndarray:
    from bkmeans import BKMeans

    return BKMeans(n_clusters=k, random_state=seed).fit(x).labels_


def restarts(x: np.ndarray, k: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=10, random_state=seed).fit(x).labels_


def faiss_line(x: np.ndarray, k: int, seed: int) -> np.ndarray:
    import faiss

    values, centers = np.ascontiguousarray(x[:, 0]), np.empty(k, np.float32)
    faiss.kmeans1d(faiss.swig_ptr(values), len(values), k, faiss.swig_ptr(centers))
    centers.sort()
    return np.searchsorted((centers[1:] + centers[:-1]) / 2, values)


def sum_of_squares(x: np.ndarray, labels: np.ndarray) -> float:
    """About each cluster's own mean, in float64."""
    total, sizes = 0.0, np.maximum(np.bincount(labels), 1)
    for column in x.T:
        total += np.square(column - (np.bincount(labels, column) / sizes)[labels]).sum()
    return total


def run(fit: Fit, x: np.ndarray, k: int, seeds: int) -> tuple[float, float]:
    """The mean time and the mean sum of squares."""
    runs = [timed(partial(fit, x, k, seed)) for seed in range(seeds)]
    seconds, labels = zip(*runs, strict=True)
    return np.mean(seconds), np.mean([sum_of_squares(x, each) for each in labels])


def cases(source: str) -> Iterator[tuple[str, np.ndarray, int]]:
    if source == "line":
        yield source, np.random.default_rng(0).standard_normal((10**6, 1), np.float32), 32
    elif source.endswith(".csv") or source == "iris":
        name = Path(source).stem
        x = workloads.load(name).x if source == "iris" else np.loadtxt(source, delimiter=",")
        for k in PUBLISHED.get(name, [10]):
            yield name, x, k
    else:
        workload = workloads.load(source)
        yield source, workload.x, workload.k


def compare(name: str, x: np.ndarray, k: int, effort: int) -> dict[str, str]:
    """One line of the table. Its percentages are above the published value, or the best peer's."""
    peers = {"bkmeans": breathing, "scikit-learn": restarts}
    peers = {"FAISS": faiss_line} if x.shape[1] == 1 else peers
    seeds, results = SMALL_SEEDS if len(x) <= SMALL_ROWS else 1, {}
    for title, fit in {"Lloyd": plain, "refine": ours, **peers}.items():
        fit(x[:99], 2, 0)  # imports are not timed
        results[title] = run(fit, x, k, seeds)
    if least := PUBLISHED.get(name, {}).get(k):
        results[f"refine={effort}"] = run(partial(ours, effort=effort), x, k, 1)
    least = least or min(results[peer][1] for peer in peers)
    line = {"Data": name, "K": str(k)}
    for title in ["Lloyd", "refine", f"refine={effort}", "bkmeans", "scikit-learn", "FAISS"]:
        line[title] = ""
        if title in results:
            seconds, total = results[title]
            line[title] = f"{milliseconds(seconds)} ({100 * (total / least - 1):+z.3f}%)"
    fastest = min(results[peer][0] for peer in peers)
    return line | {"Speed": f"{fastest / results['refine'][0]:.1f}x"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=DEFAULT, help="workloads, 'line', or files")
    parser.add_argument("--effort", type=int, default=1000, help="for the published optima")
    options = parser.parse_args()
    if os.environ.keys() & {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}:  # these slow the peers
        command = [sys.executable, "-m", "benchmarks.refine", *sys.argv[1:]]
        os.execve(sys.executable, command, machine.environment(machine.usable_cores(), None))
    found = (case for source in options.sources for case in cases(source))
    print(table([compare(*case, options.effort) for case in found]))


if __name__ == "__main__":
    main()

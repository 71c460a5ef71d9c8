"""Time choose_k, silhouette and cosine against their peers, and count how often K is right.

    python -m benchmarks.selection [accuracy] [choose] [silhouette] [cosine]

Each contestant runs in its own process, as in `python -m benchmarks`.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks import machine, report
from benchmarks.calls import Lines, compare, run
from benchmarks.contestants import FAISS, LLOYD_EPOCHS, OURS, as_float32
from benchmarks.jobs import Settings
from benchmarks.measure import Call
from benchmarks.workloads import Workload

KS = range(2, 11)
SETS = 100


def blobs(seed: int, apart: float) -> tuple[np.ndarray, int]:
    """2 to 10 normal blobs of 15 to 400 rows and spreads of 0.6 to 1, in 2 to 50 columns."""
    from kmeans_c import pairwise_distances

    rng = np.random.default_rng(seed)
    k = int(rng.choice(KS))
    centers = rng.normal(size=(k, rng.choice([2, 3, 5, 10, 50])))
    centers *= apart / pairwise_distances(centers)[np.triu_indices(k, 1)].min()
    labels = np.repeat(range(k), np.exp(rng.uniform(np.log(15), np.log(400), k)).astype(int))
    noise = rng.normal(size=(len(labels), centers.shape[1]))
    return centers[labels] + rng.uniform(0.6, 1, k)[labels, None] * noise, k


def accuracy(settings: Settings) -> Lines:
    """Generated sets, of 100, on which each rule gives the true K."""
    from kmeans_c import choose_k

    for apart in (5, 6, 8):
        right = np.zeros(3, int)
        for seed in range(SETS):
            x, k = blobs(seed, apart)
            choice = choose_k(x, KS, random_state=0)
            _, _, by_ratio, by_silhouette, _ = np.take(KS, np.argmax(choice.table, axis=0))
            right += np.equal([choice.best_k, by_silhouette, by_ratio], k)
        rules = ("choose_k", "Highest silhouette", "Highest Calinski-Harabasz")
        counts = dict(zip(rules, map(str, right), strict=True))
        yield {"Closest centres": f"{apart} spreads apart", **counts}


def sklearn_loop(workload: Workload, seed: int, threads: int) -> Call:
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    x = workload.x
    return lambda: [silhouette_score(x, KMeans(k, random_state=seed).fit_predict(x)) for k in KS]


def our_choice(workload: Workload, seed: int, threads: int) -> Call:
    from kmeans_c import choose_k

    return partial(choose_k, workload.x, KS, silhouette_rows=None, random_state=seed)


def choose(settings: Settings) -> Lines:
    """K from 2 to 10: a fit and the silhouette of every row, for each."""
    for shape in ("1000x2", "5000x2", "5000x16"):
        name = f"clustered-{shape}-k6-f64-s0"
        results = {"scikit-learn": sklearn_loop, "choose_k": our_choice}
        yield {
            "Data": shape,
            **compare({key: run(f, name, settings) for key, f in results.items()}),
        }


def one_silhouette(ours: bool, workload: Workload, seed: int, threads: int) -> Call:
    from sklearn.metrics import silhouette_score

    from kmeans_c import silhouette

    labels = OURS.fitted(workload.starts(seed), threads).predict(workload.x)
    return partial(silhouette if ours else silhouette_score, workload.x, labels)


def silhouette(settings: Settings) -> Lines:
    """One silhouette of 8 clusters."""
    for shape in ("10000x2", "10000x16", "8000x128", "5000x768", "3000x3072"):
        name = f"clustered-{shape}-k8-f64-s0"
        results = {
            title: run(partial(one_silhouette, title == "kmeans_c"), name, settings)
            for title in ("scikit-learn", "kmeans_c")
        }
        yield {"Data": shape, **compare(results)}


def unit(x: np.ndarray) -> np.ndarray:
    return as_float32(x / np.linalg.norm(x, axis=1, keepdims=True))


def faiss_spherical(workload: Workload, seed: int, threads: int) -> Call:
    """FAISS is given its rows at length one, untimed."""
    return FAISS.fit(
        Workload(workload.name, unit(workload.x), workload.k),
        unit(workload.starts(seed)),
        spherical=True,
        niter=LLOYD_EPOCHS,
        max_points_per_centroid=len(workload.x) // workload.k + 1,
    )


def our_cosine(workload: Workload, seed: int, threads: int) -> Call:
    starts = workload.starts(seed)
    return OURS.fit(workload, threads, init=starts, epochs=LLOYD_EPOCHS, metric="cosine")


def cosine(settings: Settings) -> Lines:
    """20 epochs by direction from the same rows, then a label for every row."""
    results = {
        "FAISS spherical": run(faiss_spherical, "gpt2", settings, FAISS.old_openblas),
        "kmeans_c": run(our_cosine, "gpt2", settings),
    }
    yield {"Data": "gpt2", **compare(results)}


SECTIONS = {lines.__name__: lines for lines in (accuracy, choose, silhouette, cosine)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    names = parser.parse_args().sections or SECTIONS
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")
    settings = Settings(machine.usable_cores(), simd=None, budget=0.4, timeout=60)
    print(f"{machine.cpu_name()}, {settings.threads} threads")
    for lines in map(SECTIONS.__getitem__, names):
        print(f"\n{lines.__doc__}\n\n{report.table(list(lines(settings)))}", flush=True)


if __name__ == "__main__":
    from benchmarks import selection  # other processes cannot find functions in __main__

    selection.main()

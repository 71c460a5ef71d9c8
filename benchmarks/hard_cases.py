"""Try kmeans_c and six other libraries on the awkward inputs of tests/awkward.py.

Each library runs in a process of its own, which is started again after a crash. It gets the
case's starting centres if there are any, and otherwise seeds itself, with k-means++ if it can.
"""

import re
import signal
import sys
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks import machine
from benchmarks.contestants import as_float32
from benchmarks.report import table

sys.path.append(str(machine.CHECKOUT / "tests"))
import awkward
from awkward import Case
from makers import distances

EPOCHS = 100
SLACK = 1e-6  # float32's rounding of a centre or a distance is not held against anyone
PATIENCE = 60  # seconds for one case
# The centres, and each set of labels that the library offers: from its fit, and from predicting.
Answer = tuple[np.ndarray, list[np.ndarray]]


def ours(case: Case) -> Answer:
    from kmeans_c import KMeans_class

    init = "k-means++" if case.init is None else case.init
    model = KMeans_class(case.K, EPOCHS, init=init, random_state=0).fit(case.x, case.weights)
    return model.centers_, [model.labels_, model.predict(case.x)]


def estimator(module: str, case: Case) -> Answer:
    init = "k-means++" if case.init is None else case.init
    model = import_module(module).KMeans(case.K, init=init, max_iter=EPOCHS, tol=0, random_state=0)
    model.fit(case.x, sample_weight=case.weights)
    return model.cluster_centers_, [model.labels_, model.predict(case.x)]


def faiss(case: Case) -> Answer:
    x, model = as_float32(case.x), import_module("faiss").Kmeans(case.x.shape[1], case.K)
    model.cp.niter = EPOCHS
    weights, init = (None if a is None else as_float32(a) for a in (case.weights, case.init))
    model.train(x, weights, init)
    return model.centroids, [model.assign(x)[1]]


def scipy(case: Case) -> Answer:
    from scipy.cluster import vq

    start, method = (case.K, "++") if case.init is None else (case.init, "matrix")
    centers, labels = vq.kmeans2(case.x, start, EPOCHS, minit=method, rng=0)
    return centers, [labels, vq.vq(case.x, centers)[0]]


def opencv(case: Case) -> Answer:
    import cv2

    cv2.setRNGSeed(0)
    labels, flags = None, cv2.KMEANS_PP_CENTERS
    if case.init is not None:  # it takes labels, not centres
        labels = distances(case.x, case.init).argmin(axis=1).astype(np.int32)[:, None]
        flags = cv2.KMEANS_USE_INITIAL_LABELS
    stop = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, EPOCHS, 0)
    _, labels, centers = cv2.kmeans(as_float32(case.x), case.K, labels, stop, 1, flags)
    return centers, [labels.ravel()]


def mlpack(case: Case) -> Answer:
    start = {"kmeans_plus_plus": True}
    if case.init is not None:
        start = {"initial_centroids": case.init.astype(np.float64)}
    output = import_module("mlpack").kmeans(
        clusters=case.K,
        input_=case.x.astype(np.float64),
        max_iterations=EPOCHS,
        labels_only=True,
        copy_all_inputs=True,
        seed=1,
        **start,
    )
    return output["centroid"], [output["output"].ravel().astype(np.int64)]


LIBRARIES = {
    "kmeans_c": ours,
    "scikit-learn": partial(estimator, "sklearn.cluster"),
    "intelex": partial(estimator, "sklearnex.cluster"),
    "FAISS": faiss,
    "SciPy": scipy,
    "OpenCV": opencv,
    "mlpack": mlpack,
}


def with_nan(d: int) -> Case:
    case = awkward.changed_blobs(lambda x: x, np.float64)(d)
    case.x[777, 3] = np.nan
    return replace(case, groups=None)


CASES = {
    **awkward.CASES,
    "Blobs x 1e200": awkward.changed_blobs(lambda x: x * 1e200, np.float64),
    "Blobs x 1e-200": awkward.changed_blobs(lambda x: x * 1e-200, np.float64),
    "One NaN": with_nan,
}


def verdict(library: str, case: Case) -> str:
    if case.weights is not None and library in ("SciPy", "OpenCV", "mlpack"):
        return "no weights"
    try:
        centers, labellings = LIBRARIES[library](case)
    except ImportError:
        return "not installed"
    except Exception:
        return "error"
    if np.isnan(case.x).any():
        return "**wrong**"
    # A power of two changes no comparison, and keeps the judge's own squares in range.
    if not 1e-100 < (largest := float(np.abs(case.x).max())) < 1e100:
        unit = 2.0 ** np.frexp(largest)[1]
        case, centers = replace(case, x=case.x / unit), centers.astype(np.float64) / unit
    wrong = any(awkward.faults(case, centers, labels, SLACK) for labels in labellings)
    return "**wrong**" if wrong else "right"


def serve(library: str, first: int) -> None:
    for make in list(CASES.values())[first:]:
        signal.alarm(PATIENCE)
        print(f"\nverdict: {verdict(library, make(0))}", flush=True)


def verdicts(library: str) -> list[str]:
    found: list[str] = []
    env = machine.environment(1, None, old_openblas=library == "FAISS")
    while len(found) < len(CASES):
        call = f"from benchmarks.hard_cases import serve; serve({library!r}, {len(found)})"
        process = machine.run_python(["-c", call], env)
        if process.returncode == 1:  # the judge failed, not the library
            raise RuntimeError(process.stderr.decode())
        found += re.findall(r"^verdict: (.*)$", process.stdout.decode(), re.MULTILINE)
        if len(found) < len(CASES):
            found.append("**hangs**" if process.returncode == -signal.SIGALRM else "**crash**")
    return found


def main() -> None:
    columns = {"Input": list(CASES), **{library: verdicts(library) for library in LIBRARIES}}
    print(table([{key: column[i] for key, column in columns.items()} for i in range(len(CASES))]))


if __name__ == "__main__":
    main()

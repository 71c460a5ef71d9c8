"""The longest stretch of a fit and a predict in which Ctrl-C would go unheard. Needs Unix."""

import signal
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.report import milliseconds, table
from kmeans_c import KMeans_class

SHAPES = [(20_000_000, 2, 50), (2_000_000, 32, 200), (200_000, 768, 500), (60_000, 8, 30_000)]


def longest_silence(call: Callable[[], object]) -> float:
    """Python runs a signal's handler exactly where it could raise KeyboardInterrupt."""
    times = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*times, time.perf_counter()]).max()


def fit_and_predict(x: np.ndarray, k: int, init: Any) -> None:
    KMeans_class(k, 3, init=init, tol=1e-9, random_state=0).fit(x).predict(x)


def line(n: int, d: int, k: int) -> dict[str, str]:
    x = np.random.default_rng(0).random((n, d), np.float32)
    starts = {"random": "random", "k-means++": "k-means++", "tied centres": np.zeros((k, d))}
    return {"Shape": f"{n:,} x {d}, K={k:,}"} | {
        f"{name} (ms)": milliseconds(longest_silence(partial(fit_and_predict, x, k, init)))
        for name, init in starts.items()
    }


if __name__ == "__main__":
    print(table([line(*shape) for shape in SHAPES]))

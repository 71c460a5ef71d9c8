"""Time data that blunts a screen, against ordinary values of the same shape.

A cell is the time of a fit of up to ten epochs, over that of overlapping Gaussian blobs.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.measure import timed
from benchmarks.report import milliseconds, table
from kmeans_c import FewDistinctRowsWarning, KMeans_class

SHAPES = [
    (200_000, 2, 64),
    (100_000, 8, 32),
    (40_000, 32, 64),
    (16_000, 128, 128),
    (4_000, 768, 32),
]
EPOCHS = 10
Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def wild_value(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x = x.copy()
    x[rng.integers(len(x)), 0] = 1e30
    return x


CHANGES: dict[str, Change] = {
    "Offset 1e6": lambda x, rng: x + 1e6,
    "Groups at ±1e3": lambda x, rng: x + rng.choice([-1e3, 1e3], (len(x), 1)),
    "Groups at ±1e6": lambda x, rng: x + rng.choice([-1e6, 1e6], (len(x), 1)),
    "One value 1e30": wild_value,
    "One column x1e6": lambda x, rng: x * np.where(np.arange(x.shape[1]), 1, 1e6),
    "Integer grid": lambda x, rng: rng.integers(0, 2 + 32 // x.shape[1], x.shape),
    "One-hot": lambda x, rng: np.eye(x.shape[1])[rng.integers(x.shape[1], size=len(x))],
    "99% one row": lambda x, rng: np.where(rng.random((len(x), 1)) < 0.99, x[0], x),
}


def fit_seconds(x: np.ndarray, k: int, repeats: int, **options: Any) -> float:
    model = KMeans_class(k, EPOCHS, random_state=0, **options)
    return min(timed(lambda: model.fit(x))[0] for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--init", default="random", choices=["random", "k-means++"])
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", FewDistinctRowsWarning)
    options = {"repeats": args.repeats, "init": args.init, "n_threads": args.threads}
    lines = []
    for n, d, k in SHAPES:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((n, d)) + rng.standard_normal((k, d))[rng.integers(k, size=n)]
        for dtype in (np.float32, np.float64):
            ordinary = fit_seconds(x.astype(dtype), k, **options)
            line = {"Shape": f"{n:,} x {d}, K={k}, {dtype.__name__}"}
            line["Ordinary, ms"] = milliseconds(ordinary)
            for name, change in CHANGES.items():
                seconds = fit_seconds(change(x, rng).astype(dtype), k, **options)
                line[name] = f"{seconds / ordinary:.1f}x"
            lines.append(line)
    print(table(lines))


if __name__ == "__main__":
    main()

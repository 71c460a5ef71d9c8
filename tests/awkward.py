"""Inputs that k-means libraries get wrong, with their right answers.

test_hard_cases.py holds kmeans_c to them, and benchmarks/hard_cases.py tries other libraries.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from makers import blobs, col, distances


@dataclass(frozen=True)
class Case:
    x: np.ndarray
    K: int
    init: np.ndarray | None = None  # otherwise k-means++, or a library's own default
    groups: np.ndarray | None = None  # the right clusters, in any numbering
    centers: np.ndarray | None = None  # the right centres, in any order, to a millionth
    inertia: float | None = None
    weights: np.ndarray | None = None
    tol: float = 0.0
    few_rows: bool = False  # fewer distinct rows than K


def same_groups(a, b):
    a, b = np.asarray(a, np.int64), np.asarray(b, np.int64)
    return len(np.unique(a * (b.max() + 1) + b)) == len(np.unique(a)) == len(np.unique(b))


def faults(case, centers, labels, slack=0.0):
    """What is wrong with an answer, if a tie may go either way and values may be `slack` off."""
    if not np.isfinite(centers).all() or labels.min() < 0:
        return ["not finite"]
    table, found = distances(case.x, centers), []
    own = table[np.arange(len(labels)), labels]
    if (own > (1 + slack) * table.min(axis=1)).any():
        found.append("labels are not the nearest centres")
    if case.groups is not None and not same_groups(labels, case.groups):
        found.append("wrong clusters")
    if case.centers is not None:
        gaps = distances(case.centers, centers).min(axis=1)
        if (gaps > 1e-6 * np.linalg.norm(case.centers, axis=1)).any():
            found.append("wrong centres")
    if case.inertia is not None:
        allowed = 1e-5 * case.inertia + slack**2 * np.sum(case.x**2, dtype=np.float64)
        if abs(np.sum(own**2) - case.inertia) > allowed:
            found.append("wrong inertia")
    return found


def enlarged(case, d, times=200):
    """The same case with its rows repeated, and columns of zeros up to d; for d=0, as it is."""
    if d == 0:
        return case

    def widened(a):
        return None if a is None else np.pad(a, [(0, 0), (0, d - a.shape[1])])

    return replace(
        case,
        x=widened(np.tile(case.x, (times, 1))),
        init=widened(case.init),
        centers=widened(case.centers),
        groups=None if case.groups is None else np.tile(case.groups, times),
        weights=None if case.weights is None else np.tile(case.weights, times),
        inertia=case.inertia and case.inertia * times,
    )


def changed_blobs(change, dtype):
    def make(d):
        x, groups = blobs(1200 if d else 4000, d or 40)
        x = change(x).astype(dtype)
        return Case(x, 4, x[:4], groups)

    return make


def small_offset(d):
    x = col(1e5 + np.array([0, 1, 2, 10, 11, 12]), np.float32)
    return enlarged(Case(x, 2, groups=np.arange(6) // 3, inertia=4), d)


def two_scales(d):
    x = col([0, 0, 1, 1, 1e5, 1e5, 1e5 + 1, 1e5 + 1], np.float32)
    return enlarged(Case(x, 4, groups=np.arange(8) // 2, inertia=0), d)


def two_cities(d):
    cities = np.array([[40.71, -74.01], [34.05, -118.24]])[np.arange(2000) % 2]
    x = (cities + 0.02 * np.random.default_rng(0).standard_normal((2000, 2))).astype(np.float32)
    return enlarged(Case(x, 16, x[:16], tol=1e-7), d, 1)


def wild_cell(d):
    x, groups = blobs(1200 if d else 4000, d or 40)
    x[4, -1], groups[4] = 1e30, 4
    x = x.astype(np.float32)
    return Case(x, 5, x[:5], groups)


def long_sums(d):
    x = col([0.1, 0.3, 10.1, 10.3], np.float32)
    case = Case(x, 2, x[[0, 2]], np.arange(4) // 2, col([0.2, 10.2]), 0.04)
    return enlarged(case, d, 500) if d else enlarged(case, 1, 500_000)


def rare_rows(d):
    x = np.repeat([[0.0, 0], [4, 4], [-4, -4]], [196, 2, 2], axis=0)
    return enlarged(Case(x, 3, inertia=0), d, 6)


def three_values(weighted):
    def make(d):
        w = np.linspace(0.1, 0.9, 9) if weighted else None
        x = col([0.1, 0.7, 1e3 / 3] * 3)
        return enlarged(Case(x, 5, None, np.arange(9) % 3, None, 0, w, few_rows=True), d)

    return make


def equal_rows(d):
    return enlarged(Case(np.full((7, 2), 0.1), 5, inertia=0, few_rows=True), d)


def empty_clusters(d):
    case = Case(col([0, 10, 15, 25]), 4, col([35, 10, 5, 40]), np.arange(4), inertia=0)
    return enlarged(case, d)


def ten_outliers(d):
    n = 4000 if d else 20_000
    x = np.random.default_rng(0).standard_normal((n, d or 2)).astype(np.float32)
    groups = np.arange(n) % (n // 10) == 77
    x[groups] += 1000
    return Case(x, 2, groups=groups)


def far_apart(x):
    return x + np.where(np.arange(len(x))[:, None] % 4 < 2, -1e6, 1e6)


# Each takes a number of columns, or 0 for the case as it was first met.
CASES: dict[str, Callable[[int], Case]] = {
    "Six values near 1e5, float32": small_offset,
    "Blobs + 1e6, float32": changed_blobs(lambda x: x + 1e6, np.float32),
    "Blobs + 1.7e9": changed_blobs(lambda x: x + 1.7e9, np.float64),
    "Blobs x 1e6 + 1.7e18": changed_blobs(lambda x: x * 1e6 + 1.7e18, np.float64),
    "Blobs at -1e6 and +1e6, float32": changed_blobs(far_apart, np.float32),
    "0, 1, 1e5 and 1e5 + 1, float32": two_scales,
    "Places in two cities, float32": two_cities,
    "Blobs x 1e25, float32": changed_blobs(lambda x: x * 1e25, np.float32),
    "Blobs x 1e-25, float32": changed_blobs(lambda x: x * 1e-25, np.float32),
    "One cell of 1e30, float32": wild_cell,
    "Two million rows, float32": long_sums,
    "Two rare rows among 200": rare_rows,
    "Three distinct rows, K=5": three_values(weighted=False),
    "Three distinct weighted rows, K=5": three_values(weighted=True),
    "All rows equal, K=5": equal_rows,
    "Starts that leave clusters empty": empty_clusters,
    "Ten outliers in 20,000": ten_outliers,
}

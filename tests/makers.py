"""What the tests share: seeded data, a way to pick the engine, and bit-for-bit comparison."""

import os
import warnings
from contextlib import contextmanager

import numpy as np
import pytest

from kmeans_c import FewDistinctRowsWarning, KMeans_class, reference
from kmeans_c._engine import plan
from kmeans_c._engine.simd import dispatch

SEARCHES = tuple(plan.SEARCHES)
LEVELS = tuple(dispatch.available())
RESULTS = ("centers_", "labels_", "inertia_", "n_iter_", "converged_")
KINDS = (
    *("normal", "blobs", "grid", "rounded", "heavy", "offset", "apart"),
    *("wild_cell", "wild_column", "mixed_scales", "constant_columns", "subnormal"),
)


@contextmanager
def using(search=None, level=None):
    """Force a search, an instruction set or both, and afterwards put back what was in use."""
    before = plan.forced, dispatch.level()
    plan.forced = search or plan.forced
    dispatch.use(level or before[1])
    try:
        yield
    finally:
        plan.forced = before[0]
        dispatch.use(before[1])


def engines(searches=SEARCHES, levels=LEVELS):
    """Put each pair of search and instruction set in use in turn, and yield its name."""
    for level in levels:
        for search in searches:
            with using(search, level):
                yield f"{search} on {level}"


def col(values, dtype=np.float64):
    return np.array(values, dtype)[:, None]


def blobs(n=4000, d=40, seed=0):
    """Four unit Gaussians at least 30 apart, and each row's blob. Row i is in blob i % 4."""
    truth = np.arange(n) % 4
    middles = 30.0 * np.arange(4)[:, None] * (np.arange(d) % 4 == 0)
    return middles[truth] + np.random.default_rng(seed).standard_normal((n, d)), truth


def data(rng, kind, n, d, dtype=np.float64):
    """Rows of one of the KINDS, each of which strains another part of the engine."""
    x = rng.standard_normal((n, d))
    match kind:
        case "normal":
            pass
        case "blobs":
            x += 6 * rng.standard_normal((5, d))[rng.integers(5, size=n)]
        case "grid":
            x = rng.integers(-2, 3, (n, d))
        case "rounded":  # mostly zeros, and ties that only rounding breaks
            x = np.round(x, 1) * (rng.random((n, d)) < 0.4)
        case "heavy":
            x = rng.standard_cauchy((n, d))
        case "offset":
            x += 10.0 ** rng.integers(3, 7 if dtype == np.float32 else 15)
        case "apart":
            x += 10.0 ** rng.integers(2, 7) * rng.choice([-1, 1], (n, 1))
        case "wild_cell":
            x[rng.integers(n), rng.integers(d)] = 10.0 ** rng.integers(8, 38)
        case "wild_column":
            x[:, rng.integers(d)] *= 10.0 ** rng.integers(4, 30)
        case "mixed_scales":
            reach = 35 if dtype == np.float32 else 140
            x *= 10.0 ** rng.integers(-reach, reach, (n, 1) if rng.random() < 0.5 else d)
        case "constant_columns":
            x[:, rng.random(d) < 0.6] = rng.choice([0.1, -1e9, 0])
        case "subnormal":  # one ordinary cell keeps the data within range
            x *= np.finfo(dtype).smallest_subnormal * 2.0 ** rng.integers(0, 40)
            x[0, 0] = 1e-140 if dtype == np.float64 else x[0, 0]
        case _:
            raise ValueError(kind)
    return x.astype(dtype)


def weights(rng, kind, n):
    """None, or "whole", "fractions" (a fifth are zero) or "extreme" (over 250 decades)."""
    if kind is None:
        return None
    result = {
        "whole": rng.integers(0, 4, n).astype(float),
        "fractions": rng.random(n) * (rng.random(n) < 0.8),
        "extreme": rng.random(n) * 10.0 ** rng.integers(-200, 50, n),
    }[kind]
    result[0] = result[0] or 1
    return result


def quiet_fit(model, x, sample_weight=None):
    """For generated data, which may have fewer distinct rows than K."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FewDistinctRowsWarning)
        return model.fit(x, sample_weight)


def assert_same_fit(found, expected, where=""):
    for name in RESULTS:
        a, b = np.asarray(getattr(found, name)), np.asarray(getattr(expected, name))
        if a.dtype != b.dtype or not np.array_equal(a, b):
            np.testing.assert_array_equal(a, b, f"{name} differs: {where}", strict=True)


def assert_matches_reference(x, K, epochs=6, sample_weight=None, **options):
    """Every engine gives the reference's fit, and predicts its labels. Returns that fit."""
    expected = reference.KMeans_class(K, epochs, **options).fit(x, sample_weight)
    for turn, name in enumerate(engines()):
        model = KMeans_class(K, epochs, n_threads=1 + (turn % 7 == 3), **options)
        assert_same_fit(quiet_fit(model, x, sample_weight), expected, name)
        assert np.array_equal(model.predict(x), expected.labels_), name
    return expected


def distances(x, centers):
    """Rule 1 in NumPy, for inputs too large for the reference."""
    x = np.ascontiguousarray(x, np.float64)
    return np.stack([np.sqrt(np.sum((x - c) ** 2, axis=1)) for c in centers.astype(float)], 1)


def with_centers(centers, **options):
    model = KMeans_class(len(centers), **options)
    model.centers_ = centers
    return model


plain_build = pytest.mark.skipif(
    "KMEANS_C_SANITIZE" in os.environ, reason="sanitizers reserve and hold on to memory"
)

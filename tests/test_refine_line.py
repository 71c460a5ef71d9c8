"""On one column, `refine` returns the true optimum."""

from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from scipy import sparse

from kmeans_c import KMeans_class
from kmeans_c._engine.line import Line
from kmeans_c._engine.threads import Team


def exact_cost(x, weights, labels):
    total = Fraction(0)
    for label in set(labels):
        rows = zip(x, weights, labels, strict=True)
        rows = [(Fraction(v), Fraction(w)) for v, w, own in rows if own == label and w]
        if rows:
            total += sum(w * v * v for v, w in rows)
            total -= sum(w * v for v, w in rows) ** 2 / sum(w for _, w in rows)
    return total


def least_costs(x, weights):
    """For each K from 1, by the textbook's table. `x` ascends."""
    n = len(x)
    cost = np.full((n + 1, n + 1), np.inf)
    for i, j in combinations(range(n + 1), 2):
        gaps, w = x[i:j] - x[i], weights[i:j]
        cost[i, j] = w @ (gaps - w @ gaps / w.sum()) ** 2
    best = cost[0]
    for _ in range(n):
        yield best[n]
        best = (best[:, None] + cost).min(axis=0)


@pytest.mark.parametrize("seed", range(12))
def test_equals_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    x = rng.permutation(12)[:6] * 1.0 if seed % 2 else rng.normal(size=6)
    weights = rng.permutation(6) * 1.0 if seed % 3 else np.ones(6)
    for k in (2, 3):
        least = min(exact_cost(x, weights, (0, *rest)) for rest in product(range(k), repeat=5))
        model = KMeans_class(k, refine=True, random_state=0).fit(x, weights if seed % 3 else None)
        assert exact_cost(x, weights, model.labels_) == least


SHAPES = {
    "normal": lambda rng: rng.normal(size=150),
    "even": lambda rng: np.arange(150.0),  # ties everywhere, so no penalty gives most K
    "offset": lambda rng: 1e9 + rng.normal(size=150),
    "far groups": lambda rng: rng.normal(size=150) + 1e9 * rng.integers(-1, 2, size=150),
    "outlier": lambda rng: np.append(rng.normal(size=149) * 1e-100, [-1e40]),
    "geometric": lambda rng: 3.0 ** np.arange(150),
    "heavy tails": lambda rng: rng.standard_cauchy(150) ** 3,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weight_range", [0, 8])
def test_equals_the_plain_table_for_every_k(shape, weight_range):
    rng = np.random.default_rng(0)
    x = np.unique(SHAPES[shape](rng))
    weights = 10 ** (-weight_range * rng.random(len(x)))
    values = Line(x, weights, Team(1))
    for k, least in enumerate(least_costs(x, weights), 1):
        means = values.means(k)
        assert len(means) == k and (np.diff(means) > 0).all()
        labels = np.abs(x[:, None] - means).argmin(axis=1)
        gaps = x - x[np.searchsorted(labels, labels)]
        gaps -= (np.bincount(labels, weights * gaps) / np.bincount(labels, weights))[labels]
        assert weights @ gaps**2 == pytest.approx(least, rel=1e-9, abs=0), k


def test_many_clusters_of_many_values():
    x = np.random.default_rng(0).permutation(60000) + 1e15
    model = KMeans_class(12000, refine=True, init=np.sort(x)[::5], n_threads=1)
    assert model.fit(x).inertia_ == 12000 * 10


def test_storage_and_start_do_not_matter():
    x = np.random.default_rng(0).integers(-50, 200, size=(3000, 1))
    least = KMeans_class(17, refine=True, random_state=0).fit(x).inertia_
    for seed, other in enumerate([x.astype(np.float32), sparse.csr_matrix(x), x * 1.0], 1):
        model = KMeans_class(17, refine=True, random_state=seed).fit(other)
        assert model.inertia_ == pytest.approx(least, rel=1e-9)

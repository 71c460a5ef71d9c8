"""Random cases against the reference. A seed fixes a case, so a mismatch can be run again alone.

python tests/differential.py small 100000
python tests/differential.py blocks 1000
"""

import argparse
import sys

import numpy as np
from makers import (
    KINDS,
    LEVELS,
    SEARCHES,
    assert_same_fit,
    data,
    distances,
    quiet_fit,
    using,
    weights,
)
from scipy import sparse

from kmeans_c import KMeans_class, reference


class WholeArrayReference(reference.KMeans_class):
    """Rule 2 for all dense rows at once, which makes many blocks and many centres affordable."""

    def _labels(self, rows, centers):
        labels = distances(rows, centers).argmin(axis=1)
        return labels * rows.any(axis=1) if self.metric == "cosine" else labels


def pick(rng, *options):
    return options[rng.integers(len(options))]


def shape(rng, size):
    """Rows, columns and K. Each is now and then large enough to straddle tiles."""
    if size == "blocks":
        d = pick(rng, 1, 2, 2, 3, 3, 4, 5, 8, 9, 16, 17, 33, 70)
        n = rng.integers(2100, 5000) if d < 9 else rng.integers(1100, 1100 + 8000 // d)
        return n, d, int(rng.integers(2, pick(rng, 6, 20, 70)))
    d = pick(rng, 1, 2, 3, 4, 5, 8, 9) if rng.random() < 0.97 else pick(rng, 16, 17, 33, 130)
    n = rng.integers(1, 13 if rng.random() < 0.95 else 70)
    return n, d, int(rng.integers(1, 1 + min(n, 4 if rng.random() < 0.9 else 18)))


def make_case(rng, size):
    n, d, K = shape(rng, size)
    x = data(rng, pick(rng, *KINDS), n, d, pick(rng, np.float32, np.float64))
    w = weights(rng, pick(rng, None, None, None, "whole", "fractions", "extreme"), n)
    options = {
        "epochs": rng.integers(1, 6),
        "tol": pick(rng, 0, 0, 0, 1e-2),
        "random_state": int(rng.integers(2**32)),
    }
    if rng.random() < 0.15 and np.abs(x).max(axis=1).min() > np.float64(1e-140):
        options["metric"] = "cosine"
    # The reference draws by distance slowly: for k-means++, and once rows begin to repeat.
    draws = K <= 4 if size == "small" else K <= 3 or len(np.unique(x, axis=0)) > 4 * K
    if not draws or rng.random() < 0.25:
        options["init"] = x[rng.integers(n, size=K)]
    elif K <= 4:
        options["init"], options["n_init"] = pick(rng, "random", "k-means++"), pick(rng, 1, 1, 1, 2)
    if w is None and rng.random() < 0.05:
        options["max_samples"] = rng.integers(max(K, n // 2), n + 1)
    layouts = [np.asarray, np.asarray, np.asfortranarray]
    layout = pick(rng, *layouts, *[sparse.csr_array] * (size == "small" or K <= 5))
    return layout(x), w, {"K": K, **options}


def compare(size, seed):
    """Try the planned search and each forced one. Returns False if the data is out of range."""
    rng = np.random.default_rng([seed, size == "blocks"])
    x, w, options = make_case(rng, size)
    whole = size == "blocks" and not sparse.issparse(x)
    expected = (WholeArrayReference if whole else reference.KMeans_class)(**options).fit(x, w)
    for search in (None, *SEARCHES):
        level, threads = pick(rng, *LEVELS), pick(rng, 1, 2, 3, 8) if size == "blocks" else 1
        where = f"{size} {seed}: {search} on {level}, {threads} threads"
        with using(search, level):
            try:
                model = quiet_fit(KMeans_class(n_threads=threads, **options), x, w)
            except ValueError as error:
                if "spreads over only" in str(error):  # a sample of subnormal rows, say
                    return False
                raise
            assert_same_fit(model, expected, where)
            assert np.array_equal(model.predict(x), expected.labels_), where
    return True


def main():
    parser = argparse.ArgumentParser(description="Compare random cases with the reference.")
    parser.add_argument("size", choices=["small", "blocks"])
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    seed, matched, mismatched = args.first, 0, 0
    while matched + mismatched < args.count:
        try:
            matched += compare(args.size, seed)
        except Exception as error:
            print(f"seed {seed}: {error!r}", flush=True)
            mismatched += 1
        seed += 1
    print(f"seeds {args.first} to {seed - 1}: {matched:,} matched, {mismatched} did not")
    return mismatched > 0


if __name__ == "__main__":
    sys.exit(main())

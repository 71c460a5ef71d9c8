"""Seeded results have the recorded bits on every platform, instruction set and search.

The inputs come from whole numbers and IEEE arithmetic alone: normal draws would go through the C
library's logarithm, whose last bit varies. A digest may change only when the rules do.
"""

import hashlib

import numpy as np
import pytest
from makers import SEARCHES, using

from kmeans_c import KMeans_class

PLUS = {"init": "k-means++"}
COSINE = {"metric": "cosine"}

# rows, columns, type, traits of the data, options
CASES = {
    "narrow": (2500, 3, "f8", "", {"K": 19}),
    "narrow32": (2500, 2, "f4", "weights", {"K": 33, **PLUS}),
    "ties": (1500, 4, "u1", "", {"K": 17, "n_init": 2}),
    "middling": (900, 21, "f4", "far", {"K": 35, **PLUS}),
    "wide": (400, 141, "f8", "weights", {"K": 21, "tol": 1e-3, **PLUS}),
    "cosine": (700, 7, "f8", "weights", {"K": 9, **COSINE}),
    "cosine32": (400, 67, "f4", "", {"K": 18, **COSINE, **PLUS}),
    "sample": (2000, 5, "f8", "", {"K": 7, "max_samples": 300}),
    "sparse": (600, 90, "f8", "sparse weights", {"K": 19, **PLUS}),
    "sparse32": (600, 50, "f4", "sparse", {"K": 6, **COSINE}),
}
RECORDED = {
    "narrow": "433bcc83e16b6a5c",
    "narrow32": "2fb4e0ae17bab0a1",
    "ties": "c0e4a79bd7047be8",
    "middling": "5692bc94d6b8da93",
    "wide": "efd216db585e5504",
    "cosine": "d68bf6017b005c59",
    "cosine32": "c8d464cd47a4e729",
    "sample": "1e4da8fd4d2781b1",
    "sparse": "0cd38347b38dd928",
    "sparse32": "a9c130ae7cf05aca",
}


def draw(n, d, dtype, traits):
    """Overlapping clumps, and their weights."""
    rng = np.random.RandomState(n + d)

    def whole(limit, *shape):
        return rng.randint(limit, size=shape, dtype=np.int64)

    x = (whole(9000, 12, d)[whole(12, n)] + whole(5000, n, d) - whole(5000, n, d)) / 997
    if dtype == "u1":
        x = np.abs(x)
    if "far" in traits:
        x[::2] += 1e5
    x = x.astype(dtype)
    if "sparse" in traits:
        x = pytest.importorskip("scipy.sparse").csr_array(x * (whole(8, n, d) == 0))
    return x, whole(50, n) / 7 if "weights" in traits else None


def digest(name):
    *data, options = CASES[name]
    x, weights = draw(*data)
    model = KMeans_class(epochs=12, random_state=5, n_threads=3, **options).fit(x, weights)
    results = model.centers_, model.labels_, model.inertia_, model.n_iter_
    results += model.predict(x), model.transform(x[:50])
    bits = b"".join(np.asarray(result, "<f8").tobytes() for result in results)
    return hashlib.sha256(bits).hexdigest()[:16]


@pytest.mark.parametrize("name", CASES)
def test_results_have_the_recorded_bits(name, level):
    for search in [None, *SEARCHES]:
        with using(search):
            assert digest(name) == RECORDED[name], f"search {search}"

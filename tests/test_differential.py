"""A quick, seeded slice of the random comparison with the reference."""

import pytest

pytest.importorskip("scipy")
from differential import compare


@pytest.mark.parametrize(("size", "count"), [("small", 400), ("blocks", 6)])
def test_random_cases(size, count):
    assert sum(compare(size, seed) for seed in range(count)) > 0.8 * count

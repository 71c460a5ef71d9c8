"""Fixtures that run a test on every search method and instruction set. Data is in makers.py."""

import signal

import numpy as np
import pytest
from makers import LEVELS, SEARCHES, using


def pytest_configure():
    """A shell's background jobs ignore Ctrl-C, and tests that wait for one would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=SEARCHES)
def search(request):
    """Each search in turn. While one is forced, `n_threads` is obeyed however small the input."""
    with using(search=request.param):
        yield request.param


@pytest.fixture(params=LEVELS)
def level(request):
    """Each instruction set that this machine runs."""
    with using(level=request.param):
        yield request.param


@pytest.fixture
def engine(search, level):
    """Every pair of the two. To reuse costly set-up, loop over `makers.engines()` instead."""
    return search, level


@pytest.fixture(scope="session")
def iris():
    """scikit-learn's copy, which the lesson uses. It is read-only."""
    x = pytest.importorskip("sklearn.datasets").load_iris().data
    x.flags.writeable = False
    return x


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _restore_engine():
    """A test that fails inside `engines()` must not leave its choice to the next."""
    with using():
        yield

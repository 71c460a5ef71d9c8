"""All randomness: the starting rows of a fit, and the sample of `max_samples`."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._engine.budget import Budget
from kmeans_c._engine.potential import Potential, flag_words
from kmeans_c._engine.rows import Rows
from kmeans_c._engine.search.base import Search

Indices = NDArray[np.int64]
Random = Any  # np.random itself, a RandomState or a Generator

REDRAWS = 8
PIECE = 1 << 15
_idle = threading.local()


class Seeded:
    """Lends the generator that `random_state` stands for, in a `with` block.

    Making a RandomState costs several whole fits of iris, so each thread reseeds one it has used.
    """

    def __init__(self, random_state: Any) -> None:
        self.random_state = random_state

    def __enter__(self) -> Random:
        if self.random_state is None:
            return np.random
        if not isinstance(self.random_state, int):
            return self.random_state
        self.lent = vars(_idle).pop("generator", None) or np.random.RandomState()
        self.lent.seed(self.random_state)
        return self.lent

    def __exit__(self, *error: object) -> None:
        if isinstance(self.random_state, int):
            _idle.generator = self.lent


def default_trials(k: int) -> int:
    return 2 + int(math.log(k))


def potential(search: Search, trials: int, budget: Budget | None = None) -> Potential:
    n, empty = search.rows.n, budget.empty if budget else np.empty
    return Potential(search, trials, empty(n), empty(flag_words(n, trials), np.uint64))


def pieces(values: NDArray[Any]) -> list[NDArray[Any]]:
    """Views of a per-row array, so short that what NumPy makes from one takes no real memory."""
    return [values[start : start + PIECE] for start in range(0, len(values), PIECE)]


def _population(n: int, weights: NDArray[np.float64] | None) -> int:
    return n if weights is None else int(np.count_nonzero(weights))


def _with_weight(ranks: Indices, weights: NDArray[np.float64] | None) -> Indices:
    """The rows that have these ranks among those of positive weight."""
    if weights is None:
        return ranks
    if len(weights) <= PIECE:
        return np.flatnonzero(weights)[ranks]
    parts = pieces(weights)
    before = np.cumsum([0, *map(np.count_nonzero, parts)])
    homes, rows = before.searchsorted(ranks, "right") - 1, np.empty_like(ranks)
    for home in set(homes.tolist()):
        here = homes == home
        rows[here] = home * PIECE + np.flatnonzero(parts[home])[ranks[here] - before[home]]
    return rows


def plus_plus(state: Potential, k: int, trials: int, rng: Random, step: Any = None) -> Indices:
    """Greedy k-means++. It uses the generator as scikit-learn's does, and so picks the same rows.

    Once distinct rows have run out, the first is repeated. `step` is called after each pick.
    """
    chances = rng.random(1 + (k - 1) * trials)
    state.restart()
    picks = []
    for part in np.split(chances, range(1, len(chances), trials)) if step else [chances]:
        picks += state.pick(part)
        if step:
            step("seeding")
    return np.array(picks + picks[:1] * (k - len(picks)), np.int64)


def at_random(
    rows: Rows, k: int, rng: Random, new_state: Callable[[int, int], Potential]
) -> Indices:
    """The lesson's draw. Picks that repeat a value are drawn again, a few times; any left after
    that are drawn by squared distance from the others, which finds even one rare row.

    Only then is `new_state(trials, picks)` called.
    """
    population = _population(rows.n, rows.weights)
    integers = rng.integers if hasattr(rng, "integers") else rng.randint
    picks, seen, pending = np.empty(k, np.int64), set(), list(range(k))
    for _ in range(1 + REDRAWS):
        picks[pending] = drawn = _with_weight(integers(population, size=len(pending)), rows.weights)
        repeats = []
        for place, row in zip(pending, rows.take(drawn) + 0.0, strict=True):  # -0.0 becomes 0.0
            value = row.tobytes()
            if value in seen:
                repeats.append(place)
            seen.add(value)
        pending = repeats
        if not pending:
            return picks
    state = new_state(1, k)
    for row in np.delete(picks, pending):
        state.add(row)
    found = state.pick(rng.random(len(pending)))
    picks[pending] = picks[0]
    picks[pending[: len(found)]] = found
    return picks


def sample(n: int, count: int, weights: NDArray[np.float64] | None, rng: Random) -> Indices:
    """Up to `count` distinct rows of positive weight, in order, each as likely as any other."""
    n = _population(n, weights)
    # A Generator draws these in time and memory that follow `count`; a RandomState shuffles all n.
    own = np.random.default_rng(int(rng.random() * 2**53))
    chosen = np.sort(own.choice(n, min(count, n), replace=False, shuffle=False))
    return _with_weight(chosen, weights)

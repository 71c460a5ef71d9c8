"""k-means|| (Bahmani and others, 2012): starting rows from a few passes, whatever K is.

Each round draws 2K candidates by weight times squared distance to those so far. Greedy k-means++
then picks K of them, with each weighted by the rows nearest it. A row's random number follows
from its index and every merge is exact, so the picks do not depend on how the rows are divided.
"""

import operator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kmeans_c._checks import Floats
from kmeans_c._engine import plan, seeding
from kmeans_c._engine.rows import Centers
from kmeans_c._metrics import Euclidean
from kmeans_c._parts import Part, Parts, Top
from kmeans_c._progress import Step
from kmeans_c._table import Table

if TYPE_CHECKING:
    from kmeans_c._fit import Settings

ROUNDS = 5
EXTRA_TRIALS = 4  # times k-means++'s usual number: on so few rows they cost next to nothing


def _nominate(candidates: Floats | None, count: int, seed: int, part: Part) -> Top:
    """Sequential Poisson sampling (Ohlsson, 1998): the rows with the greatest mass / uniform.

    It needs no total, and so no second pass. Roots keep the product within float64.
    """
    rows = part.rows
    keys = 1 - np.random.Generator(np.random.PCG64(seed).advance(part.first)).random(rows.n)
    np.sqrt(np.divide(1 if rows.weights is None else rows.weights, keys, out=keys), out=keys)
    if candidates is not None:
        keys *= np.sqrt(part.squares(Centers(candidates)).clip(0))
    place = max(rows.n - count, 0)
    which = np.flatnonzero((keys >= np.partition(keys, place)[place]) & (keys > 0))
    which = which[np.argsort(-keys[which], kind="stable")[:count]]
    return Top.of(part, count, which, keys[which], np.zeros_like(which))


def _weigh(candidates: Floats, heaviest: float, units: int, part: Part) -> NDArray[np.int64]:
    """The weight nearest each candidate. Whole units add up alike in any order."""
    totals, weights = np.zeros(len(candidates), np.int64), part.rows.weights
    shares = np.ceil((np.ones(1) if weights is None else weights) / heaviest * units).astype(
        np.int64
    )
    np.add.at(totals, part.labels(Centers(candidates)), shares)
    return totals


def _candidates(data: Parts, k: int, rng: seeding.Random, step: Step | None) -> Floats:
    """Distinct rows. Where repeats crowd out the rest, rounds go on until there are K."""
    found: dict[bytes, Floats] = {}
    candidates, rounds = None, 0
    while rounds < ROUNDS or len(found) < k:
        job, known = partial(_nominate, candidates, 2 * k, int(rng.random() * 2**53)), len(found)
        for row in data.gather(job, Top.merge).values:
            found.setdefault((row + 0.0).tobytes(), row)  # -0.0 becomes 0.0
        if len(found) == known:
            break
        candidates, rounds = np.array(list(found.values())), rounds + 1
        if step:
            step("seeding")
    assert candidates is not None
    return candidates


def _choose(data: Parts, candidates: Floats, k: int, rng: seeding.Random) -> Floats:
    job = partial(_weigh, candidates, data.heaviest, 2 ** (62 - data.n.bit_length()))
    weights = data.gather(job, operator.add).clip(1).astype(np.float64)
    metric = Euclidean() if data.metric.unit_centers else data.metric  # already of length one
    rows = metric.rows(Table(candidates, "x", data.flat, None), data.team, weights)
    trials, room = EXTRA_TRIALS * seeding.default_trials(k), plan.room(rows.n, rows.d)
    search = metric.search(rows, trials, k, room, seeding=True)(rows, room)
    return candidates[seeding.plus_plus(seeding.potential(search, trials), k, trials, rng)]


def starts(data: Parts, settings: Settings, rng: seeding.Random) -> list[Floats]:
    """The starting centres of every run. They are rows of positive weight."""
    k, runs = settings.k, range(settings.n_init)
    return [_choose(data, _candidates(data, k, rng, settings.step), k, rng) for _ in runs]

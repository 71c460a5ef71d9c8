"""Escapes a local optimum by moving the least useful centre to where the error is greatest."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmeans_c._engine import distance, lloyd
from kmeans_c._engine.rows import Centers

if TYPE_CHECKING:
    from kmeans_c._engine.seeding import Random
    from kmeans_c._fit import Problem, Settings


def refine(
    problem: Problem, data: lloyd.LocalPass, centers: Centers, settings: Settings, rng: Random
) -> tuple[lloyd.LocalPass, Centers]:
    """From a fixed point of Lloyd's loop to one that is no worse, and a pass assigned to it."""
    rows, k, least = problem.rows, settings.k, data.inertia(centers)
    while k > 1 and least:
        labels, trial = data.labels(), Centers(centers.array.copy())
        squares = distance.own_squares(rows, centers, labels)
        squares *= 1 if rows.weights is None else rows.weights
        worst = np.bincount(labels, squares, k).argmax()
        gaps = np.array([((trial.array - center) ** 2).sum(1) for center in trial.array], float)
        np.fill_diagonal(gaps, np.inf)
        spare = (gaps.min(1) * np.bincount(labels, rows.weights, k)).argmin()
        trial.array[spare] = rows.take([(squares * (labels == worst)).argmax()])[0]
        lloyd.run(data, trial, settings.epochs)
        if (total := data.inertia(trial)) >= least:
            break
        centers, least = trial, total
    data.collect(centers)
    return data, centers

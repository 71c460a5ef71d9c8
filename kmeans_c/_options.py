"""Options that ``KMeans_class`` and the scikit-learn estimators read in the same way."""

import sys
from typing import Any

from kmeans_c import _checks
from kmeans_c._fit import Settings


def set_refine(settings: Settings, refine: Any) -> None:
    """Record the effort. Refining starts from a run that has converged, however long that takes."""
    if refine is not False:
        settings.refine = 1 if refine is True else _checks.whole(refine, "refine", 0)
    if settings.refine:
        settings.epochs, settings.tol = sys.maxsize, 0.0

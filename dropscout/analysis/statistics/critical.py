"""Critical values, corrected for multiple comparisons and for repeated looks."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from dropscout.analysis.table import Stopping

Floats = NDArray[np.float64]

_NODES = np.linspace(-6, 6, 49)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_DEGREES = np.array([*range(1, 17), 18, 21, 24, 30, 40, 60, 120, 1000])


_SHARES: dict[Stopping, float] = {"fixed": 1.0, "interim": 0.04, "final": 0.92}
"""Haybittle-Peto stopping: early looks are so strict that the last keeps most of the error."""


def tail_at_look(look: int, stopping: Stopping = "fixed") -> float:
    """The chance of error allowed on each side. Over all looks it sums to 5%."""
    return _SHARES[stopping] * 0.025 / max(1, look * (look - 1))


def student_t(tail: float, degrees: float) -> float:
    return float(-special.stdtrit(degrees, tail))


def welch_satterthwaite(total: Floats, seeds: Floats, seeds_per_degree: Floats) -> Floats:
    """The degrees of freedom of a `total` variance, of which only the part from `seeds` is unsure.

    With terms v of d degrees each, `seeds` is sum(v) and `seeds_per_degree` is sum(v / d). Their
    product replaces the usual sum(v^2 / d), as the terms may share one pooled estimate.
    """
    inverse = seeds * seeds_per_degree / np.maximum(total, 1e-100) ** 2
    return np.asarray(1 / np.maximum(inverse, 1e-6))


def dunnett(tail: float, degrees: Floats, comparisons: int, correlation: float) -> Floats:
    """Critical values for the largest of several t statistics that share one arm.

    Degrees of freedom and the correlation are rounded down, which errs on the wide side and lets
    the integrals be cached.
    """
    steps = np.maximum(np.searchsorted(_DEGREES, degrees + 1e-6, side="right") - 1, 0)
    tenths = int(min(correlation, 0.5) * 10 + 1e-6)
    values = np.zeros(len(_DEGREES))
    for step in np.unique(steps):
        values[step] = _dunnett(tail, int(_DEGREES[step]), comparisons, tenths / 10)
    return np.asarray(values[steps])


@lru_cache(maxsize=4096)
def _dunnett(tail: float, degrees: int, comparisons: int, correlation: float) -> float:
    single = student_t(tail, degrees)
    if comparisons == 1:
        return single
    # The answer lies between one comparison's value and Bonferroni's.
    candidates = np.geomspace(single, student_t(tail / comparisons, degrees), 10)
    scale = np.sqrt(special.chdtri(degrees, special.ndtr(_NODES)) / degrees)
    limit = candidates[:, None, None] * scale[:, None] + np.sqrt(correlation) * _NODES
    exceeded = -np.expm1(comparisons * special.log_ndtr(limit / np.sqrt(1 - correlation)))
    tails = np.maximum(exceeded @ _WEIGHTS @ _WEIGHTS, 1e-300)
    return float(np.exp(np.interp(-np.log(tail), -np.log(tails), np.log(candidates))))

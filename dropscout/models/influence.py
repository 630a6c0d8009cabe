"""Each example's influence on a metric that is not a mean over examples, such as F1.

The score plus an example's influence is its pseudo-value. The mean of those is the score, and
their variance over their count is the score's variance, also for a paired difference. So the
analysis can treat them as it treats each example's accuracy.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
GROUPS = 100
"""The jackknife computes the metric at most this many times."""


def jackknife(score: Callable[..., float], columns: Sequence[NDArray[Any]]) -> Floats:
    """Leaves out one example at a time or, where too many differ, one group at a time."""
    count = len(columns[0])
    if count < 2:
        return np.zeros(count)

    def without(left_out: NDArray[np.bool_]) -> float:
        return score(*(column[~left_out] for column in columns))

    if all(column.ndim == 1 for column in columns):
        # Examples that are alike, as those in one cell of a confusion matrix, have one value.
        _, first, alike = np.unique(np.stack(columns, 1), True, True, axis=0)
        if len(first) <= GROUPS:
            scores = np.array([without(np.arange(count) == row) for row in first])
            return _centred(-(count - 1) * scores[alike.ravel()])
    groups = min(GROUPS, count)
    group = fixed_order(count) % groups
    scores = np.array([without(group == index) for index in range(groups)])
    return of_groups(-(groups - 1) * scores[group], group)


def of_groups(means: NDArray[Any], group: NDArray[np.int64]) -> Floats:
    """From the mean of each example's group, which varies less than one example does."""
    return _centred(_centred(means.astype(np.float64)) * np.sqrt(np.bincount(group)[group]))


def on_roc_auc(positive: NDArray[np.bool_], scores: NDArray[Any]) -> Floats:
    """From the share of the other class that each example is ranked rightly against (DeLong)."""
    influence = np.zeros(len(scores))
    for own, signed in (positive, scores), (~positive, -scores):
        others = np.sort(signed[~own])
        beaten = others.searchsorted(signed[own]) + others.searchsorted(signed[own], "right")
        influence[own] = _centred(beaten / (2 * len(others))) / own.mean()
    return influence


def fixed_order(count: int) -> NDArray[np.int64]:
    """The same for every training, so that their groups pair up, and blind to sorted data."""
    return np.random.RandomState(0).permutation(count)


def _centred(values: Floats) -> Floats:
    """A value that is not finite, as when a class's only example is left out, has no influence."""
    finite = np.isfinite(values)
    return np.where(finite, values - (values[finite].mean() if finite.any() else 0), 0)

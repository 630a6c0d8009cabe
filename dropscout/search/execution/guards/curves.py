"""What the shape of learning curves gives away."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import correlation, fmean, median

import numpy as np

from dropscout.search.execution.guards.seen import COMPARED, TELLING_CURVE, Seen
from dropscout.spaces.study import Study
from dropscout.training.protocol import Metric

TRAININGS = 3
STEADY = 0.75
"""The share of a curve's steps that must go one way."""
MOST_EXAMPLES = 20_000
FAR, APART = 0.15, 0.05
"""Distances between a result and its curve, relative to the larger."""
OPPOSED, PAIRS = -0.8, 6
"""A correlation, and the trainings that it takes to show it."""


class Direction:
    """Whether the score gets worse as training goes on, and so has the wrong sign."""

    def __init__(self, study: Study, metric: Metric) -> None:
        self._metric = metric
        self._is_settled = study.search.direction is not None
        self._worsening = 0

    def add(self, new: Seen) -> str | None:
        curve, maximize = new.curve, self._metric.maximize
        gains = [(value - curve[0]) * (1 if maximize else -1) for value in curve]
        self._is_settled |= bool(gains) and max(gains) > 0 and gains[-1] >= 0
        if self._is_settled or len(set(curve)) < TELLING_CURVE:
            return None
        falls = [later < earlier for earlier, later in pairwise(gains)]
        is_steady = fmean(falls) >= STEADY or all(falls[:TELLING_CURVE])
        self._worsening += max(gains) == 0 and is_steady and (maximize or _is_no_loss(new))
        if self._worsening < TRAININGS:
            return None
        last = f"last from {curve[0]:.4g} to {curve[-1]:.4g}"
        if maximize:
            return (
                f"The study maximizes {self._metric.name}, but in every training it falls, {last}, "
                'as a loss does. If it is one, name it, as in model.metric = "val_loss", or set '
                "search.direction; otherwise report the metric itself."
            )
        return (
            f"The study minimizes {self._metric.name}, but in every training it rises, {last}, as "
            "an accuracy or a negated loss does. Give the loss itself, or name the score in "
            "model.metric."
        )


def _is_no_loss(seen: Seen) -> bool:
    """A loss may well rise from its first epoch on, by overfitting, but not as these do."""
    train = [point.train for point in seen.training.curve if point.train is not None]
    if train:
        return train[-1] > train[0]
    return max(seen.curve) < 0 or any(_are_shares(seen.curve, whole) for whole in (1, 100))


def _are_shares(values: Sequence[float], whole: int) -> bool:
    """Whether each is a count over one number of examples, and not merely rounded."""
    shares = np.unique(values)[: 2 * TELLING_CURVE] / whole
    if max(values) > whole or all(round(value, 5) == value for value in values):
        return False
    sizes = np.arange(1, MOST_EXAMPLES)[:, None]
    counts = sizes * shares
    return bool((abs(counts - counts.round()) <= 1e-7 * sizes).all(1).any())


class MixedMetrics:
    """Whether the objective reports one quantity and returns another."""

    def __init__(self) -> None:
        self._is_settled = False
        self._pairs: list[tuple[float, float]] = []
        self._all_far = True
        self._scored_anew: set[bool | None] = set()

    def add(self, new: Seen) -> str | None:
        curve, score = new.curve, new.score
        self._is_settled |= score in curve or len(self._pairs) == COMPARED
        if self._is_settled or len(set(curve)) < TRAININGS:
            return None
        self._pairs.append((score, curve[-1]))
        self._all_far &= _distance(score, min(max(score, min(curve)), max(curve))) > FAR
        # Averaged weights, scored at the end, may be far better than any point of the curve.
        self._scored_anew.add(new.evidence.scored_anew)
        is_far = self._all_far and self._scored_anew - {None} == {False}
        if not ((is_far and len(self._pairs) >= TRAININGS) or self._are_opposed()):
            return None
        return (
            f"The objective returns one quantity and reports another: it returned {score:.4g} "
            f"after a curve that ended at {curve[-1]:.4g}. Trainings are pruned by the one and "
            "ranked by the other, so give both the validation score that model.metric names."
        )

    def _are_opposed(self) -> bool:
        scores, ends = zip(*self._pairs, strict=True)
        if min(len(set(scores)), len(set(ends))) < PAIRS:
            return False
        are_apart = median(_distance(*pair) for pair in self._pairs) > APART
        return are_apart and correlation(scores, ends) < OPPOSED


def _distance(first: float, second: float) -> float:
    return abs(first - second) / (max(abs(first), abs(second)) or 1)


class SameData:
    """Whether the validation score is the training score."""

    def add(self, new: Seen) -> str | None:
        curve = new.training.curve
        if len(set(new.curve)) < TELLING_CURVE or any(p.train != p.validation for p in curve):
            return None
        return (
            "The validation score equals the training score at every step, so both are taken on "
            "the same data. That always favours less dropout: score on data that is held out."
        )

"""What the shape of learning curves gives away."""

from itertools import pairwise

from dropscout.search.execution.guards.seen import TELLING_CURVE, Seen
from dropscout.spaces.study import Study
from dropscout.training.protocol import Metric

TRAININGS = 3
STEADY = 0.75
"""The share of a curve's steps that must go one way."""


class Direction:
    """Whether the score is a loss that is being maximized."""

    def __init__(self, study: Study, metric: Metric) -> None:
        self._metric = metric
        # A loss may well rise from its first epoch on, by overfitting.
        self._is_settled = study.search.direction is not None or not metric.maximize
        self._falling = 0

    def add(self, new: Seen) -> str | None:
        curve = new.curve
        self._is_settled |= bool(curve) and max(curve) > curve[0] and curve[-1] >= curve[0]
        if self._is_settled or len(set(curve)) < TELLING_CURVE:
            return None
        falls = sum(later < earlier for earlier, later in pairwise(curve))
        self._falling += curve[0] == max(curve) and falls >= STEADY * (len(curve) - 1)
        if self._falling < TRAININGS:
            return None
        return (
            f"The study maximizes {self._metric.name}, but in every training it falls, last from "
            f"{curve[0]:.4g} to {curve[-1]:.4g}, as a loss does. Name it, as in "
            'model.metric = "val_loss", or set search.direction.'
        )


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

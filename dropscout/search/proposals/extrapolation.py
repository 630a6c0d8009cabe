"""How high a learning curve may yet go. `benchmarks/pruning.py` measures these constants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from dropscout.training.protocol import Evaluation

LEAST_POINTS = 4
DAMPING = 0.25
"""Curves flatten faster than a logarithm, so this share of its further rise is expected."""
STARTED = 0.2
"""A curve has started to learn once it is this share of the way from its first score to the bar."""


@dataclass(frozen=True)
class Curve:
    """Finite validation scores, signed so that higher is better."""

    times: NDArray[np.float64]
    scores: NDArray[np.float64]
    _surprises: dict[float, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, points: Sequence[Evaluation], sign: int) -> "Curve":
        # Steps differ between batch sizes, so where epochs are unknown evaluations are counted.
        times = np.array([point.epoch or count for count, point in enumerate(points, 1)], float)
        scores = sign * np.array([point.validation for point in points], float)
        finite = np.isfinite(scores)
        return cls(times[finite], scores[finite])

    @property
    def now(self) -> float:
        return float(self.times[-1])

    @cached_property
    def best(self) -> float:
        return float(self.scores.max())

    def until(self, time: float) -> "Curve":
        """At least its first point."""
        count = max(1, int(self.times.searchsorted(time, "right")))
        return Curve(self.times[:count], self.scores[:count])

    @cached_property
    def early_gain(self) -> float:
        """What it learned in its first half."""
        return float(self.scores[: self._middle + 1].max() - self.scores[0])

    @cached_property
    def pace(self) -> float:
        """The slope of its second half."""
        return _line(self.times[self._middle :], self.scores[self._middle :])[1]

    @cached_property
    def pace_kept(self) -> float:
        """The share of its first half's pace that it still has, from 0 to 1."""
        gain = max(self.pace, 0) * float(self.times[self._middle] - self.times[0])
        return 1.0 if gain >= self.early_gain else gain / self.early_gain

    def forecast(self, end: float) -> float:
        """Its best score by `end`, from a line in log time through its last two thirds."""
        start = min(int(self.times.searchsorted(self.now / 3)), len(self.times) - LEAST_POINTS)
        level, slope, noise = _line(np.log(self.times[start:]), self.scores[start:])
        flattening = DAMPING * slope * math.log(end / self.now)
        # This counts only for a curve that has hardly slowed, which may go straight on.
        straight = self.pace_kept**4 * self.pace * (end - self.now)
        # Blom's approximation of the expected largest of the scores still to come.
        remaining = max(1, len(self.times) * (end / self.now - 1))
        luck = noise * NormalDist().inv_cdf((remaining - 0.375) / (remaining + 0.25))
        return max(self.best, level + max(0, flattening, straight) + luck)

    def surprise(self, time: float) -> float | None:
        """By how much it beat the forecast made at `time`. None if there was none to make."""
        if time not in self._surprises:
            so_far = self.until(time)
            was_open = time < self.now and len(so_far.times) >= LEAST_POINTS
            self._surprises[time] = self.best - so_far.forecast(self.now) if was_open else None
        return self._surprises[time]

    @property
    def _middle(self) -> int:
        return (len(self.times) - 1) // 2


def may_reach(curve: Curve, bar: float, end: float, complete: Sequence[Curve]) -> bool:
    """Whether its forecast reaches `bar`, allowing for what the `complete` curves did next."""
    if len(curve.times) < LEAST_POINTS:
        return True
    # Heavy dropout or a warm-up can hold a model at chance for a long time before it learns.
    has_started = curve.early_gain >= STARTED * (bar - curve.scores[0])
    if curve.now < end / 2 and not (has_started and curve.pace_kept < 1):
        return True
    forecast = curve.forecast(end)
    return forecast >= bar or forecast + _allowance(complete, curve.now) >= bar


def _allowance(complete: Sequence[Curve], now: float) -> float:
    """For what no curve shows in advance, such as the jump when a learning rate is cut."""
    # Early on, the forecast of a curve that is still rising would hide its later jump.
    surprises = [
        max(surprise, curve.surprise(max(now, curve.now / 2)) or 0)
        for curve in complete
        if (surprise := curve.surprise(now)) is not None
    ]
    if not surprises:
        return math.inf
    # The largest of n draws falls short of the largest possible by about one part in n.
    return max(0, *surprises) * (1 + 1 / len(surprises))


def _line(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[float, float, float]:
    """By least squares: the value at the last `x`, the slope and the residuals' deviation."""
    mean = y.mean()
    x, y = x - x.mean(), y - mean
    slope = x @ y / (x @ x)
    residuals = y - slope * x
    return mean + slope * x[-1], slope, math.sqrt(residuals @ residuals / (len(x) - 2))

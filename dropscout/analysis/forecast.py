"""How high a learning curve will go. `benchmarks/pruning.py` measures these constants."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dropscout.analysis.table import TrialTable

LEAST_POINTS = 4
DAMPING = 0.4
"""Curves flatten faster than a logarithm, so this share of its further rise is expected."""


@dataclass(frozen=True)
class Curve:
    """Finite validation scores, signed so that higher is better."""

    times: NDArray[np.float64]
    scores: NDArray[np.float64]
    _surprises: dict[float, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, epochs: ArrayLike, scores: ArrayLike, sign: int) -> Curve:
        """An epoch that is not known is NaN."""
        times, signed = np.asarray(epochs, float), sign * np.asarray(scores, float)
        # Steps differ between batch sizes, so where epochs are unknown evaluations are counted.
        if not (times > 0).all():
            times = np.arange(1.0, len(times) + 1)
        finite = np.isfinite(signed)
        return cls(times[finite], signed[finite])

    @property
    def now(self) -> float:
        return float(self.times[-1])

    @cached_property
    def best(self) -> float:
        return float(self.scores.max())

    def until(self, time: float) -> Curve:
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
        """Its best score by `end`, from a line in log time through its last four fifths.

        A shorter window takes a pause of a few epochs, which is common with dropout, for the end.
        """
        start = min(int(self.times.searchsorted(self.now / 5)), len(self.times) - LEAST_POINTS)
        level, slope, noise = _line(np.log(self.times[start:]), self.scores[start:])
        flattening = DAMPING * slope * math.log(end / self.now)
        # This counts only for a curve that has hardly slowed, which may go straight on.
        straight = self.pace_kept**8 * self.pace * (end - self.now)
        # Blom's approximation of the expected largest of the scores still to come.
        remaining = max(1, len(self.times) * (end / self.now - 1))
        luck = noise * NormalDist().inv_cdf((remaining - 0.375) / (remaining + 0.25))
        return float(max(self.best, level + max(0, flattening, straight) + luck))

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


def forgone_gains(table: TrialTable) -> dict[int, float]:
    """Pruned trial -> how much better its best score would have become, if its curve can tell.

    To leave such trainings out would hide the harm of their placements, and to take their scores as
    they stand would count a slow start as harm.
    """
    frame = table.frame
    if table.curves is None or "state" not in frame or not (frame["state"] == "pruned").any():
        return {}
    states = dict(zip(frame["trial"].tolist(), frame["state"], strict=True))
    curves: dict[str, dict[int, Curve]] = {"complete": {}, "pruned": {}}
    for _, points in table.curves.groupby("trial"):
        trial = int(points["trial"].iloc[0])
        curve = Curve.of(points["epoch"], points["validation"], 1 if table.maximize else -1)
        if states.get(trial) in curves and len(curve.times) >= LEAST_POINTS:
            curves[states[trial]][trial] = curve
    if not curves["complete"]:
        return {}
    end = max(curve.now for curve in curves["complete"].values())
    # A forecast is no result, so it never takes the lead.
    ceiling = max(curve.best for curve in curves["complete"].values())
    return {
        trial: max(0.0, min(curve.forecast(max(end, curve.now)), ceiling) - curve.best)
        for trial, curve in curves["pruned"].items()
    }


def _line(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[float, float, float]:
    """By least squares: the value at the last `x`, the slope and the residuals' deviation."""
    mean = y.mean()
    x, y = x - x.mean(), y - mean
    slope = x @ y / (x @ x)
    residuals = y - slope * x
    return mean + slope * x[-1], slope, math.sqrt(residuals @ residuals / (len(x) - 2))

"""Whether a learning curve may yet reach a score."""

import math
from collections.abc import Sequence

from dropscout.analysis.forecast import LEAST_POINTS, Curve

STARTED = 0.1
"""A curve has started to learn once it is this share of the way from its first score to the bar."""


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

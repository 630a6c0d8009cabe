"""An estimate with its uncertainty."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval, which is infinite where the noise is unknown."""

    estimate: float
    low: float
    high: float

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.low)

    def within(self, low: float, high: float) -> Interval:
        """Cut to a range. An unknown bound stays unknown."""
        estimate, *bounds = (
            min(max(end, low), high) for end in (self.estimate, self.low, self.high)
        )
        return (
            Interval(estimate, *bounds) if self.bounded else Interval(estimate, self.low, self.high)
        )

    def below(self, other: Interval) -> Interval:
        """Widened so that it claims no more than `other` does."""
        if not other.bounded:
            return Interval(self.estimate, other.low, other.high)
        low = self.low if other.low > 0 else min(self.low, 0.0)
        return Interval(self.estimate, low, self.high)

    def scaled(self, by: float) -> Interval:
        return Interval(self.estimate * by, self.low * by, self.high * by)

    def __neg__(self) -> Interval:
        return Interval(-self.estimate, -self.high, -self.low)


def positive(effect: Interval | None) -> bool:
    """Whether the whole interval is above 0."""
    return effect is not None and effect.low > 0

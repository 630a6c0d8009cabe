"""A finished training as guards compare it, and when two count as the same."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from dropscout.search.record import Training
from dropscout.spaces.configuration import Configuration
from dropscout.training.watching.evidence import Evidence

ROUNDING = 1e-4
"""Relative. A GPU's rounding moves a first gradient by less, and a mask or a seed by more."""
TIES = 3
COARSE_TIES = 8
"""An accuracy on few examples, or a score as it is printed, often ties by chance."""
FEW_EXAMPLES, FEW_DECIMALS = 200, 4
TELLING_CURVE = 5
"""Curves with this many different values do not tie by chance."""
PERFECT_SCORES = (0, 1, 100)
COMPARED = 50
"""Trainings of one seed to compare a new one with. A mistake shows among the first."""


@dataclass(frozen=True)
class Seen:
    training: Training
    score: float
    evidence: Evidence
    applied: bool
    """Whether `trial.apply` installed its dropout."""

    @property
    def configuration(self) -> Configuration:
        return self.training.configuration

    @property
    def seed(self) -> int:
        return self.training.seed

    @cached_property
    def settings(self) -> Configuration:
        return Configuration({}, self.configuration.params)

    @cached_property
    def curve(self) -> tuple[float, ...]:
        return tuple(point.validation for point in self.training.curve)

    @property
    def ties_needed(self) -> int:
        """How many results like this one must tie before chance is ruled out."""
        if len(set(self.curve)) >= TELLING_CURVE:
            return 1
        fraction = Fraction(self.score).limit_denominator(FEW_EXAMPLES)
        is_share = math.isclose(fraction, self.score, rel_tol=1e-6)
        return COARSE_TIES if is_share or round(self.score, FEW_DECIMALS) == self.score else TIES

    def has_result_of(self, other: Seen) -> bool:
        return (self.score, self.curve) == (other.score, other.curve)

    def starts_like(self, other: Seen) -> bool:
        first, second = self.evidence.first_gradient, other.evidence.first_gradient
        # A gradient that should be zero, as a bias's before a normalisation, is all rounding.
        floor = ROUNDING**1.5 * max(first, default=0)
        return 0 < len(first) == len(second) and all(
            math.isclose(a, b, rel_tol=ROUNDING, abs_tol=floor)
            for a, b in zip(first, second, strict=True)
        )

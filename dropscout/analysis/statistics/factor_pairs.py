"""What one factor is worth with and without another."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.statistics.comparisons import Comparisons
from dropscout.spaces.factors import Factor

_SIGNS = (1, -1, -1, 1)


@dataclass(frozen=True)
class FactorPair:
    """Each side of each gain is at its own best settings."""

    factor: Factor
    other: Factor
    beside: Interval
    """The factor's gain where the other is on."""
    apart: Interval
    extra: Interval
    """How much more the two give together than the sum of each."""
    real: bool
    others_gains: tuple[Interval, Interval]
    """`beside` and `apart`, with the two factors exchanged."""

    def turned(self) -> FactorPair:
        own = self.beside, self.apart
        return FactorPair(self.other, self.factor, *self.others_gains, self.extra, self.real, own)


def factor_pairs(comparisons: Comparisons) -> list[FactorPair]:
    pairs = list(combinations(comparisons.trainings.table.factors, 2))
    found = (_pair(comparisons, *pair, max(len(pairs), 2)) for pair in pairs)
    return list(filter(None, found))


def _pair(comparisons: Comparisons, factor: Factor, other: Factor, count: int) -> FactorPair | None:
    design, model = comparisons.design, comparisons.model
    first, second = design.having(factor), design.having(other)
    corners = [first & second, ~first & second, first & ~second, ~first & ~second]
    if not all(map(comparisons.count, corners)):
        return None
    beside, apart = comparisons.gain(*corners[:2]), comparisons.gain(*corners[2:])
    back, alone_back = comparisons.gain(*corners[::2]), comparisons.gain(*corners[1::2])
    bests = [design.take(np.array([comparisons.best(corner)])) for corner in corners]
    tuned = model.contrast(bests, _SIGNS, count)
    both = comparisons.trained(corners[0])
    alone = both.lacking(other)
    matched = model.contrast(
        [both, both.lacking(factor), alone, alone.lacking(factor)], _SIGNS, count
    )
    if not (beside and apart and back and alone_back and tuned and matched):
        return None
    # Tuned alone could come from one corner being searched less. Matched alone could come from
    # both factors moving the best value of a third setting.
    agree = min(tuned.low, matched.low) > 0 or max(tuned.high, matched.high) < 0
    real = agree and abs(tuned.estimate) > comparisons.margin
    return FactorPair(factor, other, beside, apart, tuned, real, (back, alone_back))

"""The best of some configurations against the best of others, from the response model's draws."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from dropscout.analysis.interval import Interval
from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.design import Design
from dropscout.analysis.statistics.model import ResponseModel, quantile
from dropscout.analysis.statistics.seed_noise import Integers, Mask

_CONTENDERS = 24
"""Of a group, how many of the most promising may turn out to be its best."""
_DRAWN_AT_ONCE = 400
_CEILING = 4
"""Deviations of noise by which an erratic configuration may beat its best training."""


@dataclass(frozen=True)
class Compared:
    gain: Interval
    winner: int
    rival: int
    """Rows of the candidates' design."""

    def turned(self) -> Compared:
        return Compared(-self.gain, self.rival, self.winner)


class Candidates:
    """Configurations, by default the trained ones. A group of them is a mask over `design`."""

    def __init__(self, model: ResponseModel, design: Design | None = None) -> None:
        self.model = model
        self.design = model.design if design is None else design
        found = model.trained.find(self.design)
        self.estimates = estimates = model.estimates(self.design)
        self._ceiling = _ceilings(model, found, estimates)
        self._reliable = (found < 0) | model.trained.reliable[found]
        self._ranked = np.argsort(-np.minimum(estimates, self._ceiling), kind="stable")
        self._drawn: dict[int, Floats] = {}
        self._draws(self._ranked[:_DRAWN_AT_ONCE])

    def best(self, among: Mask) -> int:
        return int(self._contenders(among)[0])

    def lead(self, these: Mask, those: Mask, comparisons: int = 1) -> Compared | None:
        """None if a side is empty.

        Each bound holds for all of a side's contenders at once, which allows for picking the best.
        """
        if not these.any() or not those.any():
            return None
        ours, theirs = self._contenders(these), self._contenders(those)
        our_draws, their_draws = self._draws(ours), self._draws(theirs)
        tail = self.model.tail / comparisons
        surest, ahead = self._lower_bound(our_draws - their_draws.max(axis=0), tail)
        safest, behind = self._lower_bound(their_draws - our_draws.max(axis=0), tail)
        # A side that is shown to lead is named by the member that shows it.
        winner, rival = surest * (ahead > 0), safest * (behind > 0)
        over = float(their_draws[rival].mean())
        estimate = min(max(float(our_draws[winner].mean()) - over, ahead), -behind)
        gain = self.model.possible(Interval(estimate, ahead, -behind), over)
        return Compared(gain, int(ours[winner]), int(theirs[rival]))

    def chance(self, these: Mask, those: Mask, by: float) -> float | None:
        """The posterior chance that the best of `these` beats the best of `those` by over `by`."""
        if not (these.any() and those.any() and self.model.noise_known):
            return None
        ours, theirs = (self._draws(self._contenders(side)).max(axis=0) for side in (these, those))
        unpaired = np.sqrt(self.model.luck.unpaired) + 1e-150
        return float(special.ndtr((ours - theirs - by) / unpaired).mean())

    def expected(self, row: int) -> Interval:
        """A configuration's score as the table's own column would show it, in its direction."""
        trained, extra = self.model.trained, self.model.luck.unpaired / 2
        draws = self._draws(np.array([row]))[0] + trained.offset
        low, high = -np.inf, np.inf
        if self.model.noise_known:
            low, high = quantile(draws, 0.025, extra), -quantile(-draws, 0.025, extra)
        found, units = Interval(float(draws.mean()), low, high), trained.trainings.units
        return (found if units.maximize else -found).within(*units.limits)

    def _contenders(self, among: Mask) -> Integers:
        """Best first, passing over those that often fail."""
        reliable = among & self._reliable
        return self._ranked[(reliable if reliable.any() else among)[self._ranked]][:_CONTENDERS]

    def _draws(self, rows: Integers) -> Floats:
        if new := [row for row in rows.tolist() if row not in self._drawn]:
            draws = self.model.draws(self.design.take(np.array(new)))
            capped = np.minimum(draws, self._ceiling[new, None, None])
            self._drawn.update(zip(new, capped, strict=True))
        return np.array([self._drawn[row] for row in rows.tolist()])

    def _lower_bound(self, leads: Floats, tail: float) -> tuple[int, float]:
        """The highest of simultaneous lower bounds on `leads`, and whose it is."""
        unpaired, surest = self.model.luck.unpaired, 0
        if len(leads) > 1:
            flat = leads.reshape(len(leads), -1)
            mean = flat.mean(axis=1)
            shortfall = mean[:, None] - flat
            variance = np.einsum("ij,ij->i", shortfall, shortfall) / flat.shape[1] + 1e-300
            # Correlated contenders count as so many independent ones as have the same maximum.
            largest = np.sort((shortfall / np.sqrt(variance)[:, None]).max(axis=0))
            below = min(special.log_ndtr(largest[len(largest) // 2]), -1e-9)
            tail /= min(max(np.log(0.5) / below, 1), len(leads))
            surest = int(np.argmax(mean + special.ndtri(tail) * np.sqrt(variance + unpaired)))
        return surest, quantile(leads[surest], tail, unpaired)


def _ceilings(model: ResponseModel, found: Integers, estimates: Floats) -> Floats:
    """Far below the best, scores are unsure both ways. That is no sign of a hidden winner."""
    trained, scale = model.trained, model.fit.scale
    best = np.maximum.reduceat(trained.score, trained.starts) + _CEILING * scale.noise
    repeated = (found >= 0) & (trained.count[found] > 1)
    deep = np.where(found >= 0, model.depth[found], scale.depth(estimates)) > 0
    return np.where(deep, np.where(repeated, best[found], scale.top), np.inf)

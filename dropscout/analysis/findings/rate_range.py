"""Which rate is best, and which rates show no loss?"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.findings.paper import Comparison, numbered
from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Response, Status
from dropscout.analysis.statistics import Means, measurably_worse, shared_rate_response
from dropscout.analysis.wording import Units, counted, listed, plain, rate_span, sentences
from dropscout.spaces.configuration import Scalar


@dataclass(frozen=True)
class RateRange(Answer):
    key = "rate_range"
    title = "Which rates are safe?"
    not_tested = "No placement was trained at several rates."
    paper_claim = "advise 0.2 to 0.4, and not 0.5"

    status: Status
    several_sites: bool
    curves: list[Response]
    overall: Response
    """Over all of `curves`. Its reference is the best rate."""
    effects: dict[float, Interval]
    """Of each other rate against the best."""
    worse: list[float]
    peaks: Counter[Scalar]
    """For each rate, the number of `curves` that are best at it."""
    noise_known: bool

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        means, margin = context.explored, context.explored.margin()
        curves = [curve for curve in context.ablation.placements if len(curve.levels) > 1]
        several = [curve for curve in curves if len(curve.placement) > 1]
        curves = several or curves
        among = np.logical_or.reduce([means.design.placed(curve.placement) for curve in curves])
        if not curves or (overall := shared_rate_response(means, among)) is None:
            return None
        effects = {float(at.value): e for at in overall.levels if (e := at.average or at.tuned)}
        worse = [rate for rate, effect in effects.items() if measurably_worse(effect, margin)]
        flat = all(effect.low > -margin for effect in effects.values())
        status: Status = "supported" if worse or flat else "inconclusive"
        peaks = Counter(curve.reference for curve in curves)
        return cls(status, bool(several), curves, overall, effects, worse, peaks, means.noise_known)

    def evidence(self) -> dict[str, Any]:
        return {
            "several_sites": self.several_sites,
            "best_rate": self.overall.reference,
            "safe": self.overall.safe,
            "worse_rates": self.worse,
            "against_best_rate": {plain(rate): effect for rate, effect in self.effects.items()},
            "placements_by_best_rate": {plain(rate): count for rate, count in self.peaks.items()},
            "scores": {curve.name: curve.scores() for curve in self.curves},
        }

    def describe(self, units: Units) -> str:
        overall, effects, best = self.overall, self.effects, plain(self.overall.reference)
        trained = counted(sum(level.trainings for level in overall.levels), "training")
        scope = (
            "several sites" if self.several_sites else "one site (no combination had several rates)"
        )
        rate = f"{'a rate near' if overall.binned else 'rate'} {best}"
        parts = [f"With {scope}, {rate} does best on average ({trained})."]
        if self.worse:
            costs = listed(f"{plain(at)} gives {units.gain(effects[at])}" for at in self.worse)
            parts.append(f"Against it, {costs}.")
        else:
            weakest = min(effects, key=lambda at: effects[at].estimate)
            cost = f"{plain(weakest)}, gives {units.gain(effects[weakest])}"
            parts.append(f"No rate tried is measurably worse; the weakest, {cost}.")
        if overall.safe and self.worse:
            parts.append(f"The safe range, in which no loss shows, is {rate_span(overall.safe)}.")
        elif overall.safe is None and self.noise_known:
            parts.append(f"Even {best} is measurably worse than no dropout.")
        if (total := len(self.curves)) > 1:
            peak, votes = self.peaks.most_common(1)[0]
            parts.append(f"The best rate is {plain(peak)} for {votes} of the {total} placements.")
        return sentences(*parts)

    def beside_paper(self, explored: Means) -> Comparison:
        if not self.several_sites:
            return Comparison(None, "their advice is for several sites")
        best, trainings = float(self.overall.reference), explored.trainings
        agrees, here = None, f"{best:g} does best"
        if against := [f"{rate:g}" for rate in self.worse if 0.2 <= rate <= 0.4]:
            are = "are" if len(against) > 1 else "is"
            agrees, here = False, f"{here}, and {listed(against)} {are} measurably worse"
        elif 0.2 <= best <= 0.4 and 0.5 in self.worse:
            agrees, here = True, f"{here}, and 0.5 is measurably worse"
        falls = {curve.placement: trainings.sign * _fall(curve) for curve in self.curves}
        steepest = sorted((at for at in falls if falls[at] > 0), key=lambda at: -falls[at])[:2]
        if steepest and 0.5 in self.worse:
            losses = (f"{trainings.units.amount(falls[at])} for {numbered(at)}" for at in steepest)
            here += f". From 0.2 to 0.5 the score falls most, by {listed(losses)}"
        return Comparison(agrees, here)


def _fall(curve: Response) -> float:
    """The score at rate 0.2 less that at 0.5. NaN if either is missing."""
    scores = {round(float(level.value), 4): level.best.value for level in curve.levels}
    return scores.get(0.2, np.nan) - scores.get(0.5, np.nan)

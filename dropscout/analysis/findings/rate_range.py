"""Does the rate matter, and which rates are shown to lose less than the margin?"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.findings.paper import Comparison, numbered
from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Reply, Response, Standing
from dropscout.analysis.statistics import Comparisons, shared_rate_response
from dropscout.analysis.wording import Units, counted, listed, plain, sentences
from dropscout.spaces.configuration import Scalar


@dataclass(frozen=True)
class RateRange(Answer):
    key = "rate_range"
    title = "Which rates are safe?"
    yes, no = "The rate matters.", "The rate matters little."
    not_tested = "No placement was trained at several rates."
    paper_claim = "advise 0.2 to 0.4, and not 0.5"

    reply: Reply
    margin: float
    leading: list[Response]
    """The leading placement's rate. If its sites do not share a varied one, each site's."""
    by_site: bool
    recommended: bool
    chosen: bool
    """Whether they are the rates to use, if only as a guess."""
    curves: list[Response]
    """The placements that had several rates: only the combinations, if there are any."""
    overall: Response | None
    """Over all of `curves`. Its reference is the rate that is best on average."""

    @classmethod
    def infer(cls, context: Context) -> Self | None:
        comparisons, ablation = context.comparisons, context.ablation
        curves = [curve for curve in ablation.placements if len(curve.levels) > 1]
        leading = list(ablation.placements[:1])
        if by_site := bool(leading) and len(leading[0].levels) == 1:
            sites = set(leading[0].placement)
            varied = (c for c in ablation.site_rates if sum(at.value != 0 for at in c.levels) > 1)
            leading = [curve for curve in varied if sites & set(curve.placement)]
        if not leading:
            leading, by_site = curves[:1], False
        if not leading:
            return None
        curves = [curve for curve in curves if len(curve.placement) > 1] or curves
        placed = [comparisons.design.placed(curve.placement) for curve in curves]
        overall = shared_rate_response(comparisons, np.any(placed, axis=0)) if curves else None
        effects = [effect for curve in leading for effect in _effects(curve).values()]
        reply: Reply = "open"
        if any(e.high < 0 and e.estimate < -comparisons.margin for e in effects):
            reply = "yes"
        elif effects and all(e.low > -comparisons.margin for e in effects):
            reply = "no"
        of_leader = by_site or leading[0] is ablation.placements[0]
        ours, leaders = comparisons.design.rates[[comparisons.chosen or 0, comparisons.leader or 0]]
        chosen = of_leader and np.array_equal(ours, leaders)
        recommended = chosen and comparisons.dropout_advised
        return cls(
            reply, comparisons.margin, leading, by_site, recommended, chosen, curves, overall
        )

    def evidence(self) -> dict[str, Any]:
        return _summary(self.leading[0]) | {
            "by_site": {curve.name: _summary(curve) for curve in self.leading if self.by_site},
            "overall": self.overall and _summary(self.overall),
            "several_sites": self._several_sites,
            "placements_by_best_rate": {plain(rate): n for rate, n in self._peaks.items()},
            "scores": {curve.name: curve.scores() for curve in self.curves},
        }

    @property
    def _several_sites(self) -> bool:
        return any(len(curve.placement) > 1 for curve in self.curves)

    @property
    def _peaks(self) -> Counter[Scalar]:
        return Counter(curve.reference for curve in self.curves)

    def summarise(self, units: Units) -> str:
        curve = max(self.leading, key=lambda each: len(_rates(each, "harmful")))
        best, about = plain(curve.reference), "about " * curve.binned
        safe = [plain(rate) for rate in _rates(curve, "safe") if rate != curve.reference]
        harmful = [plain(rate) for rate in _rates(curve, "harmful")]
        if not self.chosen:
            # Beside advice to leave dropout out, a best rate would read as advice to use it.
            avoid = f"avoid rate{'s' * (len(harmful) > 1)} {listed(harmful)}" if harmful else ""
            return avoid and f"If you do use dropout at {curve.name}, {avoid}."
        lead = (
            f"the recommended rate is {about}{best}"
            if self.recommended
            else f"rate {about}{best} did best"
        )
        clauses = [f"For {curve.name}, {lead}"]
        if safe:
            clauses.append(f"{_do(safe)} as well, to within {units.amount(self.margin)}")
        if harmful:
            clauses.append(f"{_do(harmful)} worse")
        if not safe and not harmful:
            clauses.append("other rates may do as well")
        return "; ".join(clauses) + "."

    def describe(self, units: Units) -> str:
        parts = [self._describe_curve(curve, units) for curve in self.leading]
        parts.append(f"A safe rate is shown to lose less than {units.amount(self.margin)}.")
        if self.overall and _rates(self.overall, "harmful") and (total := len(self.curves)) > 1:
            noun = "combinations of sites" if self._several_sites else "single sites"
            text = f"Averaged over all {total} {noun} with several rates, "
            text += f"{plain(self.overall.reference)} does best"
            peak, votes = self._peaks.most_common(1)[0]
            parts.append(f"{text}; the leading rate is {plain(peak)} for {votes} of them.")
        return sentences(*parts)

    def _describe_curve(self, curve: Response, units: Units) -> str:
        effects, best = _effects(curve), plain(curve.reference)
        trained = counted(sum(level.trainings for level in curve.levels), "training")
        role = "recommended" if self.recommended else "leading"
        rate = f"the {role} rate is {'near ' * curve.binned}{best} ({trained} in all)"
        parts = [f"At {curve.name}, {rate}." if self.by_site else f"For {curve.name}, {rate}."]
        if safe := _rates(curve, "safe"):
            parts.append(f"Safe: {listed(map(plain, safe))}.")
        if harmful := _rates(curve, "harmful"):
            worse = {at: effects[at] for at in harmful if at in effects and effects[at].high < 0}
            costs = [f"{plain(at)}, at {units.gain(e)} against {best}" for at, e in worse.items()]
            if rest := [plain(at) for at in harmful if at not in worse]:
                costs.append(f"{listed(rest)}, against no dropout")
            parts.append(f"Harmful: {'; '.join(costs)}.")
        if unknown := _rates(curve, "unknown"):
            parts.append(f"Not shown to be safe or harmful: {listed(map(plain, unknown))}.")
        return sentences(*parts)

    def beside_paper(self, comparisons: Comparisons) -> Comparison:
        if not (self._several_sites and self.overall):
            return Comparison(None, "their advice is for several sites")
        best, trainings = float(self.overall.reference), comparisons.trainings
        worse = _rates(self.overall, "harmful")
        agrees, here = None, f"with several sites, {best:g} does best on average"
        if against := [f"{rate:g}" for rate in worse if 0.2 <= rate <= 0.4]:
            are = "are" if len(against) > 1 else "is"
            agrees, here = False, f"{here}, and {listed(against)} {are} measurably worse"
        elif 0.2 <= best <= 0.4 and 0.5 in worse:
            agrees, here = True, f"{here}, and 0.5 is measurably worse"
        falls = {curve.placement: trainings.sign * _fall(curve) for curve in self.curves}
        steepest = sorted((at for at in falls if falls[at] > 0), key=lambda at: -falls[at])[:2]
        if steepest and 0.5 in worse:
            losses = (f"{trainings.units.amount(falls[at])} for {numbered(at)}" for at in steepest)
            here += f". From 0.2 to 0.5 the score falls most, by {listed(losses)}"
        return Comparison(agrees, here)


def _do(rates: list[str]) -> str:
    return f"{listed(rates)} {'do' if rates[1:] else 'does'}"


def _effects(curve: Response) -> dict[float, Interval]:
    """Of each other rate above 0 against the reference."""
    return {float(at.value): e for at in curve.levels if at.value and (e := at.tuned or at.average)}


def _rates(curve: Response, standing: Standing) -> list[float]:
    return [float(at.value) for at in curve.levels if at.value and at.standing == standing]


def _summary(curve: Response) -> dict[str, Any]:
    return {
        "placement": curve.placement,
        "best_rate": curve.reference,
        "safe": curve.safe,
        "safe_rates": _rates(curve, "safe"),
        "worse_rates": _rates(curve, "harmful"),
        "unknown_rates": _rates(curve, "unknown"),
        "against_best_rate": {plain(rate): effect for rate, effect in _effects(curve).items()},
    }


def _fall(curve: Response) -> float:
    """The score at rate 0.2 less that at 0.5. NaN if either is missing."""
    scores = {round(float(level.value), 4): level.best.value for level in curve.levels}
    return scores.get(0.2, np.nan) - scores.get(0.5, np.nan)

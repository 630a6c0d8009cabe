"""The verdict on each factor, and the configuration to use."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Worth
from dropscout.analysis.statistics.critical import Floats, dunnett, welch_satterthwaite
from dropscout.analysis.statistics.example_noise import own_variance
from dropscout.analysis.statistics.leads import Lead, best_of, difference_variance, lead
from dropscout.analysis.statistics.means import Means, confirmed, explored
from dropscout.analysis.statistics.model import ResponseModel
from dropscout.analysis.statistics.rows import Rows
from dropscout.analysis.statistics.seed_noise import Mask
from dropscout.spaces.factors import Factor

SHARED_TUNING = 0.05
"""Of the margin, for each factor after the first."""


@dataclass(frozen=True)
class Judgement:
    factor: Factor
    worth: Worth
    lead: Lead | None
    """Of the best candidate over the best control. None unless both were trained."""
    candidates: Mask
    controls: Mask


@dataclass(frozen=True)
class Decision:
    means: Means
    """What it rests on: the confirmation if there is one, else the exploration."""
    judgements: tuple[Judgement, ...]
    chosen: int
    expected: Interval

    @property
    def dropout(self) -> Judgement | None:
        return next((each for each in self.judgements if each.factor.is_dropout), None)


def decide(trainings: Rows) -> Decision:
    means = confirmed(trainings) or explored(trainings)
    judgements = tuple(_judge(means, factor) for factor in trainings.table.factors)
    chosen, score = _choose(means, judgements)
    return Decision(means, judgements, chosen, _expected(means, chosen, score))


def is_decided(trainings: Rows) -> bool:
    return all(each.worth != "inconclusive" for each in decide(trainings).judgements if each.lead)


def _judge(means: Means, factor: Factor) -> Judgement:
    on = means.design.having(factor)
    candidates, controls = _sides(means, factor, on)
    found = lead(means, candidates, controls, means.family)
    if found is None:
        return Judgement(factor, "inconclusive", None, candidates, controls)
    if means.fresh:
        found = _beyond_retuning(means, factor, found)
    else:
        found = _like_with_like(means, factor, found, int(candidates.sum()))
    gain, margin = found.gain, means.margin()
    worth: Worth = "helps" if gain.low > 0 else "no_gain" if gain.high < margin else "inconclusive"
    return Judgement(factor, worth, found, candidates, controls)


def _sides(means: Means, factor: Factor, on: Mask) -> tuple[Mask, Mask]:
    """Finalists that were confirmed for another factor's sake stay out of this comparison.

    A candidate counts if its twin is there. Any control that seems to beat the twins counts too.
    """
    if means.family == 1 or not means.fresh or on.all() or not on.any():
        return on, ~on
    design = means.design
    twin_keys = design.lacking(factor).key
    candidates = on & np.isin(twin_keys, design.key)
    if not candidates.any():
        return on, ~on
    twins = np.isin(design.key, twin_keys[candidates])
    best = means.top(twins)
    return candidates, twins | (~on & (_clear_leads(means, best) > 0))


def _clear_leads(means: Means, over: int) -> Floats:
    """Each configuration's lead over one, less a standard error."""
    seeds, examples = difference_variance(means, np.arange(len(means.mean)), np.array([over]))
    return np.asarray(means.mean - means.mean[over] - np.sqrt(seeds + examples)[:, 0])


def _beyond_retuning(means: Means, factor: Factor, found: Lead) -> Lead:
    """Lowers the lower bound by what more tuning might win for the control.

    Several factors share one budget, so each further one adds a little. Where retuning the twin
    clearly won back some of its loss, half as much again is added, up to half of the margin.
    """
    design = means.design
    twin = np.flatnonzero(design.key == design.lacking(factor).key[found.winner])
    allowance = min(SHARED_TUNING * (means.family - 1), 0.5) * means.margin()
    if len(twin) and twin[0] != found.rival:
        won_back = float(_clear_leads(means, int(twin[0]))[found.rival])
        allowance += min(max(won_back, 0.0), means.margin()) / 2
    return replace(found, gain=replace(found.gain, low=found.gain.low - allowance))


def _like_with_like(means: Means, factor: Factor, found: Lead, choices: int) -> Lead:
    """Allows for one side having been tuned less than the other.

    Where the winner's twin, or the rival with the winner's value, was never trained, the response
    model predicts it, and the interval is widened to hold that comparison too.
    """
    design, gain = means.design, found.gain
    winner, rival = (design.take(np.array([row])) for row in (found.winner, found.rival))
    twin, lifted = winner.lacking(factor), rival.like(winner, 0, design.columns_of(factor))
    untried = [not np.isin(each.key, design.key).all() for each in (twin, lifted)]
    if not gain.bounded or not any(untried):
        return found
    model = ResponseModel(means.trainings)
    estimate, low, high = gain.estimate, gain.low, gain.high
    if untried[0]:
        matched = model.contrast([winner, twin], [1, -1], means.family * min(choices, 2))
        low = min(low, matched.low) if matched else -math.inf
        estimate = min(estimate, matched.estimate) if matched else estimate
    if untried[1]:
        matched = model.contrast([lifted, rival], [1, -1], means.family)
        high = max(high, matched.high) if matched else math.inf
    if math.isinf(low) or math.isinf(high):
        low, high = -math.inf, math.inf
    return replace(found, gain=Interval(estimate, low, high), matched=estimate < gain.estimate)


def _choose(means: Means, judgements: tuple[Judgement, ...]) -> tuple[int, float]:
    """It has each factor that helps. Any other has to be worth the margin, by estimate."""
    scores: dict[int, float] = {}
    for found in (each.lead for each in judgements if each.lead):
        scores.setdefault(found.rival, found.rival_score)
        scores.setdefault(found.winner, found.rival_score + found.gain.estimate)
    if not scores:
        return best_of(means, means.count > 0)
    having = np.array([means.design.having(each.factor) for each in judgements])
    helps = np.array([each.worth == "helps" for each in judgements])
    needed, spare = having[helps].sum(axis=0), having[~helps].sum(axis=0)
    chosen = max(scores, key=lambda row: (needed[row], scores[row] - means.margin() * spare[row]))
    return chosen, scores[chosen]


def _expected(means: Means, chosen: int, score: float) -> Interval:
    """The interval allows for the configuration having been picked from all those compared."""
    if not means.noise_known:
        return Interval(score, -math.inf, math.inf)
    seeds = means.variance[[chosen]]
    total = seeds + own_variance(means.examples, chosen)
    degrees = welch_satterthwaite(total, seeds, seeds / means.degrees[chosen])
    if means.seed_source == "paired":
        # Pairing took out what a seed adds to every score, and a single score does have that.
        count = means.count[chosen]
        total += max(0, (means.score(chosen).deviation or 0) ** 2 / count - seeds[0])
        degrees = np.minimum(degrees, max(count - 1, 1))
    half_width = float(dunnett(0.025, degrees, len(means.mean), 0)[0] * math.sqrt(total[0]))
    mean = float(means.mean[chosen])
    return Interval(score, min(score, mean - half_width), max(score, mean + half_width))

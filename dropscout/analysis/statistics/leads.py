"""The lead of the best of some configurations over the best of others."""

from dataclasses import dataclass

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.statistics.critical import Floats, dunnett, welch_satterthwaite
from dropscout.analysis.statistics.example_noise import typical_variance
from dropscout.analysis.statistics.means import Means
from dropscout.analysis.statistics.seed_noise import Integers, Mask

_RIVALS = 12
_NEIGHBOURS = 300
_EM_STEPS = 20
_PSEUDO_COUNT = 1


@dataclass(frozen=True)
class Lead:
    gain: Interval
    """Covers both the winner's true lead and that of whichever configuration is truly best."""
    winner: int
    rival: int
    rival_score: float
    """What to expect of the rival."""
    shrunk: bool
    """Whether the estimate is corrected for the winner's curse."""
    matched: bool = False
    """Whether it is lowered because the rival's side was tuned less."""


def lead(
    means: Means, these: Mask, those: Mask, comparisons: int = 1, choices: int | None = None
) -> Lead | None:
    """None if a side is empty.

    `comparisons` is the number of such leads read together. `choices` is the number of
    configurations that had their chance against `those`, if `these` are only some of them.
    """
    if not these.any() or not those.any():
        return None
    choices = choices or int(these.sum())
    shrunk = bool(choices > 1 or (those.sum() > 1 and not means.fresh))
    value = posterior_means(means, these | those) if shrunk else means.mean
    winner, rival = pick(means, value, these), pick(means, value, those)
    low, high = -np.inf, np.inf
    if means.noise_known:
        ours = np.union1d(_extremes(means, these), [winner])
        theirs, tail = _extremes(means, those), means.tail / comparisons
        high = float(_upper_bounds(means, ours, theirs, tail, int(those.sum())).min())
        lows = np.full(len(value), -np.inf)
        lows[ours] = -_upper_bounds(means, theirs, ours, tail, choices)
        if (proven := (lows > 0) & _rarely_fails(means)).any():
            winner = pick(means, value, proven)
        low = min(float(lows[winner]), high)
    estimate = float(np.clip(value[winner] - value[rival], low, high))
    return Lead(Interval(estimate, low, high), winner, rival, float(value[rival]), shrunk)


def best_of(means: Means, among: Mask) -> tuple[int, float]:
    """The configuration to choose, and the score to expect of it."""
    value = posterior_means(means, among)
    best = pick(means, value, among)
    return best, float(value[best])


def pick(means: Means, value: Floats, among: Mask) -> int:
    """The best by `value`, passing over those that often fail, for their survivorship bias."""
    reliable = among & _rarely_fails(means)
    # Shrinkage may lower a noisy mean, but never raises it towards better neighbours.
    shrunk = np.minimum(value, means.mean)
    return int(np.argmax(np.where(reliable if reliable.any() else among, shrunk, -np.inf)))


def posterior_means(means: Means, among: Mask) -> Floats:
    """The means, with the best of those `among` corrected for the winner's curse.

    Nonparametric empirical Bayes: EM fits the prior of the true scores near the best. A clear
    winner keeps its lead, and the highest of several tied means is shrunk towards the others.
    """
    value = means.mean.copy()
    # Fit to the whole study where possible, so that a configuration has one estimate throughout.
    near, error = _near_best(means, np.ones(len(value), dtype=bool))
    if not among[near].any():
        near, error = _near_best(means, among)
    if len(near) == 1 or not error.all():
        return value
    mean = means.mean[near]
    padding = 3 * np.median(error)
    grid = np.linspace(mean.min() - padding, mean.max() + padding, 50)
    likelihood = np.exp(-0.5 * ((mean[:, None] - grid) / error[:, None]) ** 2) + 1e-300
    prior = np.ones(len(grid))
    for _ in range(_EM_STEPS):
        # A uniform pseudo-count smooths a prior that is fitted to few configurations.
        prior = prior * ((1 / (likelihood @ prior)) @ likelihood) + _PSEUDO_COUNT / len(grid)
    value[near] = likelihood @ (prior * grid) / (likelihood @ prior)
    return value


def difference_variance(means: Means, these: Integers, those: Integers) -> tuple[Floats, Floats]:
    """Of each difference between two means: from seeds, and from the evaluation set."""
    seeds = means.variance[these, None] + means.variance[those]
    if means.examples is None:
        return seeds, np.zeros_like(seeds)
    return seeds, means.examples.of_differences(these, those)


def _near_best(means: Means, among: Mask) -> tuple[Integers, Floats]:
    """Those near the best, with their standard errors."""
    near = _highest(means.mean, among, _NEIGHBOURS)
    error = np.sqrt(means.variance[near] + typical_variance(means.examples, near))
    close = means.mean[near] >= means.mean[near[0]] - 10 * np.median(error[:_RIVALS])
    return near[close], error[close]


def _rarely_fails(means: Means) -> Mask:
    return np.asarray(3 * means.failed <= means.count)


def _highest(values: Floats, among: Mask, count: int) -> Integers:
    indices = np.flatnonzero(among)
    if len(indices) > count:
        indices = np.sort(indices[np.argpartition(-values[indices], count)[:count]])
    return indices[np.argsort(-values[indices], kind="stable")]


def _extremes(means: Means, among: Mask) -> Integers:
    """The few with the highest means or single scores: only they can set a bound."""
    return np.union1d(_highest(means.mean, among, _RIVALS), _highest(means.best, among, _RIVALS))


def _upper_bounds(
    means: Means, these: Integers, those: Integers, tail: float, count: int
) -> Floats:
    """For each of `those`, the most by which the truly best of `these` can lead it.

    Only that one of `these` matters, so the correction is for the `count` on the other side.
    """
    seeds, examples = difference_variance(means, these, those)
    total = np.maximum(seeds + examples, 1e-100)
    per_degree = means.variance / means.degrees
    degrees = welch_satterthwaite(total, seeds, per_degree[these, None] + per_degree[those])
    top, rival = np.argmax(means.mean[these]), np.argmax(means.mean[those])
    correlation = means.variance[these[top]] / total[top, rival]
    half_width = dunnett(tail, degrees, count, correlation) * np.sqrt(total)
    # One bad training widens a configuration's interval both ways, but is no sign that the
    # configuration is better than its best training.
    upper = np.minimum(
        means.mean[these, None] + half_width, means.best[these, None] + half_width[top]
    )
    return np.asarray(upper.max(axis=0) - means.mean[those])

"""The lead of the best of some configurations over the best of others."""

from dataclasses import dataclass

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.statistics.cells import Cells
from dropscout.analysis.statistics.critical import Floats, dunnett
from dropscout.analysis.statistics.example_noise import typical_variance
from dropscout.analysis.statistics.seed_noise import Integers, Mask

_RIVALS = 12
_NEIGHBOURS = 300
_EM_STEPS = 20
_FLAT_VOTES = 1


@dataclass(frozen=True)
class Lead:
    gain: Interval
    """Covers both the winner's true lead and that of whichever configuration is truly best."""
    winner: int
    rival: int
    rival_score: float
    """What to expect of the rival."""


def lead(
    cells: Cells, these: Mask, those: Mask, comparisons: int = 1, choices: int | None = None
) -> Lead | None:
    """None if a side is empty.

    `comparisons` is the number of such leads read together. `choices` is the number of
    configurations that had their chance against `those`, if `these` are only some of them.
    """
    if not these.any() or not those.any():
        return None
    choices = choices or int(these.sum())
    value = expected(cells, these | those) if choices + those.sum() > 2 else cells.mean
    winner, rival = pick(cells, value, these), pick(cells, value, those)
    low, high = -np.inf, np.inf
    if cells.noise_known:
        ours = np.union1d(_contenders(cells, these), [winner])
        theirs, tail = _contenders(cells, those), cells.tail / comparisons
        high = float(_ceilings(cells, ours, theirs, tail, int(those.sum())).min())
        lows = np.full(len(value), -np.inf)
        lows[ours] = -_ceilings(cells, theirs, ours, tail, choices)
        if (proven := (lows > 0) & _dependable(cells)).any():
            winner = pick(cells, value, proven)
        low = min(float(lows[winner]), high)
    estimate = float(np.clip(value[winner] - value[rival], low, high))
    return Lead(Interval(estimate, low, high), winner, rival, float(value[rival]))


def gain(cells: Cells, these: Mask, those: Mask, comparisons: int = 1) -> Interval | None:
    found = lead(cells, these, those, comparisons)
    return found.gain if found else None


def over_baseline(cells: Cells, among: Mask) -> Lead | None:
    """Held to the verdict's standard, so that no part of a report claims more than it does."""
    return lead(cells, among, cells.baseline, choices=int((~cells.baseline).sum()))


def best_of(cells: Cells, among: Mask) -> tuple[int, float]:
    """The configuration to choose, and the score to expect of it."""
    value = expected(cells, among)
    best = pick(cells, value, among)
    return best, float(value[best])


def pick(cells: Cells, value: Floats, among: Mask) -> int:
    """The best by `value`, passing over those that often fail: survivors flatter them."""
    dependable = among & _dependable(cells)
    # A noisy configuration is not promoted for the company that it keeps.
    merit = np.minimum(value, cells.mean)
    return int(np.argmax(np.where(dependable if dependable.any() else among, merit, -np.inf)))


def expected(cells: Cells, among: Mask) -> Floats:
    """The means, with the luck of ranking first taken out of the leaders `among`.

    Empirical Bayes: the distribution of true scores among the leaders is fitted by EM, with no
    assumed shape, so a clear winner keeps its lead and the top of a tie falls back into it.
    """
    value = cells.mean.copy()
    # The study's own leaders where possible, so that a configuration has one estimate throughout.
    near, error = _leaders(cells, np.ones(len(value), dtype=bool))
    if not among[near].any():
        near, error = _leaders(cells, among)
    if len(near) == 1 or not error.all():
        return value
    mean = cells.mean[near]
    spare = 3 * np.median(error)
    grid = np.linspace(mean.min() - spare, mean.max() + spare, 50)
    likelihood = np.exp(-0.5 * ((mean[:, None] - grid) / error[:, None]) ** 2) + 1e-300
    prior = np.ones(len(grid))
    for _ in range(_EM_STEPS):
        # A few configurations say little about a distribution, so a flat one has a vote too.
        prior = prior * ((1 / (likelihood @ prior)) @ likelihood) + _FLAT_VOTES / len(grid)
    value[near] = likelihood @ (prior * grid) / (likelihood @ prior)
    return value


def difference_variance(cells: Cells, these: Integers, those: Integers) -> tuple[Floats, Floats]:
    """Of each difference between two means: from seeds, and from the evaluation set."""
    seeds = cells.variance[these, None] + cells.variance[those]
    if cells.examples is None:
        return seeds, np.zeros_like(seeds)
    return seeds, cells.examples.of_differences(these, those)


def _leaders(cells: Cells, among: Mask) -> tuple[Integers, Floats]:
    """Those within reach of the best, with their standard errors."""
    near = _highest(cells.mean, among, _NEIGHBOURS)
    error = np.sqrt(cells.variance[near] + typical_variance(cells.examples, near))
    close = cells.mean[near] >= cells.mean[near[0]] - 10 * np.median(error[:_RIVALS])
    return near[close], error[close]


def _dependable(cells: Cells) -> Mask:
    return np.asarray(3 * cells.failed <= cells.count)


def _highest(values: Floats, among: Mask, count: int) -> Integers:
    indices = np.flatnonzero(among)
    if len(indices) > count:
        indices = np.sort(indices[np.argpartition(-values[indices], count)[:count]])
    return indices[np.argsort(-values[indices], kind="stable")]


def _contenders(cells: Cells, among: Mask) -> Integers:
    """The few that could set a bound."""
    return np.union1d(_highest(cells.mean, among, _RIVALS), _highest(cells.best, among, _RIVALS))


def _ceilings(cells: Cells, these: Integers, those: Integers, tail: float, count: int) -> Floats:
    """For each of `those`, the most by which the truly best of `these` can lead it.

    Only that one of `these` matters, so the correction is for the `count` on the other side.
    """
    seeds, examples = difference_variance(cells, these, those)
    total = np.maximum(seeds + examples, 1e-100)
    doubt = cells.variance[these, None] / cells.degrees[these, None]
    doubt = seeds * (doubt + cells.variance[those] / cells.degrees[those]) / total**2
    top, rival = np.argmax(cells.mean[these]), np.argmax(cells.mean[those])
    correlation = cells.variance[these[top]] / total[top, rival]
    reach = dunnett(tail, 1 / np.maximum(doubt, 1e-9), count, correlation) * np.sqrt(total)
    # One bad training widens a configuration's interval both ways, but is no sign that the
    # configuration is better than its best training.
    upper = np.minimum(cells.mean[these, None] + reach, cells.best[these, None] + reach[top])
    return np.asarray(upper.max(axis=0) - cells.mean[those])

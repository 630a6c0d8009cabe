"""How much a score moves from seed to seed, from configurations trained more than once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from dropscout.analysis.statistics.critical import Floats

Integers = NDArray[np.intp]
Mask = NDArray[np.bool_]

FEWEST_DEGREES = 4
"""A variance with fewer degrees of freedom is hardly known."""
_POOL_DEGREES = 60
_COMPARABLE_DEVIATIONS = 10
_MOST_PAIRED = 50
_PRIOR_DEGREES = 6
"""The weight of the pooled variance, where a configuration's own is larger."""


@dataclass(frozen=True)
class Spread:
    """Per configuration, the variance of one training and its degrees of freedom."""

    variance: Floats
    degrees: Floats

    @classmethod
    def even(cls, count: int, variance: float, degrees: float) -> Spread:
        return cls(np.full(count, float(variance)), np.full(count, float(degrees)))


def summarise_repeats(
    configuration: Integers, seed: Integers | None, score: Floats
) -> tuple[Floats, Spread, bool]:
    """Each configuration's mean and own spread, and whether shared seeds were paired."""
    mean, own = _moments(configuration, score)
    if seed is None or (found := _seed_effects(configuration, seed, score, mean, own)) is None:
        return mean, own, False
    effects, reference = found
    mean, own = _moments(configuration, score - effects[seed])
    kept = np.ones(len(mean))
    kept[reference] = 1 - 1 / len(reference)
    return mean, Spread(own.variance / kept, own.degrees * kept), True


def pool(mean: Floats, own: Spread) -> Spread | None:
    """Pools variance among configurations of similar score. None if nothing was repeated.

    A variance above the pooled one is shrunk towards it. An outlying one stays, outside the pool.
    """
    repeated = np.flatnonzero(own.degrees > 0)
    if not len(repeated):
        return None
    order = repeated[np.argsort(-mean[repeated], kind="stable")]
    variance, degrees = own.variance[order], own.degrees[order]
    starts = _block_starts(mean[order], variance, degrees)
    pooled = np.empty((len(starts), 2))
    erratic = np.zeros(len(mean), dtype=bool)
    for block, (start, end) in enumerate(zip(starts, [*starts[1:], len(order)], strict=True)):
        values, weights = variance[start:end], degrees[start:end]
        erratic[order[start:end]] = outliers = outlying(values, weights)
        # A model that collapses to one answer scores the same on every seed.
        usable = ~outliers & (values > 0) if values.any() else ~outliers
        pooled[block] = np.average(values[usable], weights=weights[usable]), weights[usable].sum()
    block_of = np.maximum(np.searchsorted(-mean[order][starts], -mean, side="right") - 1, 0)
    shared, known = pooled[block_of].T
    blend = (_PRIOR_DEGREES * shared + own.degrees * own.variance) / (_PRIOR_DEGREES + own.degrees)
    return Spread(
        np.where(erratic, own.variance, np.maximum(shared, blend)),
        np.maximum(np.where(erratic, own.degrees, known), 1),
    )


def _moments(configuration: Integers, score: Floats) -> tuple[Floats, Spread]:
    count = np.bincount(configuration)
    mean = np.asarray(np.bincount(configuration, score) / count, dtype=float)
    variance = np.bincount(configuration, (score - mean[configuration]) ** 2) / np.maximum(
        count - 1, 1
    )
    # Rounding error among equal scores must not count as variance.
    return mean, Spread(
        np.where(variance > (1e-12 * mean) ** 2, variance, 0), count.astype(float) - 1
    )


def _seed_effects(
    configuration: Integers, seed: Integers, score: Floats, mean: Floats, own: Spread
) -> tuple[Floats, Integers] | None:
    """What each seed adds to every score, and the configurations that this was measured on.

    Those are the best ones of ordinary variance.
    Where most configurations lack some seed, rows stay unpaired, which only widens intervals.
    """
    seeds = int(seed.max()) + 1
    distinct = np.bincount(np.unique(configuration * seeds + seed) // seeds)
    whole = np.flatnonzero((distinct == seeds) & (own.degrees == seeds - 1))
    if seeds < 2 or 2 * len(whole) < len(mean):
        return None
    whole = whole[np.argsort(-mean[whole], kind="stable")[:_MOST_PAIRED]]
    variance = own.variance[whole]
    reference = whole[~outlying(variance, own.degrees[whole]) & (variance > 0)]
    if len(reference) < 2:
        return None
    rows = np.isin(configuration, reference)
    effects = np.bincount(seed[rows], (score - mean[configuration])[rows]) / len(reference)
    return np.asarray(effects, dtype=float), reference


def outlying(variance: Floats, degrees: Floats) -> Mask:
    """Which variances are far beyond what chance makes of the typical one."""
    varying = variance > 0
    if not varying.any():
        return varying
    whole = np.maximum(degrees, 1)
    typical = np.median((variance * whole / special.chdtri(whole, 0.5))[varying])
    return np.asarray(variance > 2 * typical * special.chdtri(whole, 0.001) / whole)


def _block_starts(mean: Floats, variance: Floats, degrees: Floats) -> list[int]:
    """Cuts configurations, best first, into runs that are close in score."""
    total = np.concatenate([[0], np.cumsum(degrees)])
    rising = -mean
    starts = [0]
    while True:
        start = starts[-1]
        # Pools grow down a long table, where precision matters less than time.
        wanted = total[start] + np.array([2 * FEWEST_DEGREES, _POOL_DEGREES + total[start] / 50])
        head, full = np.searchsorted(total, wanted)
        width = _COMPARABLE_DEVIATIONS * np.sqrt(variance[start:head].mean())
        end = int(max(head, min(full, np.searchsorted(rising, rising[start] + width, "right"))))
        if end >= len(mean) or total[-1] - total[end] < FEWEST_DEGREES:
            return starts
        starts.append(end)

"""How the score moves with a rate or with a setting."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Level, Response
from dropscout.analysis.statistics.averages import Averages
from dropscout.analysis.statistics.critical import Floats, student_t
from dropscout.analysis.statistics.leads import gain
from dropscout.analysis.statistics.means import Means
from dropscout.analysis.statistics.seed_noise import Mask
from dropscout.analysis.wording import sites_name
from dropscout.spaces.columns import RATE_PREFIX
from dropscout.spaces.configuration import Sites

_MOST_LEVELS = 10
_MOST_PLACEMENTS = 32
_BINS = 4


def level(means: Means, value: Any, among: Mask) -> Level:
    top = means.top(among)
    best, variance = means.score(top), float(means.variance[top])
    squared = student_t(0.025, means.degrees[top]) ** 2 * variance if means.noise_known else np.inf
    if means.examples is not None:
        squared += 1.96**2 * means.examples.of_contrast(np.array([top]), np.ones(1))
    half_width = squared**0.5
    band = Interval(best.value, best.value - half_width, best.value + half_width)
    return Level(value, best, int(means.count[among].sum()), band, None, None)


def setting_response(means: Means, name: str) -> Response:
    design = means.design
    numbers, codes = design.numbers(name), design.codes[name]
    distinct, first = np.unique(codes, return_index=True)
    groups: dict[Any, Mask]
    binned = numbers is not None and len(distinct) > _MOST_LEVELS
    if numbers is not None and binned:
        bins = np.searchsorted(np.quantile(numbers, np.arange(1, _BINS) / _BINS), numbers)
        groups = {float(np.median(numbers[bins == b])): bins == b for b in np.unique(bins)}
    else:
        if numbers is None:
            ranked = np.argsort(-means.mean, kind="stable")
            first = ranked[np.sort(np.unique(codes[ranked], return_index=True)[1])]
        else:
            first = first[np.argsort(numbers[first])]
        values = {row: design.value(name, row) for row in first[:_MOST_LEVELS]}
        groups = {"unset" if v is None else v: codes == codes[row] for row, v in values.items()}
    return _response(name, groups, Averages(means, [name]), binned)


def site_response(means: Means, sites: Sites) -> Response:
    """Of one site, or of several that are only ever on together."""
    rates = means.design.rates[:, means.design.sites.index(sites[0])]
    levels = _snapped(rates)
    averages = Averages(means, means.design.site_columns(sites))
    binned = not np.array_equal(levels, rates)
    return _rate_response(sites, levels, averages, binned)


def placement_responses(means: Means) -> tuple[Response, ...]:
    design, (levels, binned) = means.design, _placement_rates(means)
    averages = Averages(means, design.site_columns(design.sites))
    ranked = [row for row in np.argsort(-means.mean, kind="stable") if levels[row] > 0]
    _, first = np.unique(design.site_sets[ranked], return_index=True)
    responses = []
    for row in (ranked[at] for at in np.sort(first)[:_MOST_PLACEMENTS]):
        own = np.where(design.site_sets == design.site_sets[row], levels, np.nan)
        responses.append(_rate_response(design.sites_of(row), own, averages, binned))
    return tuple(responses)


def shared_rate_response(means: Means, among: Mask) -> Response | None:
    """Over several placements at once; the reference is the rate that is best on average."""
    levels, binned = _placement_rates(means)
    levels = np.where(among, levels, np.nan)
    groups = _by_rate(levels)
    if len(groups) < 2:
        return None
    rates = [RATE_PREFIX + site for site in means.design.sites]
    averages = Averages(means, rates, same_sites=True)
    response = _response("rate", groups, averages, binned)
    best = max(response.levels, key=lambda at: at.average.estimate if at.average else 0)
    if best.average and best.average.estimate > 0:
        response = _response("rate", groups, averages, binned, best.value)
    return _with_safe_range(response, groups, averages)


def measurably_worse(effect: Interval | None, margin: float) -> bool:
    return effect is not None and effect.high < 0 and effect.estimate < -margin


def _response(
    name: str, groups: Mapping[Any, Mask], averages: Averages, binned: bool, reference: Any = None
) -> Response:
    means = averages.means
    if reference is None:
        reference = max(groups, key=lambda value: means.mean[groups[value]].max())
    # The reference is picked by its score, so the correction is for all pairs of levels.
    pairs = len(groups) * (len(groups) - 1) // 2
    levels = []
    for value, among in groups.items():
        found = level(means, value, among)
        if value != reference:
            average = averages.difference(among, groups[reference], pairs)
            tuned = gain(means, groups[reference], among, pairs)
            found = replace(found, average=average, tuned=-tuned if tuned else None)
        levels.append(found)
    return Response(name, tuple(levels), reference, binned)


def _rate_response(sites: Sites, levels: Floats, averages: Averages, binned: bool) -> Response:
    groups = _by_rate(levels)
    response = _response(sites_name(sites), groups, averages, binned)
    return _with_safe_range(replace(response, placement=sites), groups, averages)


def _with_safe_range(
    response: Response, groups: Mapping[float, Mask], averages: Averages
) -> Response:
    means, best, rates = averages.means, float(response.reference), list(groups)

    def harms(rate: float) -> bool:
        # A correction for many comparisons would make more rates look safe, so there is none.
        among = groups[rate]
        effects = [gain(means, among, means.no_dropout)] if rate > 0 else []
        if rate != best:
            effects += [averages.difference(among, groups[best], 1)]
            effects += [gain(means, among, groups[best])]
        return any(measurably_worse(effect, means.margin()) for effect in effects)

    if not means.noise_known or harms(best):
        return response
    unsafe = list(filter(harms, rates))
    below = max((rate for rate in unsafe if rate < best), default=-1)
    above = min((rate for rate in unsafe if rate > best), default=1)
    safe = [rate for rate in rates if below < rate < above]
    return replace(response, safe=(safe[0], safe[-1]))


def _by_rate(levels: Floats) -> dict[float, Mask]:
    return {rate: levels == rate for rate in np.unique(levels[~np.isnan(levels)]).tolist()}


def _snapped(rates: Floats) -> Floats:
    """Rates drawn from a range are put on the nearest tenth above 0."""
    if len(np.unique(rates[rates > 0])) <= _MOST_LEVELS:
        return rates
    return np.where(rates > 0, np.clip(np.round(rates, 1), 0.1, 0.9), rates)


def _placement_rates(means: Means) -> tuple[Floats, bool]:
    """One rate per configuration, and whether it is approximate.

    Where sites mostly share a rate, configurations with a rate per site are left out. Where they
    mostly do not, each stands at the mean of its rates.
    """
    design = means.design
    rates = design.shared_rate
    if 4 * np.isnan(rates).sum() > 3 * (design.size > 1).sum():
        mean = np.round(design.rates.sum(axis=1) / np.maximum(design.size, 1), 6)
        return _snapped(mean), True
    levels = _snapped(rates)
    return levels, not np.array_equal(levels, rates, equal_nan=True)

"""How the score moves with a rate or with a setting."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Level, Response, Standing
from dropscout.analysis.statistics.comparisons import Comparisons
from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.design import MOST_LEVELS
from dropscout.analysis.statistics.seed_noise import Mask
from dropscout.spaces.columns import RATE_PREFIX
from dropscout.spaces.configuration import Sites

_MOST_PLACEMENTS = 32
_BINS = 5


def level(comparisons: Comparisons, value: Any, among: Mask) -> Level:
    band = comparisons.candidates.expected(comparisons.best(among))
    return Level(value, comparisons.observed(among), comparisons.count(among), band, None, None)


def setting_levels(comparisons: Comparisons, name: str) -> tuple[dict[Any, Mask], bool]:
    """Each value with its configurations, in order of size or else of score; and whether binned."""
    design, trained = comparisons.design, comparisons.model.trained
    sizes, codes = design.sizes(name), design.codes[name]
    binned = trained.design.is_range(name)
    ranged = binned & np.isfinite(sizes) & (sizes != 0)
    for factor in comparisons.trainings.table.ablated:
        ranged &= design.having(factor) if factor.name == name else True
    ranked = np.argsort(-trained.observed, kind="stable")
    ranked = np.append(comparisons.best(np.ones(len(design), dtype=bool)), ranked)
    ranked = ranked[~ranged[ranked]]
    first = ranked[np.sort(np.unique(codes[ranked], return_index=True)[1])][:MOST_LEVELS]
    groups = {design.value(name, row): codes == codes[row] for row in first}
    if None in groups and (unset := groups.pop(None)).any() and not trained.design.parent(name):
        groups["unset"] = unset
    for among in _bins(np.where(ranged, sizes, np.nan)) if binned else ():
        tried = trained.design.column(name)[among[: len(trained.design)]]
        groups[float(np.median(tried.astype(float)))] = among
    size = {
        value: np.nan_to_num(sizes[among].max(), nan=-np.inf) for value, among in groups.items()
    }
    return {value: groups[value] for value in sorted(groups, key=size.__getitem__)}, binned


def _bins(sizes: Floats) -> list[Mask]:
    """Of equal width, since a search crowds around the best value, where little changes."""
    low, middle, high = np.nanquantile(sizes, [0, 0.5, 1])
    if low > 0 and middle < (np.sqrt(low * high) + (low + high) / 2) / 2:
        sizes, low, high = np.log(sizes), np.log(low), np.log(high)
    bins = np.minimum((sizes - low) / (high - low) * _BINS // 1, _BINS - 1)
    return [bins == each for each in np.unique(bins[~np.isnan(bins)])]


def setting_response(comparisons: Comparisons, name: str) -> Response:
    groups, binned = setting_levels(comparisons, name)
    margin = comparisons.margin

    def judge(found: Level, _: Mask) -> Standing:
        """The average is the sharper measure, but counts only where the tuned one agrees."""
        tuned, average = found.tuned, found.average
        if tuned is None:
            return "safe"
        if (standing := _standing([tuned], margin)) != "unknown" or average is None:
            return standing
        standing = _standing([average], margin)
        same_side = (tuned.estimate > -margin) == (standing == "safe")
        return standing if same_side and tuned.low <= average.estimate <= tuned.high else "unknown"

    if any(factor.name == name for factor in comparisons.trainings.table.ablated):
        return _response(comparisons, name, groups, [name], binned)
    return _response(comparisons, name, groups, [name], binned, judge)


def site_response(comparisons: Comparisons, sites: Sites) -> Response:
    """Of one site, or of several that are only ever on together."""
    design = comparisons.design
    rates = design.rates[:, design.sites.index(sites[0])]
    levels = _snapped(rates)
    return _rate_response(comparisons, sites, levels, not np.array_equal(levels, rates))


def placement_responses(comparisons: Comparisons) -> tuple[Response, ...]:
    design, leader, (levels, binned) = comparisons.design, comparisons.leader, _rates(comparisons)
    ranked = np.argsort(-comparisons.model.trained.observed, kind="stable")
    responses = []
    if leader is not None:
        ranked = np.append(leader, ranked)
        if np.isnan(design.shared_rate[leader]):
            responses.append(_mixed_leader(comparisons, leader, levels))
    ranked = ranked[levels[ranked] > 0]
    _, first = np.unique(design.site_sets[ranked], return_index=True)
    for row in ranked[np.sort(first)[: _MOST_PLACEMENTS - len(responses)]]:
        own = np.where(design.site_sets == design.site_sets[row], levels, np.nan)
        responses.append(_rate_response(comparisons, design.sites_of(row), own, binned))
    return tuple(responses)


def shared_rate_response(comparisons: Comparisons, among: Mask) -> Response | None:
    """Over several placements at once; the reference is the rate that is best on average."""
    levels, binned = _rates(comparisons)
    groups, trained = _by_rate(np.where(among, levels, np.nan)), comparisons.trained(among)
    moved = {rate: design for rate in groups if (design := trained.at_rate(rate))}
    if len(groups) < 2 or len(moved) < len(groups):
        return None
    best = max(moved, key=lambda rate: comparisons.model.estimates(moved[rate]).mean())
    found = []
    for rate, group in groups.items():
        own = comparisons.trained(group)
        there = own.at_rate(best)
        average = comparisons.average(own, there) if there and rate != best else None
        standing = _standing([average] if rate != best else [], comparisons.margin)
        found.append(replace(level(comparisons, rate, group), average=average, standing=standing))
    return _with_safe_range(Response("rate", tuple(found), best, binned))


def _response(
    comparisons: Comparisons,
    name: str,
    groups: Mapping[Any, Mask],
    columns: list[str],
    binned: bool,
    judge: Callable[[Level, Mask], Standing | None] = lambda *_: None,
) -> Response:
    best = comparisons.best(np.logical_or.reduce(list(groups.values())))
    reference = next(value for value, among in groups.items() if among[best])
    levels = []
    for value, among in groups.items():
        found = level(comparisons, value, among)
        if value != reference:
            own = comparisons.trained(among)
            average = comparisons.average(own, own.like(comparisons.design, best, columns))
            # Off against the best rate is the site's own effect, which has one interval.
            off = columns[0].startswith(RATE_PREFIX) and not value
            tuned = comparisons.gain(among, ~among if off else groups[reference])
            found = replace(found, average=average, tuned=tuned)
        levels.append(replace(found, standing=judge(found, among)))
    return Response(name, tuple(levels), reference, binned)


def _rate_response(comparisons: Comparisons, sites: Sites, rates: Floats, binned: bool) -> Response:
    none = comparisons.no_dropout

    def judge(found: Level, among: Mask) -> Standing:
        effects = [found.tuned, comparisons.gain(among, none) if found.value else None]
        return _standing(list(filter(None, effects)), comparisons.margin)

    columns = comparisons.design.site_columns(sites)
    name = comparisons.trainings.units.sites(sites)
    response = _response(comparisons, name, _by_rate(rates), columns, binned, judge)
    return _with_safe_range(replace(response, placement=sites))


def _mixed_leader(comparisons: Comparisons, leader: int, levels: Floats) -> Response:
    """A row of its own for a leader with a rate per site, under the rate nearest to their mean."""
    design = comparisons.design
    mean = design.rates[leader].sum() / design.size[leader]
    shown = levels[levels > 0]
    rate = float(shown[np.argmin(np.abs(shown - mean))]) if len(shown) else round(mean, 2)
    own = np.where((design.rates == design.rates[leader]).all(axis=1), rate, np.nan)
    response = _rate_response(comparisons, design.sites_of(leader), own, False)
    return replace(response, name=comparisons.trainings.units.dropout(design.configuration(leader)))


def _standing(effects: list[Interval | None], margin: float) -> Standing:
    if all(effect and effect.low > -margin for effect in effects):
        return "safe"
    harmful = any(effect and effect.high < 0 and effect.estimate < -margin for effect in effects)
    return "harmful" if harmful else "unknown"


def _with_safe_range(response: Response) -> Response:
    rates, best = [float(at.value) for at in response.levels], float(response.reference)
    others = [float(at.value) for at in response.levels if at.standing != "safe"]
    if best in others:
        return response
    below = max((rate for rate in others if rate < best), default=-1)
    above = min((rate for rate in others if rate > best), default=1)
    safe = [rate for rate in rates if below < rate < above]
    return replace(response, safe=(safe[0], safe[-1]))


def _by_rate(levels: Floats) -> dict[float, Mask]:
    return {rate: levels == rate for rate in np.unique(levels[~np.isnan(levels)]).tolist()}


def _snapped(rates: Floats) -> Floats:
    """Rates drawn from a range are put on the nearest tenth above 0."""
    if len(np.unique(rates[rates > 0])) <= MOST_LEVELS:
        return rates
    return np.where(rates > 0, np.clip(np.round(rates, 1), 0.1, 0.9), rates)


def _rates(comparisons: Comparisons) -> tuple[Floats, bool]:
    """One rate per configuration, and whether it is approximate.

    Where sites mostly share a rate, configurations with a rate per site are left out. Where they
    mostly do not, each stands at the mean of its rates.
    """
    design = comparisons.design
    rates = design.shared_rate
    if 4 * np.isnan(rates).sum() > 3 * (design.size > 1).sum():
        mean = np.round(design.rates.sum(axis=1) / np.maximum(design.size, 1), 6)
        return _snapped(mean), True
    levels = _snapped(rates)
    return levels, not np.array_equal(levels, rates, equal_nan=True)

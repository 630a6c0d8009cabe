"""What each site, pair of sites, rate and setting is worth."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import special

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Ablation, Interaction, SiteEffect
from dropscout.analysis.statistics.comparisons import Comparisons
from dropscout.analysis.statistics.responses import (
    level,
    placement_responses,
    setting_response,
    site_response,
)
from dropscout.spaces.configuration import Sites

_INTERACTING_SITES = 6
_MOST_SHAPLEY_SITES = 8
_FEWEST_IN_A_CORNER = 3
"""Configurations with both sites, with each and with neither, unless four of them match."""


def ablate(comparisons: Comparisons) -> Ablation:
    design, none = comparisons.model.design, comparisons.no_dropout
    # Sites that are only ever on together cannot be told apart, so they count as one.
    together: dict[bytes, Sites] = {}
    for site in design.used_sites:
        pattern = design.on(site).tobytes()
        together[pattern] = (*together.get(pattern, ()), site)
    units = list(together.values())
    effects = [_effect(comparisons, sites, units) for sites in units]
    settings = [
        setting_response(comparisons, name) for name in filter(design.varies, design.params)
    ]
    return Ablation(
        sites=tuple(replace(effect, site=site) for effect in effects for site in effect.together),
        interactions=_interactions(comparisons, effects),
        placements=placement_responses(comparisons),
        site_rates=tuple(site_response(comparisons, sites) for sites in units),
        settings=tuple(response for response in settings if len(response.levels) > 1),
        baseline=level(comparisons, 0.0, none) if none.any() else None,
        basis=comparisons.model.basis(),
    )


def _effect(comparisons: Comparisons, sites: Sites, units: Sequence[Sites]) -> SiteEffect:
    design, leader = comparisons.design, comparisons.leader
    on, leading = design.on(sites[0]), () if leader is None else design.sites_of(leader)
    trained = comparisons.trained(on)
    without = design.placed([other for other in leading if other not in sites])
    own = design.rates == design.rates[leader or 0]
    alone = comparisons.compare(design.placed(sites), comparisons.no_dropout)
    return SiteEffect(
        site=sites[0],
        together=sites,
        average=comparisons.average(trained, trained.without(sites)),
        tuned=comparisons.gain(on, ~on),
        alone=alone.gain if alone else None,
        in_best=comparisons.gain(own.all(axis=1), without) if sites[0] in leading else None,
        shapley=_shapley(comparisons, sites, units),
        alone_rate=float(design.rates[alone.winner].max()) if alone else None,
    )


def _interactions(
    comparisons: Comparisons, effects: Sequence[SiteEffect]
) -> tuple[Interaction, ...]:
    """Among the sites with the largest effects of their own."""
    model, design = comparisons.model, comparisons.model.design
    largest = sorted(effects, key=lambda e: -abs(e.average.estimate) if e.average else 0)
    pairs = list(
        combinations([e.together for e in effects if e in largest[:_INTERACTING_SITES]], 2)
    )
    found, name = [], comparisons.trainings.units.sites
    for one, other in pairs:
        first, second = design.on(one[0]), design.on(other[0])
        both = design.take(first & second)
        corners = [both, both.without(one), both.without(other), both.without(one + other)]
        whole = np.all([model.trained.find(corner) >= 0 for corner in corners], axis=0).any()
        held = whole or np.bincount(2 * first + second, minlength=4).min() >= _FEWEST_IN_A_CORNER
        count = max(len(pairs), comparisons.family)
        if held and (effect := model.contrast(corners, [1, -1, -1, 1], count)):
            found.append(Interaction((name(one), name(other)), effect))
    return tuple(found)


def _shapley(comparisons: Comparisons, sites: Sites, units: Sequence[Sites]) -> Interval | None:
    """Where every subset of the sites was trained. A subset is worth its mean over rates."""
    design, count = comparisons.model.design, len(units)
    complete = 1 < count <= _MOST_SHAPLEY_SITES and design.site_sets.max() + 1 == 2**count
    if not complete or comparisons.trainings.table.adaptive:
        return None
    on = design.take(design.on(sites[0]))
    others = np.sum([on.on(unit[0]) for unit in units], axis=0) - 1
    weights = 1 / (
        count * special.comb(count - 1, others) * np.bincount(on.site_sets)[on.site_sets]
    )
    return comparisons.model.contrast([on, on.without(sites)], [1, -1], comparisons.family, weights)

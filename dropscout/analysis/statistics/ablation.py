"""What each site, pair of sites, rate and setting is worth."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Ablation, Interaction, SiteEffect
from dropscout.analysis.statistics.averages import Averages
from dropscout.analysis.statistics.leads import gain
from dropscout.analysis.statistics.means import Means
from dropscout.analysis.statistics.responses import (
    level,
    placement_responses,
    setting_response,
    site_response,
)
from dropscout.analysis.wording import sites_name
from dropscout.spaces.configuration import Sites

_INTERACTING_SITES = 6
_MOST_SHAPLEY_SITES = 8


def ablate(means: Means, leading: Sites) -> Ablation:
    design = means.design
    # Sites that are only ever on together cannot be told apart, so they count as one.
    together: dict[bytes, Sites] = {}
    for site in design.used_sites:
        pattern = design.on(site).tobytes()
        together[pattern] = (*together.get(pattern, ()), site)
    units = list(together.values())
    shapley = _shapley(means, units)
    effects = [_effect(means, sites, leading, len(units), shapley.get(sites)) for sites in units]
    return Ablation(
        sites=tuple(replace(effect, site=site) for effect in effects for site in effect.together),
        interactions=_interactions(means, effects),
        placements=placement_responses(means),
        site_rates=tuple(site_response(means, sites) for sites in units),
        settings=tuple(setting_response(means, n) for n in design.params if design.varies(n)),
        baseline=level(means, 0.0, means.no_dropout) if means.no_dropout.any() else None,
        basis=means.basis(),
    )


def _effect(
    means: Means, sites: Sites, leading: Sites, count: int, shapley: Interval | None
) -> SiteEffect:
    design = means.design
    on = design.on(sites[0])
    without = design.placed([other for other in leading if other not in sites])
    leads = sites[0] in leading
    return SiteEffect(
        site=sites[0],
        together=sites,
        average=Averages(means, design.site_columns(sites)).difference(on, ~on, count),
        tuned=gain(means, on, ~on, count),
        alone=gain(means, design.placed(sites), means.no_dropout, count),
        in_best=gain(means, design.placed(leading), without, count) if leads else None,
        shapley=shapley,
    )


def _interactions(means: Means, effects: Sequence[SiteEffect]) -> tuple[Interaction, ...]:
    """Among the sites with the largest effects of their own."""
    design = means.design
    largest = sorted(effects, key=lambda e: -abs(e.average.estimate) if e.average else 0)
    pairs = list(combinations([e for e in effects if e in largest[:_INTERACTING_SITES]], 2))
    found = []
    for one, other in pairs:
        first, second = design.on(one.site), design.on(other.site)
        corners = [first & second, first & ~second, ~first & second, ~first & ~second]
        averages = Averages(means, design.site_columns(one.together + other.together))
        if effect := averages.contrast(corners, [1, -1, -1, 1], len(pairs)):
            names = sites_name(one.together), sites_name(other.together)
            found.append(Interaction(names, effect))
    return tuple(found)


def _shapley(means: Means, units: Sequence[Sites]) -> dict[Sites, Interval | None]:
    """Exact, where every subset of the sites was trained. A subset is worth its mean over rates."""
    design, count = means.design, len(units)
    complete = 1 < count <= _MOST_SHAPLEY_SITES and design.site_sets.max() + 1 == 2**count
    if not complete or means.trainings.table.adaptive:
        return {}
    subsets = [design.site_sets == subset for subset in range(2**count)]
    members = [design.sites_of(int(np.argmax(subset))) for subset in subsets]
    averages = Averages(means, design.site_columns(design.sites))

    def weight(sites: Sites, subset: Sites) -> float:
        inside, size = sites[0] in subset, sum(unit[0] in subset for unit in units)
        return (1 if inside else -1) / (count * comb(count - 1, size - inside))

    return {
        sites: averages.contrast(subsets, [weight(sites, subset) for subset in members], count)
        for sites in units
    }

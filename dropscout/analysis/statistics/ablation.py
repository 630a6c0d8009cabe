"""What each site, pair of sites, rate and setting is worth."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Ablation, Interaction, SiteEffect
from dropscout.analysis.statistics.averages import Averages
from dropscout.analysis.statistics.cells import Cells
from dropscout.analysis.statistics.leads import gain
from dropscout.analysis.statistics.responses import (
    level,
    placement_responses,
    setting_response,
    site_response,
)
from dropscout.analysis.wording import placement_name
from dropscout.spaces.configuration import Sites

_INTERACTING_SITES = 6
_MOST_SHAPLEY_SITES = 8


def ablate(cells: Cells, leading: Sites) -> Ablation:
    design = cells.design
    # Sites that are only ever on together cannot be told apart, so they count as one.
    together: dict[bytes, Sites] = {}
    for site in design.used_sites:
        pattern = design.on(site).tobytes()
        together[pattern] = (*together.get(pattern, ()), site)
    units = list(together.values())
    shapley = _shapley(cells, units)
    effects = [_effect(cells, sites, leading, len(units), shapley.get(sites)) for sites in units]
    return Ablation(
        sites=tuple(replace(effect, site=site) for effect in effects for site in effect.together),
        interactions=_interactions(cells, effects),
        placements=placement_responses(cells),
        site_rates=tuple(site_response(cells, sites) for sites in units),
        settings=tuple(setting_response(cells, n) for n in design.params if design.varies(n)),
        baseline=level(cells, 0.0, cells.baseline) if cells.baseline.any() else None,
        basis=cells.basis(),
    )


def _effect(
    cells: Cells, sites: Sites, leading: Sites, count: int, shapley: Interval | None
) -> SiteEffect:
    design = cells.design
    on = design.on(sites[0])
    without = design.placed([other for other in leading if other not in sites])
    leads = sites[0] in leading
    return SiteEffect(
        site=sites[0],
        together=sites,
        average=Averages(cells, design.site_columns(sites)).difference(on, ~on, count),
        tuned=gain(cells, on, ~on, count),
        alone=gain(cells, design.placed(sites), cells.baseline, count),
        in_best=gain(cells, design.placed(leading), without, count) if leads else None,
        shapley=shapley,
    )


def _interactions(cells: Cells, effects: Sequence[SiteEffect]) -> tuple[Interaction, ...]:
    """Among the sites with the largest effects of their own."""
    design = cells.design
    largest = sorted(effects, key=lambda e: -abs(e.average.estimate) if e.average else 0)
    pairs = list(combinations([e for e in effects if e in largest[:_INTERACTING_SITES]], 2))
    found = []
    for one, other in pairs:
        first, second = design.on(one.site), design.on(other.site)
        corners = [first & second, first & ~second, ~first & second, ~first & ~second]
        averages = Averages(cells, design.site_columns(one.together + other.together))
        if effect := averages.contrast(corners, [1, -1, -1, 1], len(pairs)):
            names = placement_name(one.together), placement_name(other.together)
            found.append(Interaction(names, effect))
    return tuple(found)


def _shapley(cells: Cells, units: Sequence[Sites]) -> dict[Sites, Interval | None]:
    """Exact, where every subset of the sites was trained. A subset is worth its mean over rates."""
    design, count = cells.design, len(units)
    complete = 1 < count <= _MOST_SHAPLEY_SITES and design.placements.max() + 1 == 2**count
    if not complete or cells.trainings.table.adaptive:
        return {}
    subsets = [design.placements == subset for subset in range(2**count)]
    members = [design.placement(int(np.argmax(subset))) for subset in subsets]
    averages = Averages(cells, design.site_columns(design.sites))

    def weight(sites: Sites, subset: Sites) -> float:
        inside, size = sites[0] in subset, sum(unit[0] in subset for unit in units)
        return (1 if inside else -1) / (count * comb(count - 1, size - inside))

    return {
        sites: averages.contrast(subsets, [weight(sites, subset) for subset in members], count)
        for sites in units
    }

"""What each site, pair of sites, rate and setting is worth."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np

from dropscout.analysis.averages import Averages
from dropscout.analysis.cells import Cells
from dropscout.analysis.leads import gain
from dropscout.analysis.responses import (
    level,
    placement_responses,
    setting_response,
    site_response,
)
from dropscout.analysis.results import Ablation, Interaction, Interval, SiteEffect
from dropscout.spaces.configuration import Placement

_INTERACTING_SITES = 6
_MOST_SHAPLEY_SITES = 8


def ablate(cells: Cells, leading: Placement) -> Ablation:
    design = cells.design
    used = [site for site, on in zip(design.sites, design.active.any(axis=0), strict=True) if on]
    shapley = _shapley(cells, used)
    effects = tuple(
        _site_effect(cells, site, leading, len(used), shapley.get(site)) for site in used
    )
    return Ablation(
        sites=effects,
        interactions=_interactions(cells, effects),
        placements=placement_responses(cells),
        site_rates=tuple(site_response(cells, site) for site in used),
        settings=tuple(setting_response(cells, n) for n in design.params if design.varies(n)),
        baseline=level(cells, 0.0, cells.baseline) if cells.baseline.any() else None,
        basis=cells.basis(),
    )


def _site_effect(
    cells: Cells, site: str, leading: Placement, sites: int, shapley: Interval | None
) -> SiteEffect:
    design = cells.design
    on = design.active[:, design.sites.index(site)]
    without = design.placed([other for other in leading if other != site])
    return SiteEffect(
        site=site,
        average=Averages(cells, design.site_columns([site])).difference(on, ~on, sites),
        tuned=gain(cells, on, ~on, sites),
        alone=gain(cells, design.placed([site]), cells.baseline, sites),
        in_best=gain(cells, design.placed(leading), without, sites) if site in leading else None,
        shapley=shapley,
    )


def _interactions(cells: Cells, effects: Sequence[SiteEffect]) -> tuple[Interaction, ...]:
    """Among the sites with the largest effects of their own."""
    design = cells.design
    largest = sorted(effects, key=lambda e: -abs(e.average.estimate) if e.average else 0)
    sites = [effect.site for effect in effects if effect in largest[:_INTERACTING_SITES]]
    pairs = list(combinations(sites, 2))
    found = []
    for pair in pairs:
        first, second = (design.active[:, design.sites.index(site)] for site in pair)
        corners = [first & second, first & ~second, ~first & second, ~first & ~second]
        averages = Averages(cells, design.site_columns(pair))
        if effect := averages.contrast(corners, [1, -1, -1, 1], len(pairs)):
            found.append(Interaction(pair, effect))
    return tuple(found)


def _shapley(cells: Cells, sites: Sequence[str]) -> dict[str, Interval | None]:
    """Exact, where every subset of the sites was trained. A subset is worth its mean over rates."""
    design, count = cells.design, len(sites)
    complete = 1 < count <= _MOST_SHAPLEY_SITES and design.placements.max() + 1 == 2**count
    if not complete or cells.trainings.table.adaptive:
        return {}
    subsets = [design.placements == subset for subset in range(2**count)]
    members = [design.placement(int(np.argmax(subset))) for subset in subsets]
    averages = Averages(cells, design.site_columns(sites))

    def weight(site: str, subset: Placement) -> float:
        inside = site in subset
        return (1 if inside else -1) / (count * comb(count - 1, len(subset) - inside))

    return {
        site: averages.contrast(subsets, [weight(site, subset) for subset in members], count)
        for site in sites
    }

"""Which configurations are confirmed."""

import math

import numpy as np

from dropscout.search.proposals.ranking import Ranking
from dropscout.search.proposals.retuning import retuned_so_far
from dropscout.search.proposals.scope import Scope
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.factors import Factor

CLEAR = 1.25
"""In deviations of seed noise."""


def choose_finalists(scope: Scope, ranking: Ranking, room: int | None) -> list[Configuration]:
    """For each factor a leader and its twin. Then baselines, and the model's own placement.

    A `room` is filled with runners-up, and cuts all but leaders and twins.
    """
    ranked = ranking.ranked
    pairs: list[Configuration] = []
    baselines: list[Configuration] = []
    spare: list[Configuration] = []
    for factor in scope.factors:
        if leader := ranking.leader(factor):
            twin = scope.space.changed(leader, factor, None)
            pairs += [twin, leader]
            controls = [c for c in ranked if not factor.is_on(c)]
            if retuned := _retuned(scope, ranking, factor, [twin, *controls[:1]]):
                baselines.append(retuned)
            elif controls and ranking.leads(controls[0], twin):
                baselines += controls[:1]
            spare += controls[:2]
    finalists = [*(pairs or ranked[:1]), *baselines]
    leader = next((c for c in pairs if c.dropout), None)
    if leader and (original := scope.space.dropout.original_placement):
        finalists.append(original.with_params(leader.params))
    if room is None:
        return list(dict.fromkeys(finalists))
    others = _runners_up(ranking, leader) if leader else ranked
    return list(dict.fromkeys([*finalists, *others, *spare]))[: max(room, len(set(pairs)), 1)]


def _retuned(
    scope: Scope, ranking: Ranking, factor: Factor, controls: list[Configuration]
) -> Configuration | None:
    """A retuned twin that scored clearly better than `controls` are expected to."""
    history, posterior = ranking.history, ranking.posterior
    tried = (t.configuration for t in retuned_so_far(scope, history))
    scored = [c for c in tried if c in history.mean_losses and not factor.is_on(c)]
    if not scored or posterior is None:
        return None
    best = min(scored, key=history.mean_losses.__getitem__)
    loss = posterior.warp(np.array([history.mean_losses[best]]))[0]
    expected = posterior.predict(ranking.features(controls))[0].min()
    return best if expected - loss > CLEAR * math.sqrt(posterior.kernel.noise) else None


def _runners_up(ranking: Ranking, leader: Configuration) -> list[Configuration]:
    """The best of each other set of sites, then other rates.

    All take the leader's settings, so that one twin serves them all.
    """
    moved = (c.placement.with_params(leader.params) for c in ranking.ranked if c.dropout)
    others = list(dict.fromkeys(moved))
    others.sort(key=dict(zip(others, ranking.losses(others), strict=True)).__getitem__)
    by_sites = {frozenset(leader.dropout): leader}
    for other in others:
        by_sites.setdefault(frozenset(other.dropout), other)
    return [*by_sites.values(), *others]

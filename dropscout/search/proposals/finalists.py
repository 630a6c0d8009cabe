"""Which configurations are confirmed."""

from dropscout.search.proposals.ranking import Ranking
from dropscout.search.proposals.scope import Scope
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.factors import Factor

APART = 0.25
"""A further finalist has to be expected to lead by this share of the margin."""


def choose_finalists(scope: Scope, ranking: Ranking, room: int | None) -> list[Configuration]:
    """For each factor a leader and its twin. Then baselines, and the model's own placement.

    A `room` is filled with runners-up, and cuts all but leaders and twins.
    """
    ranked = ranking.ranked
    pairs: list[Configuration] = []
    baselines: list[Configuration] = []
    spare: list[Configuration] = []
    for factor in scope.factors:
        if leader := _leader(scope, ranking, factor):
            twin = scope.space.changed(leader, factor, None)
            pairs += [twin, leader]
            controls = [c for c in ranked if not factor.is_on(c)]
            if controls and _leads(ranking, controls[0], twin):
                baselines += controls[:1]
            spare += controls[:2]
    finalists = [*(pairs or ranked[:1]), *baselines]
    leader = next((c for c in pairs if c.dropout), None)
    if leader and (original := scope.space.dropout.original_placement):
        finalists.append(original.with_params(leader.params))
    if room is None:
        return list(dict.fromkeys(finalists))
    others = _runners_up(ranking, leader) if leader else ranked
    return list(dict.fromkeys([*finalists, *others, *spare]))[: max(room, len(set(pairs)))]


def _leader(scope: Scope, ranking: Ranking, factor: Factor) -> Configuration | None:
    """Among several factors, the best configuration serves as the twin of those that it lacks."""
    having = list(filter(factor.is_on, ranking.ranked))
    if not having or len(scope.factors) == 1:
        return next(iter(having), None)
    added = scope.space.changed(ranking.ranked[0], factor, having[0])
    return having[0] if _leads(ranking, having[0], added) else added


def _leads(ranking: Ranking, this: Configuration, that: Configuration) -> bool:
    ours, theirs = ranking.losses([this, that])
    return theirs - ours > APART * ranking.margin * (ranking.posterior is not None)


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

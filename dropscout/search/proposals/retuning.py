"""Near the end of exploration, the twin of each factor that may help is retuned.

A factor may only move the best value of a setting. Its twin then loses for that reason alone, and
a model that has seen few controls cannot tell. If so, the control's best value lies about where
the leader itself would lose as much as its twin does, so the twin is tried there, on either side.
"""

import math
from collections.abc import Iterator

import numpy as np

from dropscout.search.proposals.coordinates import Array, Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.ranking import Ranking
from dropscout.search.proposals.scope import Scope
from dropscout.search.record import Training
from dropscout.spaces.configuration import Configuration

SEED_OFFSET = 500_000
"""Their own seed marks these trainings on the record."""
LEAST_LOSS = 2
"""In deviations of seed noise: one training could not show a smaller step to be better."""
STEPS = 25


def is_retuning(scope: Scope, training: Training) -> bool:
    return training.seed == scope.seeds[0] + SEED_OFFSET


def retuned_so_far(scope: Scope, history: History) -> list[Training]:
    """Those since the study was last extended with more exploration."""
    last = history.explorations[-1].number if history.explorations else -1
    start = max((t.number for t in history.confirmations if t.number < last), default=-1)
    return [t for t in history.explorations if t.number > start and is_retuning(scope, t)]


def retuned_twins(scope: Scope, ranking: Ranking) -> list[Configuration]:
    """Untried ones, first for the best configuration's factors and the weightiest settings."""
    posterior, encoding = ranking.posterior, ranking.encoding
    if posterior is None:
        return []
    found, deviation = [], math.sqrt(posterior.kernel.noise)
    for factor in scope.factors:
        if (leader := ranking.leader(factor)) is None:
            continue
        point, twin = ranking.points([leader, scope.space.changed(leader, factor, None)])
        own, without = posterior.predict(encoding.features(np.array([point, twin])))[0]
        if own > without + deviation:
            continue
        aim = max(without, own + LEAST_LOSS * deviation)
        for position, numbers in _directions(scope, encoding, point):
            moved = np.tile(point, (len(numbers), 1))
            moved[:, position] = numbers
            losses = posterior.predict(encoding.features(moved))[0]
            reach = np.argmax(np.append(losses, np.inf) >= aim) + 1
            retuned = twin.copy()
            retuned[position] = numbers[np.abs(losses[:reach] - aim).argmin()]
            priority = not factor.is_on(ranking.ranked[0]), -losses.max()
            found.append((priority, encoding.decode(retuned)))
    ordered = dict.fromkeys(c for _, c in sorted(found, key=lambda pair: pair[0]))
    return [c for c in ordered if c not in ranking.history.results and scope.contains(c)]


def _directions(
    scope: Scope, encoding: Encoding, point: Array
) -> Iterator[tuple[int, list[float]]]:
    """A setting's coordinate, with its values from the nearest to the farthest."""
    for key in scope.nuisance:
        position = encoding.position(key)
        coordinate, here = encoding.coordinates[position], point[position]
        grid = np.unique(coordinate.from_unit(np.linspace(0, 1, STEPS))).tolist()
        if coordinate.ordered:
            sides = [[n for n in grid if n > here], [n for n in grid[::-1] if n < here]]
        else:
            sides = [[n] for n in grid if n != here]
        yield from ((position, numbers) for numbers in sides if numbers)

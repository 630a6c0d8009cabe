"""The last part of exploration: trainings go where they could most change what is confirmed.

Their worth is the knowledge gradient (Frazier, Powell and Dayanik 2009), which weighs another seed
for a known configuration against a first one for its neighbour.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dropscout.search.proposals.coordinates import Array
from dropscout.search.proposals.ranking import Ranking
from dropscout.search.proposals.scope import Scope
from dropscout.search.proposals.surrogate import Posterior
from dropscout.spaces.configuration import Configuration

ENTRANTS = 48
"""On each side of a factor."""
PARENTS, NEIGHBOURS, STRANGERS = 5, 200, 100
SURE = 0.9
"""The race is over once the best on each side is this likely to be good enough."""
WARINESS = 1.5
"""The model's deviations are widened by this, since they take its fitted kernel for certain."""
DRAWS = 400
LEAST_WEIGHT = 0.02
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)

Mask = NDArray[np.bool_]


class Race:
    def __init__(self, scope: Scope, ranking: Ranking, posterior: Posterior, wide: bool) -> None:
        """If it is `wide`, untried configurations may enter, besides the twins of tried ones."""
        self._scope, self._ranking = scope, ranking
        encoding = self._encoding = ranking.encoding
        self._posterior = posterior
        self._rng = np.random.default_rng([scope.seeds[0], len(ranking.history.explorations), 1])
        points = self._candidates(wide)
        features = encoding.features(points)
        distinct = np.sort(np.unique(features.round(6), axis=0, return_index=True)[1])
        points, features = points[distinct], features[distinct]
        mean, deviation = posterior.predict(features)
        mean += ranking.handicap(points)
        known = np.arange(len(points)) < np.searchsorted(distinct, len(ranking.ranked))
        sides = self._sides(points)
        entering = np.zeros(len(points), bool)
        for side in sides:
            for bound, count in (
                (mean - 2 * deviation, ENTRANTS),
                (np.where(known, mean, np.inf), 3),
            ):
                best = np.argsort(np.where(side, bound, np.inf), kind="stable")
                entering[best[: min(side.sum(), count)]] = True
        self._points, self._features = points[entering], features[entering]
        self._mean, self._known = mean[entering], known[entering]
        self._side_masks = [side[entering] for side in sides if side.any()]

    def picks(self) -> Iterator[Configuration]:
        """The most worthwhile first. Each is chosen as if those before it were in training."""
        history, posterior = self._ranking.history, self._posterior
        running = [t.configuration for t in history.running if t.configuration in history.results]
        if running:
            posterior = posterior.expecting(self._ranking.features(running))
        covariance, noise = posterior.covariance(self._features), posterior.noise(self._features)
        open_ = np.ones(len(noise), bool)
        while open_.any():
            slopes = covariance / np.sqrt(covariance.diagonal() + noise)
            worth = np.zeros(len(noise))
            for side, weight in zip(self._side_masks, self._weights, strict=True):
                worth += weight * self._knowledge_gradient(slopes[side], side)
            for side in self._side_masks:
                # Only a configuration that has been trained can become a finalist.
                best = np.where(side, self._mean, np.inf).argmin()
                tried = self._known[best] or self._configuration(best) in running
                worth = worth + (not tried) * (np.arange(len(noise)) == best)
            pick = int(np.where(open_, worth + 1e-9 * covariance.diagonal(), -np.inf).argmax())
            open_[pick] = False
            configuration = self._configuration(pick)
            if self._scope.contains(configuration) and not history.always_fails(configuration):
                yield configuration
                covariance = covariance - np.outer(slopes[:, pick], slopes[:, pick])

    @cached_property
    def is_over(self) -> bool:
        """Whether each side's best is known to within a tie, or half of what it trails by."""
        covariance = self._posterior.covariance(self._features)
        root = np.linalg.cholesky(covariance + 1e-8 * np.eye(len(covariance)))
        draws = self._mean + WARINESS * self._rng.standard_normal((DRAWS, len(root))) @ root.T
        for side, best in zip(self._side_masks, self._best_known, strict=True):
            enough = max(self._ranking.tolerance, (self._mean[best] - self._mean.min()) / 2)
            if np.mean(draws[:, best] - draws[:, side].min(axis=1) <= enough) < SURE:
                return False
        return True

    @cached_property
    def seeds_to_decide(self) -> float:
        """About how many confirmation seeds the closest verdict will take."""
        needed = 0.0
        for pair in zip(self._best_known[::2], self._best_known[1::2], strict=False):
            features, contrast = self._features[list(pair)], np.array([-1, 1])
            gain = contrast @ self._posterior.predict(features)[0]
            error = math.sqrt(max(0, contrast @ self._posterior.covariance(features) @ contrast))
            distance = max(gain, self._ranking.margin - gain) - error
            variance = self._posterior.noise(features).sum()
            needed = max(needed, 9 * variance / distance**2 if distance > 0 else math.inf)
        return needed

    @cached_property
    def _best_known(self) -> list[int]:
        return [int(np.lexsort((self._mean, ~self._known, ~side))[0]) for side in self._side_masks]

    @cached_property
    def _weights(self) -> Array:
        """Tuning a side matters less once it is clearly behind, as the verdict is then plain."""
        best = [int(np.where(side, self._mean, np.inf).argmin()) for side in self._side_masks]
        deviations = self._posterior.predict(self._features[best])[1]
        behind = (self._mean[best] - self._mean.min()) / (2 * deviations + self._ranking.margin)
        weights: Array = np.maximum(np.exp(-(behind**2)), LEAST_WEIGHT)
        return weights

    def _knowledge_gradient(self, slopes: Array, side: Mask) -> Array:
        """For each entrant, the expected fall of this side's least loss if it is trained once."""
        mean = self._mean[side]
        after = (mean[:, None, None] + slopes[:, :, None] * _NODES).min(axis=0)
        fall: Array = mean.min() - after @ _WEIGHTS / _WEIGHTS.sum()
        return fall

    def _candidates(self, wide: bool) -> Array:
        """The tried configurations come first."""
        encoding, rng, scope = self._encoding, self._rng, self._scope
        ranked = self._ranking.ranked
        points = self._ranking.points(ranked)
        if wide:
            groups = [
                [c for c in ranked if factor.is_on(c) == on][:PARENTS]
                for factor in scope.factors
                for on in (True, False)
            ]
            parents = self._ranking.points(
                [c for group in groups for c in group] or ranked[:PARENTS]
            )
            chosen = parents[rng.integers(len(parents), size=NEIGHBOURS)]
            near = encoding.neighbours(rng, chosen, encoding.varying)
            points = np.vstack([points, near, encoding.random(rng, STRANGERS)])
        return np.vstack([points, *(encoding.twins(points, factor) for factor in scope.factors)])

    def _sides(self, points: Array) -> list[Mask]:
        """For each factor, the points with it and those without."""
        encoding, sides = self._encoding, []
        for factor in self._scope.factors:
            on = encoding.having(points, factor)
            sides += [on, ~on] if on.any() else []
        return sides or [np.ones(len(points), bool)]

    def _configuration(self, entrant: int | np.intp) -> Configuration:
        return self._encoding.decode(self._points[entrant])

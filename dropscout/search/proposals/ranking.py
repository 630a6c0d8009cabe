"""How good each configuration is expected to be. Only the exploration's results count."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dropscout.search.proposals.coordinates import Array, Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.scope import Scope, has_params
from dropscout.search.proposals.surrogate import Posterior, Surrogate
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.factors import Factor

APART = 0.25
"""A further finalist has to be expected to lead by this share of the margin."""
TIED = 1.0
"""In deviations of seed noise."""
CAUTION = 0.25
"""A configuration is ranked by its expected loss plus this many deviations of one training."""


class Ranking:
    """By the Gaussian process if there is one, which discounts luck, and else by mean loss."""

    def __init__(
        self, scope: Scope, history: History, encoding: Encoding, surrogate: Surrogate | None
    ) -> None:
        self.history = history
        self._scope, self.encoding, self._surrogate = scope, encoding, surrogate

    @cached_property
    def posterior(self) -> Posterior | None:
        losses = self.history.losses
        if self._surrogate is None or len(losses) < 2:
            return None
        rows = zip(self.features(list(losses)), losses.values(), strict=True)
        return self._surrogate.posterior([(row, loss) for row, own in rows for loss in own])

    @cached_property
    def ranked(self) -> list[Configuration]:
        """Those with a result at full size, best first. Failed and pruned ones come last."""
        history = self.history
        scored = [
            configuration
            for configuration, losses in history.losses.items()
            if min(losses) < math.inf and has_params(configuration, self._scope.full_size)
        ]
        expected = dict(zip(scored, self.losses(scored), strict=True))

        def standing(configuration: Configuration) -> tuple[bool, bool, float, str]:
            return (
                math.isinf(history.mean_losses[configuration]),
                not any(t.state == "complete" for t in history.results[configuration]),
                expected[configuration],
                configuration.key,
            )

        return sorted(scored, key=standing)

    def leader(self, factor: Factor) -> Configuration | None:
        """Among several factors, the best configuration is the twin of those that it lacks."""
        having = next(filter(factor.is_on, self.ranked), None)
        if having is None or len(self._scope.factors) == 1:
            return having
        added = self._scope.space.changed(self.ranked[0], factor, having)
        return having if self.leads(having, added) else added

    def leads(self, this: Configuration, that: Configuration) -> bool:
        ours, theirs = self.losses([this, that])
        return theirs - ours > APART * self.margin * (self.posterior is not None)

    def before(self, number: int) -> Ranking:
        """By the trainings before this one."""
        scope = self._scope
        earlier = [t for t in self.history.explorations if t.number < number]
        history = History(earlier, scope.metric.maximize, scope.contains)
        return Ranking(scope, history, self.encoding, self._surrogate)

    def losses(self, configurations: Sequence[Configuration]) -> list[float]:
        """On a scale that only ranks. Without a model, an untried configuration's is infinite."""
        if self.posterior is None or not configurations:
            return [self.history.mean_losses.get(c, math.inf) for c in configurations]
        points = self.points(configurations)
        features = self.encoding.features(points)
        mean, deviation = self.posterior.predict(features)
        # Of two that tie, the steadier and better known is the easier to confirm.
        loss = mean + CAUTION * np.sqrt(deviation**2 + self.posterior.noise(features))
        loss += self.handicap(points)
        # Rounding keeps ties in the same order on every machine.
        return list(loss.round(9))

    def handicap(self, points: Array) -> Array:
        """Of configurations that tie, that with less dropout and fewer factors is simpler."""
        encoding = self.encoding
        weights = np.sqrt(encoding.rates(points).sum(axis=1)).clip(max=1.5)
        weights += sum(encoding.having(points, factor) for factor in encoding.space.ablated) / 2
        handicap: Array = self.tolerance * weights
        return handicap

    def points(self, configurations: Sequence[Configuration]) -> Array:
        return np.array([self.encoding.encode(c) for c in configurations])

    def features(self, configurations: Sequence[Configuration]) -> Array:
        return self.encoding.features(self.points(configurations))

    @cached_property
    def tolerance(self) -> float:
        """Within this, configurations tie: the margin, or less where seeds vary little."""
        noise = math.sqrt(self.posterior.kernel.noise) if self.posterior else 0.0
        return min(self.margin, TIED * noise)

    @cached_property
    def margin(self) -> float:
        """The smallest gain worth having, on the scale of `losses`."""
        best = min(self.history.mean_losses.values(), default=math.inf)
        if math.isinf(best):
            return 0.0
        margin = self._scope.margin(best)
        if self.posterior is None:
            return margin
        low, high = self.posterior.warp(np.array([best, best + margin]))
        return float(high - low)

"""The default sampler: expected improvement under a Gaussian process that allows for noise."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import special

from dropscout.search.proposals.coordinates import Array, Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.sampler import Request, Sampler
from dropscout.search.proposals.surrogate import MOST_OBSERVATIONS, Posterior, fit, informative
from dropscout.spaces.configuration import Configuration

STARTUP = 8
"""Results drawn at random before the model is trusted."""
POOL = 200
CLIMBS = 3
PARENTS = 5
CLOSE = 0.2
"""A contender is close if it is at least this likely to be better than its leader."""


class BayesianSampler(Sampler):
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._fitted: tuple[Mapping[Configuration, list[float]], Posterior] | None = None

    def candidates(self, request: Request) -> Iterator[Array]:
        history = request.history
        # The later members of a wide pack get a shorter search.
        count = POOL // (1 + len(request.mates) // 4)
        pool = self._allowed(self._encoding.random(request.rng, count), request)
        if len(pool) and (posterior := self._posterior(history)):
            pending = [c for c in history.results if c not in history.losses] + [*request.mates]
            pending = pending[-MOST_OBSERVATIONS:]
            if pending:
                posterior = posterior.expecting(self._features(pending))
            pool = self._climb(
                pool, self._points([*informative(history.ranked), *pending]), posterior, request
            )
        return iter(pool)

    def estimates(self, history: History) -> Mapping[Configuration, float]:
        """A result is weighed against those of similar configurations, which discounts luck."""
        if (posterior := self._posterior(history)) is None:
            return history.mean_losses
        explored = list(history.losses)
        means = posterior.predict(self._features(explored))[0]
        # Rounding keeps ties in the same order on every machine.
        return dict(zip(explored, means.round(9), strict=True))

    def contenders(self, history: History, among: Sequence[Configuration]) -> list[Configuration]:
        repeated = [losses for losses in history.losses.values() if len(losses) > 1]
        ignores_seed = repeated and all(min(losses) == max(losses) for losses in repeated)
        if ignores_seed or not among or (posterior := self._posterior(history)) is None:
            return []
        mean, deviation = posterior.predict(self._features(among))
        has_dropout = np.array([bool(configuration.dropout) for configuration in among])
        chosen = np.zeros(len(among), bool)
        for side in (has_dropout, ~has_dropout):
            leader = np.where(side, mean, np.inf).argmin()
            chance = special.ndtr((mean[leader] - mean) / np.hypot(deviation, deviation[leader]))
            close = side & (chance >= CLOSE)
            chosen |= close & (close.sum() > 1)
        promise = _log_expected_improvement(mean.min(), mean, deviation)
        return [among[index] for index in np.argsort(-promise) if chosen[index]]

    def _climb(self, pool: Array, known: Array, posterior: Posterior, request: Request) -> Array:
        """`pool` and the neighbourhoods of its best points, the most promising first."""
        encoding, rng = self._encoding, request.rng
        features = encoding.features(known)
        tried = {row.tobytes() for row in features.round(6)}
        starts = self._allowed(known, request)
        start_features = encoding.features(starts)
        means = posterior.predict(start_features)[0]
        # A new point has to beat the known ones that meet the same request.
        meets = np.array([row.tobytes() in tried for row in start_features.round(6)], bool)
        incumbent = (means[meets] if meets.any() else posterior.predict(features)[0]).min()

        def promise(points: Array) -> Array:
            features = encoding.features(points)
            mean, deviation = posterior.predict(features)
            # A training teaches little where seed noise exceeds the doubt (Huang et al. 2006).
            lesson = 1 - 1 / np.sqrt(1 + deviation**2 / posterior.kernel.noise)
            gain = _log_expected_improvement(incumbent, mean, deviation) + np.log(lesson + 1e-12)
            return np.where([row.tobytes() in tried for row in features.round(6)], -np.inf, gain)

        free = [position for position in encoding.varying if position not in request.pins]
        count, leaders = len(pool), starts[np.argsort(means)[:PARENTS]]
        pool = np.vstack([pool, leaders])
        scores = promise(pool)
        parents = np.vstack([leaders, pool[np.argsort(-scores)[:PARENTS]]])
        for _ in range(CLIMBS):
            near = encoding.neighbours(rng, parents[rng.integers(len(parents), size=count)], free)
            near = self._allowed(near, request)
            costs, order = np.unique(-np.append(scores, promise(near)), return_index=True)
            pool, scores = np.vstack([pool, near])[order], -costs
            parents = pool[:PARENTS]
        return pool

    def _allowed(self, points: Array, request: Request) -> Array:
        points = points.copy()
        points[:, list(request.pins)] = list(request.pins.values())
        return points[self._encoding.rates(points).any(axis=1)] if request.needs_dropout else points

    def _posterior(self, history: History) -> Posterior | None:
        if len(history.losses) < STARTUP:
            return None
        fitted = self._fitted
        if fitted is None or (fitted[0] is not history.losses and fitted[0] != history.losses):
            kept = informative(history.ranked)
            fitted = history.losses, fit(self._features(kept), [history.losses[c] for c in kept])
        self._fitted = history.losses, fitted[1]
        return fitted[1]

    def _points(self, configurations: Sequence[Configuration]) -> Array:
        return np.array([self._encoding.encode(c) for c in configurations])

    def _features(self, configurations: Sequence[Configuration]) -> Array:
        return self._encoding.features(self._points(configurations))


def _log_expected_improvement(incumbent: float, mean: Array, deviation: Array) -> Array:
    z = ((incumbent - mean) / deviation).clip(-1e4, 20)
    # The normal distribution over its density, which stays finite far out in the tail.
    ratio = np.sqrt(np.pi / 2) * special.erfcx(-z / np.sqrt(2))
    gain: Array = np.log(deviation) - z**2 / 2 + np.log((1 + z * ratio).clip(1e-12))
    return gain

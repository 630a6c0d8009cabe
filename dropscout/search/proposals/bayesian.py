"""The default sampler: expected improvement under a Gaussian process that allows for noise."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import special

from dropscout.search.proposals.encoding import Array, Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.sampler import Request, Sampler
from dropscout.search.proposals.surrogate import (
    MOST_OBSERVATIONS,
    Posterior,
    fit_kernel,
    informative,
    warp,
)
from dropscout.spaces.configuration import Configuration

STARTUP = 8
"""Results drawn at random before the model is trusted."""
POOL = 200
CLIMBS = 3
CLOSE = 0.2
"""A contender is close if it is at least this likely to be better than the leader."""
AUG = 1
XI = 0

Observations = tuple[tuple[Configuration, float], ...]


class BayesianSampler(Sampler):
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._fitted: tuple[Observations, Posterior] | None = None

    def candidates(self, request: Request) -> Iterator[Array]:
        encoding, rng, history = self._encoding, request.rng, request.history
        pinned, pins = list(request.pins), list(request.pins.values())

        def allowed(points: Array) -> Array:
            points[:, pinned] = pins
            return points[encoding.rates(points).any(axis=1)] if request.needs_dropout else points

        pool = allowed(encoding.random(rng, POOL))
        posterior = self._posterior(history)
        if posterior is None or not len(pool):
            yield from pool[:16]
            return
        running = [t.configuration for t in history.explorations if t.state == "running"]
        pending = [
            c for c in [*running, *request.pending] if c in history.results or c in request.pending
        ]
        if pending:
            posterior = posterior.expecting(self._features(pending[-MOST_OBSERVATIONS:]))
        known = self._points([*informative(history.mean_losses), *pending])
        tried = {row.tobytes() for row in encoding.features(known).round(6)}
        rivals = self._rivals(known, request)
        starts = allowed(known.copy())
        rivals = rivals if len(rivals) else pool
        incumbent = posterior.predict(encoding.features(rivals))[0].min()

        def scored(points: Array) -> Array:
            features = encoding.features(points)
            gain = _log_expected_improvement(
                incumbent, *posterior.predict(features), posterior.kernel.noise
            )
            return np.where([row.tobytes() in tried for row in features.round(6)], -np.inf, gain)

        free = [position for position in encoding.varying if position not in request.pins]
        parents = starts[np.argsort(posterior.predict(encoding.features(starts))[0])[:5]]
        pool = np.vstack([pool, parents])
        scores = scored(pool)
        for _ in range(CLIMBS):
            parents = np.vstack([parents, pool[np.argsort(-scores)[:5]]])
            near = allowed(
                encoding.neighbours(rng, parents[rng.integers(len(parents), size=POOL)], free)
            )
            pool, scores = np.vstack([pool, near]), np.append(scores, scored(near))
            distinct = np.unique(scores, return_index=True)[1]
            pool, scores, parents = pool[distinct], scores[distinct], parents[:0]
        yield from pool[np.argsort(-scores)[:64]]

    def estimates(self, history: History) -> Mapping[Configuration, float]:
        posterior = self._posterior(history)
        if posterior is None:
            return history.mean_losses
        explored = list(history.losses)
        return dict(
            zip(explored, posterior.predict(self._features(explored))[0].round(9), strict=True)
        )

    def contenders(self, history: History, among: Sequence[Configuration]) -> list[Configuration]:
        posterior = self._posterior(history)
        if posterior is None:
            return []
        close: dict[Configuration, float] = {}
        for arm in ([c for c in among if c.dropout], [c for c in among if not c.dropout]):
            if len(arm) < 2:
                continue
            mean, deviation = posterior.predict(self._features(arm))
            best = mean.argmin()
            chance = special.ndtr((mean[best] - mean) / np.hypot(deviation, deviation[best]))
            overall = posterior.predict(self._features(among))[0].min()
            if (chance >= CLOSE).sum() > 1:
                value = _log_expected_improvement(overall, mean, deviation, 0)
                close |= {c: v for c, v, p in zip(arm, value, chance, strict=True) if p >= CLOSE}
        return sorted(close, key=close.__getitem__, reverse=True)

    def _rivals(self, known: Array, request: Request) -> Array:
        """The explored points that a new one has to beat."""
        keeps_pins = (known[:, list(request.pins)] == list(request.pins.values())).all(axis=1)
        if request.needs_dropout:
            keeps_pins &= self._encoding.rates(known).any(axis=1)
        return known[keeps_pins]

    def _posterior(self, history: History) -> Posterior | None:
        if len(history.losses) < STARTUP:
            return None
        kept = informative(history.mean_losses)
        observations = tuple((c, loss) for c in kept for loss in history.losses[c])
        fitted = self._fitted
        if fitted is None or fitted[0] != observations:
            features = self._features([c for c, _ in observations])
            losses = warp(np.array([loss for _, loss in observations]))
            fitted = observations, Posterior(fit_kernel(features, losses), features, losses)
            self._fitted = fitted
        return fitted[1]

    def _points(self, configurations: Sequence[Configuration]) -> Array:
        return np.array([self._encoding.encode(c) for c in configurations])

    def _features(self, configurations: Sequence[Configuration]) -> Array:
        return self._encoding.features(self._points(configurations))


def _log_expected_improvement(
    incumbent: float, mean: Array, deviation: Array, noise: float
) -> Array:
    z = ((incumbent - XI - mean) / deviation).clip(-1e4, 20)
    ratio = np.sqrt(np.pi / 2) * special.erfcx(-z / np.sqrt(2))
    gain: Array = np.log(deviation) - z**2 / 2 + np.log((1 + z * ratio).clip(1e-12))
    if AUG and noise:
        gain += np.log(1 - np.sqrt(noise / (noise + deviation**2)) + 1e-12)
    return gain

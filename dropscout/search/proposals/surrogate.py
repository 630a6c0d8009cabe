"""A Gaussian process that predicts the loss of a configuration from noisy trainings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import linalg, optimize, special

from dropscout.search.proposals.coordinates import Array

MOST_OBSERVATIONS = 128
"""A fit is cubic in its configurations, so a long study is thinned to this many."""
LEAST_NOISE = 1e-4


def informative[Item](ranked: Sequence[Item]) -> list[Item]:
    """The best, and an even spread of the others."""
    if len(ranked) <= MOST_OBSERVATIONS:
        return list(ranked)
    half = MOST_OBSERVATIONS // 2
    return [*ranked[:half], *(ranked[int(i)] for i in np.linspace(half, len(ranked) - 1, half))]


@dataclass(frozen=True)
class Warp:
    """Makes losses comparable in any unit. A failure is a little worse than the worst result.

    It is linear among the best and logarithmic behind them, so that a diverged training does not
    flatten the differences that matter.
    """

    best: float = 0.0
    width: float = 1.0
    """The distance from the best at which the logarithm takes over."""
    ceiling: float = math.inf
    failure: float = 1.0
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, losses: Array) -> Warp:
        if not len(finite := losses[np.isfinite(losses)]):
            return cls(failure=0.0)
        warp = cls(best := float(finite.min()))
        if len(gaps := finite[finite > best] - best):
            near, typical = np.quantile(gaps, [0.25, 0.5])
            # A loss that spans orders of magnitude becomes its plain logarithm.
            warp = cls(best, np.clip(best, near / 1000, near) if best > 0 else 2 * typical)
            low, high = np.quantile(warp(finite), [0.25, 0.75])
            ceiling = min(warp(finite).max(), high + 3 * max(high - low, 0.5))
            warp = replace(warp, ceiling=ceiling, failure=ceiling + 0.1)
        warped = warp(losses)
        return replace(warp, centre=float(warped.mean()), scale=float(warped.std()) or 1.0)

    def __call__(self, losses: Array) -> Array:
        logs = np.log1p((losses - self.best) / self.width).clip(max=self.ceiling)
        return (np.where(np.isfinite(losses), logs, self.failure) - self.centre) / self.scale


def warp(losses: Array) -> Array:
    return Warp.of(losses)(losses)


@dataclass(frozen=True)
class Kernel:
    """Matérn 5/2 with a length for each feature, plus an additive trend and an unknown mean."""

    lengths: Array
    variance: float
    trend: float
    noise: float
    """The variance between seeds."""

    def between(self, left: Array, right: Array) -> Array:
        distances = _distances(left / self.lengths, right / self.lengths)
        local = self.variance * (1 + distances + distances**2 / 3) * np.exp(-distances)
        return np.asarray(local + self.trend * _trend_terms(left) @ _trend_terms(right).T + 1)

    def diagonal(self, features: Array) -> Array:
        diagonal: Array = self.variance + self.trend * (_trend_terms(features) ** 2).sum(axis=1) + 1
        return diagonal


@dataclass(frozen=True)
class Noisier:
    """A part of the space whose trainings scatter more: where one feature is past a threshold."""

    column: int = 0
    threshold: float = 0.0
    above: float = 1.0
    below: float = 1.0

    def factors(self, features: Array) -> Array:
        return np.where(features[:, self.column] > self.threshold, self.above, self.below)


@dataclass(frozen=True)
class Posterior:
    kernel: Kernel
    features: Array
    losses: Array
    """The mean over each configuration's seeds."""
    seeds: Array
    warp: Warp
    noisier: Noisier

    def predict(self, features: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation of the loss without seed noise."""
        shared = self._whiten @ self.kernel.between(self.features, features)
        variance = self.kernel.diagonal(features) - (shared**2).sum(axis=0)
        return self._whiten @ self.losses @ shared, np.sqrt(variance.clip(1e-10))

    def covariance(self, features: Array) -> Array:
        shared = self._whiten @ self.kernel.between(self.features, features)
        return np.asarray(self.kernel.between(features, features) - shared.T @ shared)

    def noise(self, features: Array) -> Array:
        """The variance of one training."""
        return self.kernel.noise * self.noisier.factors(features)

    def expecting(self, features: Array) -> Posterior:
        """As if trainings in flight had come out as predicted, which keeps others away."""
        return replace(
            self,
            features=np.vstack([self.features, features]),
            losses=np.append(self.losses, self.predict(features)[0]),
            seeds=np.append(self.seeds, np.ones(len(features))),
        )

    def surprises(self) -> Array:
        """Each configuration's squared leave-one-out residual, in its own variance."""
        inverse = self._whiten.T @ self._whiten
        squares: Array = (inverse @ self.losses) ** 2 / inverse.diagonal()
        return squares

    @cached_property
    def _whiten(self) -> Array:
        signal = self.kernel.between(self.features, self.features)
        factor = np.linalg.cholesky(signal + np.diag(self.noise(self.features) / self.seeds))
        return np.asarray(linalg.solve_triangular(factor, np.eye(len(factor)), lower=True))


class Surrogate:
    """Keeps its last fits, since most proposals follow no new result."""

    def __init__(self) -> None:
        self._fitted = lru_cache(maxsize=4)(_fit_informative)

    def posterior(self, results: Sequence[tuple[Array, float]]) -> Posterior:
        """From the features and the loss of each training, in any order."""
        losses: dict[bytes, list[float]] = {}
        for key, loss in sorted((features.tobytes(), loss) for features, loss in results):
            losses.setdefault(key, []).append(loss)
        return self._fitted(tuple((key, tuple(values)) for key, values in losses.items()))


def _fit_informative(results: Sequence[tuple[bytes, Sequence[float]]]) -> Posterior:
    kept = informative(sorted(results, key=lambda result: sum(result[1]) / len(result[1])))
    return fit(np.array([np.frombuffer(key) for key, _ in kept]), [losses for _, losses in kept])


def fit(features: Array, results: Sequence[Sequence[float]]) -> Posterior:
    """From each configuration's loss on each of its seeds. It predicts warped losses."""
    seeds = np.array([len(losses) for losses in results], float)
    owner, losses = np.repeat(np.arange(len(seeds)), seeds.astype(int)), np.concatenate(results)
    warp = Warp.of(losses)
    means = np.bincount(owner, warp(losses)) / seeds
    scatter = np.bincount(owner, (warp(losses) - means[owner]) ** 2)

    def fitted(noisier: Noisier) -> Posterior:
        factors = noisier.factors(features)
        repeats = (scatter / factors).sum(), seeds.sum() - len(seeds)
        kernel = most_probable_kernel(features, means, seeds / factors, *repeats)
        return Posterior(kernel, features, means, seeds, warp, noisier)

    even = fitted(Noisier())
    noisier = _noisier_part(features, even.surprises() + scatter / even.kernel.noise, seeds)
    return fitted(noisier) if noisier else even


def _noisier_part(features: Array, squares: Array, degrees: Array) -> Noisier | None:
    """The split with the most unequal variances, if an F test finds them so."""
    thresholds = np.array([0.0, 0.5])
    above = (features[:, :, None] > thresholds).reshape(len(features), -1)
    counts = np.array([degrees @ above, degrees @ ~above])
    variances = np.array([squares @ above, squares @ ~above]) / counts.clip(1) + 1e-9
    tails = special.fdtrc(counts[0].clip(1), counts[1].clip(1), variances[0] / variances[1])
    chances = np.where(counts.min(axis=0) >= 4, np.minimum(tails, 1 - tails), 1)
    best = int(chances.argmin())
    if chances[best] * features.shape[1] > 0.005:
        return None
    column, threshold = divmod(best, len(thresholds))
    # Residuals under an even noise understate the difference, as each side misleads the other.
    ratio = np.clip(variances[0, best] / variances[1, best], 0.1, 10) ** 1.5
    return Noisier(column, thresholds[threshold], max(ratio, 1), max(1 / ratio, 1))


def most_probable_kernel(
    features: Array, losses: Array, seeds: Array, scatter: float, repeats: float
) -> Kernel:
    """`scatter` is the sum of squares within configurations, over `repeats` degrees."""
    count, width = features.shape
    # Of the logarithms of the kernel's fields. Among many features, each should matter less.
    prior_mean = np.array([math.log(math.sqrt(width) / 2)] * width + [0.0, -1.0, -3.5])
    prior_spread = np.array([1.0] * (width + 2) + [1.5])
    additive = _trend_terms(features) @ _trend_terms(features).T

    def cost(logs: Array) -> tuple[float, Array]:
        """The negative logarithm of the posterior, and its gradient."""
        scaled = features / np.exp(logs[:width])
        variance, trend, noise = np.exp(logs[width:])
        distances = _distances(scaled, scaled)
        decay = variance * np.exp(-distances)
        local = (1 + distances + distances**2 / 3) * decay
        factor = linalg.cho_factor(local + trend * additive + 1 + np.diag(noise / seeds))
        inverse = linalg.cho_solve(factor, np.eye(count))
        weights = inverse @ losses
        deviations = (logs - prior_mean) / prior_spread
        squares = losses @ weights + scatter / noise + deviations @ deviations
        value = (squares + repeats * logs[-1]) / 2 + np.log(factor[0].diagonal()).sum()

        slope = (inverse - np.outer(weights, weights)) / 2
        by_pair = slope * decay * (1 + distances) * 5 / 3
        by_length = 2 * (by_pair.sum(axis=1) @ scaled**2 - (by_pair @ scaled * scaled).sum(axis=0))
        by_noise = noise * (slope.diagonal() / seeds).sum() + (repeats - scatter / noise) / 2
        by_scale = [(slope * local).sum(), trend * (slope * additive).sum(), by_noise]
        return value, np.append(by_length, by_scale) + deviations / prior_spread

    bounds = [(-3.0, 5.0)] * width + [(-4.0, 4.0), (-24.0, 4.0), (math.log(LEAST_NOISE), 1.0)]
    best = optimize.minimize(
        cost,
        prior_mean,
        method="L-BFGS-B",
        jac=True,
        bounds=bounds,
        options={"maxfun": 30, "ftol": 1e-4},
    )
    return Kernel(np.exp(best.x[:width]), *np.exp(best.x[width:]))


def _trend_terms(features: Array) -> Array:
    """A slope and a bend for each feature: what few trainings can tell about many sites."""
    centred = 2 * features - 1
    return np.asarray(np.hstack([centred, centred**2 - 0.5]) / math.sqrt(features.shape[1]))


def _distances(left: Array, right: Array) -> Array:
    squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    distances: Array = np.sqrt(5 * squares.clip(0))
    return distances

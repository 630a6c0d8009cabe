"""A Gaussian process that predicts the loss of a configuration from noisy trainings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import linalg, optimize

from dropscout.search.proposals.coordinates import Array

MOST_OBSERVATIONS = 128
"""A fit is cubic in its configurations, so a long study is thinned to this many."""
LEAST_NOISE = 1e-4
STARTUP = 8
"""Results drawn at random before the model is trusted."""

Item = TypeVar("Item")


def informative(ranked: Sequence[Item]) -> list[Item]:
    """The best, and an even spread of the others."""
    if len(ranked) <= MOST_OBSERVATIONS:
        return list(ranked)
    half = MOST_OBSERVATIONS // 2
    return [*ranked[:half], *(ranked[int(i)] for i in np.linspace(half, len(ranked) - 1, half))]


def warp(losses: Array) -> Array:
    """Standardised, and the same in any unit. A failure is a little worse than the worst result.

    It is linear among the best and logarithmic behind them, so that a diverged training does
    not flatten the differences that matter.
    """
    finite = np.isfinite(losses)
    best = losses.min(initial=math.inf)
    gaps = losses[finite] - best
    warped = np.where(finite, 0.0, 1.0)
    if gaps.any():
        scale = np.quantile(gaps[gaps > 0], 0.25)
        if best > 0:
            # A loss that spans orders of magnitude becomes its plain logarithm.
            scale = np.clip(best, scale / 1000, scale)
        logs = np.log(gaps + scale)
        low, high = np.quantile(logs, [0.25, 0.75])
        warped[finite] = logs.clip(max=high + 3 * max(high - low, 0.5))
        warped[~finite] = warped[finite].max() + 0.1
    return (warped - warped.mean()) / warped.std() if len(set(warped)) > 1 else warped * 0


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
        return local + self.trend * _trend_terms(left) @ _trend_terms(right).T + 1

    def diagonal(self, features: Array) -> Array:
        diagonal: Array = self.variance + self.trend * (_trend_terms(features) ** 2).sum(axis=1) + 1
        return diagonal


@dataclass(frozen=True)
class Posterior:
    kernel: Kernel
    features: Array
    losses: Array
    """The mean over each configuration's seeds."""
    seeds: Array

    def predict(self, features: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation of the loss without seed noise."""
        shared = self._whiten @ self.kernel.between(self.features, features)
        variance = self.kernel.diagonal(features) - (shared**2).sum(axis=0)
        return self._whiten @ self.losses @ shared, np.sqrt(variance.clip(1e-10))

    def expecting(self, features: Array) -> "Posterior":
        """As if trainings in flight had come out as predicted, which keeps others away."""
        return Posterior(
            self.kernel,
            np.vstack([self.features, features]),
            np.append(self.losses, self.predict(features)[0]),
            np.append(self.seeds, np.ones(len(features))),
        )

    @cached_property
    def _whiten(self) -> Array:
        signal = self.kernel.between(self.features, self.features)
        factor = np.linalg.cholesky(signal + np.diag(self.kernel.noise / self.seeds))
        return np.asarray(linalg.solve_triangular(factor, np.eye(len(factor)), lower=True))


class Surrogate:
    """Keeps its last fit, since most proposals follow no new result."""

    def __init__(self) -> None:
        self._fitted: tuple[int, Posterior] | None = None

    def posterior(self, results: Sequence[tuple[Array, float]]) -> Posterior | None:
        """From the features and the loss of each training. None while they are too few."""
        losses: dict[bytes, list[float]] = {}
        for features, loss in results:
            losses.setdefault(features.tobytes(), []).append(loss)
        if len(losses) < STARTUP:
            return None
        digest = hash(tuple((key, *values) for key, values in losses.items()))
        if self._fitted is None or self._fitted[0] != digest:
            kept = informative(sorted(losses, key=lambda key: sum(losses[key]) / len(losses[key])))
            features = np.array([np.frombuffer(key) for key in kept])
            self._fitted = digest, fit(features, [losses[key] for key in kept])
        return self._fitted[1]


def fit(features: Array, results: Sequence[Sequence[float]]) -> Posterior:
    """From each configuration's loss on each of its seeds. It predicts warped losses."""
    seeds = np.array([len(losses) for losses in results])
    warped = np.split(warp(np.concatenate(results)), seeds.cumsum()[:-1])
    means = np.array([losses.mean() for losses in warped])
    scatter = sum(losses.var() * len(losses) for losses in warped if len(losses) > 1)
    kernel = most_probable_kernel(features, means, seeds.astype(float), scatter)
    return Posterior(kernel, features, means, seeds.astype(float))


def most_probable_kernel(features: Array, losses: Array, seeds: Array, scatter: float) -> Kernel:
    """`scatter` is the sum of squares between seeds of the same configuration."""
    count, width = features.shape
    # Of the logarithms of the kernel's fields. Among many features, each should matter less.
    prior_mean = np.array([math.log(math.sqrt(width) / 2)] * width + [0.0, -1.0, -3.5])
    prior_spread = np.array([1.0] * (width + 2) + [1.5])
    additive = _trend_terms(features) @ _trend_terms(features).T
    repeats = seeds.sum() - count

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
    return np.hstack([centred, centred**2 - 0.5]) / math.sqrt(features.shape[1])


def _distances(left: Array, right: Array) -> Array:
    squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    distances: Array = np.sqrt(5 * squares.clip(0))
    return distances

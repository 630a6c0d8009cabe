"""A Gaussian process that predicts the loss of a configuration from noisy trainings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import linalg, optimize

from dropscout.search.proposals.encoding import Array

MOST_OBSERVATIONS = 160
"""A fit is cubic in its observations, so a long study is thinned to this many."""
LEAST_NOISE = 1e-4
Q = 0.25
LS = 1.0
LSD = 1.0
NM = -3.5
NSD = 1.5
Key = TypeVar("Key")


def informative(losses: Mapping[Key, float]) -> list[Key]:
    """The best observations, and an even spread of the others."""
    ranked = sorted(losses, key=losses.__getitem__)
    if len(ranked) <= MOST_OBSERVATIONS:
        return ranked
    half = MOST_OBSERVATIONS // 2
    return ranked[:half] + [ranked[int(i)] for i in np.linspace(half, len(ranked) - 1, half)]


def warp(losses: Array) -> Array:
    """Standardised, and the same for any unit or offset of the metric.

    It is linear among the leaders and logarithmic behind them, so that a diverged training does
    not flatten the differences that matter. Failures count as the worst result.
    """
    finite = np.isfinite(losses)
    gaps = losses[finite] - losses[finite].min(initial=math.inf)
    warped = np.ones(len(losses))
    warped[finite] = 0
    if gaps.any():
        logs = np.log1p(gaps / np.quantile(gaps[gaps > 0], Q))
        low, high = np.quantile(logs, [0.25, 0.75])
        warped[finite] = logs.clip(max=high + 3 * max(high - low, 0.5))
        warped[~finite] = warped[finite].max() + 0.1
    return (warped - warped.mean()) / warped.std() if warped.any() and warped.std() else warped * 0


@dataclass(frozen=True)
class Kernel:
    """Matérn 5/2 with a length for each feature, plus seed noise."""

    lengths: Array
    variance: float
    noise: float

    def between(self, left: Array, right: Array) -> Array:
        distances = _distances(left / self.lengths, right / self.lengths)
        return self.variance * (1 + distances + distances**2 / 3) * np.exp(-distances)


def fit_kernel(features: Array, losses: Array) -> Kernel:
    """The most probable kernel. Features are presumed to matter less when there are many."""
    count, width = features.shape
    prior_mean = np.array([math.log(LS * math.sqrt(width) / 2)] * width + [0.0, NM])
    prior_spread = np.array([LSD] * width + [1.0, NSD])

    def cost(logs: Array) -> tuple[float, Array]:
        scaled = features / np.exp(logs[:-2])
        variance, noise = np.exp(logs[-2:])
        distances = _distances(scaled, scaled)
        decay = variance * np.exp(-distances)
        signal = (1 + distances + distances**2 / 3) * decay
        # The constant stands for an unknown mean.
        factor = linalg.cho_factor(signal + 1 + noise * np.eye(count), check_finite=False)
        inverse = linalg.cho_solve(factor, np.eye(count), check_finite=False)
        weights = inverse @ losses
        slope = (inverse - np.outer(weights, weights)) / 2
        by_pair = slope * decay * (1 + distances) * 5 / 3
        by_length = 2 * (by_pair.sum(axis=1) @ scaled**2 - (by_pair @ scaled * scaled).sum(axis=0))
        gradient = np.append(by_length, [(slope * signal).sum(), noise * slope.trace()])
        surprise = (logs - prior_mean) / prior_spread
        value = losses @ weights / 2 + np.log(factor[0].diagonal()).sum() + surprise @ surprise / 2
        return value, gradient + surprise / prior_spread

    bounds = [(-3.0, 5.0)] * width + [(-4.0, 4.0), (math.log(LEAST_NOISE), 1.0)]
    options = {"maxfun": 30, "ftol": 1e-4}
    best = optimize.minimize(cost, prior_mean, jac=True, bounds=bounds, options=options)
    lengths, (variance, noise) = np.exp(best.x[:-2]), np.exp(best.x[-2:])
    return Kernel(lengths, variance, noise)


class Posterior:
    def __init__(self, kernel: Kernel, features: Array, losses: Array) -> None:
        self.kernel = kernel
        self._features = features
        self._losses = losses
        covariance = kernel.between(features, features) + 1 + kernel.noise * np.eye(len(features))
        self._whiten = linalg.solve_triangular(
            np.linalg.cholesky(covariance), np.eye(len(features)), lower=True
        )
        self._whitened = self._whiten @ losses

    def predict(self, features: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation of the loss without seed noise."""
        shared = self._whiten @ (self.kernel.between(self._features, features) + 1)
        variance = self.kernel.variance + 1 - (shared**2).sum(axis=0)
        return self._whitened @ shared, np.sqrt(variance.clip(1e-10))

    def expecting(self, features: Array) -> "Posterior":
        """As if trainings in flight had come out as predicted, which keeps others away."""
        losses = np.append(self._losses, self.predict(features)[0])
        return Posterior(self.kernel, np.vstack([self._features, features]), losses)


def _distances(left: Array, right: Array) -> Array:
    squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    distances: Array = np.sqrt(5 * squares.clip(0))
    return distances

"""Bayesian linear regression with unknown variance components, which are integrated over.

Every variance is log-linear in a few parameters with normal priors. Their posterior mode is found
by average-information Newton steps (Gilmour et al. 1995), and their spread by a split-normal
approximation around it (Geweke 1989). Nothing here knows about dropout.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from dropscout.analysis.statistics.critical import Floats

_MOST_STEPS, _MOST_HALVINGS, _LONGEST_STEP, _TOLERANCE = 40, 6, 3.0, 0.01
_PROBE = 1.5
"""How many deviations from the mode the posterior's skew is measured."""
_LOG_LIMIT = 18.0
_WIDEST_PRIOR = 1e3


@dataclass(frozen=True)
class LogLinear:
    """Variances exp(offset + loadings @ parameters)."""

    offset: Floats
    loadings: Floats

    def at(self, parameters: Floats) -> Floats:
        """`parameters` is a vector, or a matrix with one in each row."""
        exponent = self.offset + parameters @ self.loadings.T
        return np.asarray(np.exp(np.clip(exponent, -_LOG_LIMIT, _LOG_LIMIT)))


@dataclass(frozen=True)
class _Solution:
    """The posterior of the coefficients, for one value of the parameters."""

    log_density: float
    mean: Floats
    scale: Floats
    """Each coefficient's prior deviation."""
    factor: Floats
    """The lower Cholesky factor of the precision of `coefficients / scale`."""
    variance: Floats
    """Of each observation."""


@dataclass(frozen=True)
class Regression:
    """Independent observations of a response of about unit scale."""

    features: Floats
    response: Floats
    prior: LogLinear
    """The variance of each coefficient."""
    errors: tuple[tuple[Floats, LogLinear], ...]
    """An observation's variance is the sum of these, each times its weight."""
    deviations: Floats
    """Of each parameter's prior, whose mean is 0."""

    def draw_parameters(self, random: np.random.Generator, strata: int) -> Floats:
        """[strata, parameter]"""
        mode, peak, information = self._mode()
        values, vectors = np.linalg.eigh(information)
        axes = (vectors / np.sqrt(values)) @ vectors.T
        reach = np.array([[self._reach(mode, peak, s * axis) for s in (-1, 1)] for axis in axes])
        # A Latin hypercube: each axis is covered evenly by few points.
        shares = (np.argsort(random.random((strata, len(mode))), axis=0) + 0.5) / strata
        below, above = reach.T
        split = below / (below + above)
        steps = np.where(
            shares < split,
            below * special.ndtri(np.minimum(shares / split, 1) / 2),
            -above * special.ndtri(np.minimum((1 - shares) / (1 - split), 1) / 2),
        )
        return np.asarray(mode + steps @ axes)

    def draw_coefficients(
        self, random: np.random.Generator, parameters: Floats, each: int
    ) -> Floats:
        """[strata, feature, each]"""
        coefficients = []
        for solution in map(self._solve, parameters):
            normals = centred_normals(random, (len(solution.mean), each))
            noise = linalg.solve_triangular(
                solution.factor, normals, lower=True, trans="T", check_finite=False
            )
            coefficients.append(solution.mean[:, None] + solution.scale[:, None] * noise)
        return np.array(coefficients)

    def observing(self, features: Floats, response: Floats) -> Regression:
        """With further observations of variance 1, kept as their sufficient statistics."""
        values, vectors = np.linalg.eigh(features.T @ features)
        kept = values > 1e-12 * values[-1]
        roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
        rows = (0, len(roots))
        errors = [
            (
                np.pad(weight, rows),
                LogLinear(np.pad(e.offset, rows), np.pad(e.loadings, (rows, (0, 0)))),
            )
            for weight, e in self.errors
        ]
        known = np.append(np.zeros(len(self.response)), np.ones(len(roots)))
        unit = LogLinear(np.zeros(len(known)), np.zeros((len(known), len(self.deviations))))
        return replace(
            self,
            features=np.vstack([self.features, (vectors * roots).T]),
            response=np.append(self.response, response @ features @ vectors / roots),
            errors=(*errors, (known, unit)),
        )

    def _solve(self, parameters: Floats) -> _Solution:
        variance = np.sum([weight * part.at(parameters) for weight, part in self.errors], axis=0)
        scale = np.sqrt(np.minimum(self.prior.at(parameters), _WIDEST_PRIOR))
        deviation = np.sqrt(variance)
        whitened = self.features * scale / deviation[:, None]
        precision = whitened.T @ whitened
        # The relative term keeps the matrix positive definite where scores have no noise.
        np.fill_diagonal(precision, precision.diagonal() * (1 + 1e-13) + 1)
        factor = linalg.cholesky(precision, lower=True, check_finite=False)
        target = self.response / deviation
        scaled = linalg.cho_solve((factor, True), target @ whitened, check_finite=False)
        residual = target - whitened @ scaled
        squares = (
            residual @ residual + scaled @ scaled + ((parameters / self.deviations) ** 2).sum()
        )
        log_density = -squares / 2 - np.log(deviation).sum() - np.log(factor.diagonal()).sum()
        return _Solution(float(log_density), scale * scaled, scale, factor, variance)

    def _mode(self) -> tuple[Floats, float, Floats]:
        parameters = np.zeros(len(self.deviations))
        solution = self._solve(parameters)
        for _ in range(_MOST_STEPS):
            gradient, information = self._slopes(parameters, solution)
            step = np.linalg.solve(information, gradient)
            if step @ gradient < _TOLERANCE:
                break
            step /= max(1, np.abs(step).max() / _LONGEST_STEP)
            for _ in range(_MOST_HALVINGS):
                if (tried := self._solve(parameters + step)).log_density > solution.log_density:
                    break
                step /= 2
            else:
                break
            parameters, solution = parameters + step, tried
        return parameters, solution.log_density, information

    def _slopes(self, parameters: Floats, solution: _Solution) -> tuple[Floats, Floats]:
        """The gradient of the log posterior, and its average information."""
        variance, mean, scale = solution.variance, solution.mean, solution.scale
        inverse = linalg.lapack.dtrtri(solution.factor, lower=1)[0]
        projected = (self.features * scale / variance[:, None]) @ inverse.T
        pull = (self.response - self.features @ mean) / variance
        by_error = np.sum(
            [(w * part.at(parameters))[:, None] * part.loadings for w, part in self.errors], axis=0
        )
        of_errors = pull**2 - 1 / variance + (projected**2).sum(axis=1)
        of_priors = (mean / scale) ** 2 + (inverse**2).sum(axis=0) - 1
        gradient = (of_errors @ by_error + of_priors @ self.prior.loadings) / 2
        working = by_error * pull[:, None] + self.features @ (self.prior.loadings * mean[:, None])
        explained = projected.T @ working
        information = (working.T @ (working / variance[:, None]) - explained.T @ explained) / 2
        values, vectors = np.linalg.eigh(information)
        information = (vectors * np.maximum(values, 0)) @ vectors.T
        return gradient - parameters / self.deviations**2, information + np.diag(
            self.deviations**-2
        )

    def _reach(self, mode: Floats, peak: float, axis: Floats) -> float:
        """The posterior's deviation in one direction, as a multiple of `axis`."""
        fall = peak - self._solve(mode + _PROBE * axis).log_density
        return float(np.clip(_PROBE / np.sqrt(2 * max(fall, 1e-3)), 0.3, 1.6))


def centred_normals(random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """With mean 0 along the last axis, so that means over draws have no Monte Carlo error."""
    normals = random.standard_normal(shape)
    return np.asarray((normals - normals.mean(-1, keepdims=True)) / np.sqrt(1 - 1 / shape[-1]))

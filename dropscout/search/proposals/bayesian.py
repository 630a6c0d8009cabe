"""The default sampler: expected improvement under a Gaussian process that allows for noise."""

from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState
from scipy import special

from dropscout.search.proposals.coordinates import Array, Encoding, Pins
from dropscout.search.proposals.surrogate import MOST_OBSERVATIONS, Posterior, Surrogate

NEEDS_DROPOUT = "needs_dropout"
"""A user attribute of an asked trial: no dropout at all would be turned down."""
FIXED = "fixed"
"""A user attribute of an asked trial: the parameters that it was enqueued with."""
STARTUP = 8
"""Configurations drawn at random before the model is trusted."""
POOL = 200
CLIMBS = 3
PARENTS = 5


class ExpectedImprovementSampler(BaseSampler):
    """For a minimised study over `encoding.distributions`. Equal trials count as repeats."""

    def __init__(self, encoding: Encoding, seed: int, surrogate: Surrogate) -> None:
        self._encoding = encoding
        self._rng = np.random.default_rng(seed)
        self._independent = RandomSampler(seed)
        self._surrogate = surrogate
        self._points: dict[int, tuple[Array, Array]] = {}

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self._encoding.distributions

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._independent.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        encoding = self._encoding
        pins = encoding.from_params(trial.user_attrs.get(FIXED, {}))
        needs_dropout = trial.user_attrs.get(NEEDS_DROPOUT, False)
        pool = self._allowed(encoding.random(self._rng, POOL), pins, needs_dropout)
        if not len(pool):
            return {}
        states = (TrialState.COMPLETE, TrialState.RUNNING)
        others = [t for t in study.get_trials(False, states) if t.number != trial.number]
        results = [(self._seen(t)[1], t.value) for t in others if t.value is not None]
        if len({features.tobytes() for features, _ in results}) >= STARTUP:
            posterior = self._surrogate.posterior(results)
            pending = [self._seen(t)[1] for t in others if t.value is None][-MOST_OBSERVATIONS:]
            if pending:
                posterior = posterior.expecting(np.array(pending))
            known = np.array([self._seen(other)[0] for other in others])
            pool = self._climb(pool, known, posterior, pins, needs_dropout)
        return encoding.as_params(dict(enumerate(pool[0])))

    def _climb(
        self, pool: Array, known: Array, posterior: Posterior, pins: Pins, needs_dropout: bool
    ) -> Array:
        """`pool` and the neighbourhoods of its best points, by falling expected improvement."""
        encoding, rng = self._encoding, self._rng
        features = encoding.features(known)
        tried = {row.tobytes() for row in features.round(6)}
        starts = self._allowed(known, pins, needs_dropout)
        start_features = encoding.features(starts)
        means = posterior.predict(start_features)[0]
        # A new point has to beat the known ones that meet the same request.
        meets = np.array([row.tobytes() in tried for row in start_features.round(6)], bool)
        incumbent = (means[meets] if meets.any() else posterior.predict(features)[0]).min()

        def improvement(points: Array) -> Array:
            """The logarithm of the augmented expected improvement (Huang et al. 2006)."""
            features = encoding.features(points)
            mean, deviation = posterior.predict(features)
            # A training teaches little where seed noise exceeds the model's uncertainty.
            augmentation = 1 - 1 / np.sqrt(1 + deviation**2 / posterior.noise(features))
            log = _log_expected_improvement(incumbent, mean, deviation) + np.log(
                augmentation + 1e-12
            )
            return np.where([row.tobytes() in tried for row in features.round(6)], -np.inf, log)

        free = [position for position in encoding.varying if position not in pins]
        count, best_known = len(pool), starts[np.argsort(means)[:PARENTS]]
        pool = np.vstack([pool, best_known])
        scores = improvement(pool)
        parents = np.vstack([best_known, pool[np.argsort(-scores)[:PARENTS]]])
        for _ in range(CLIMBS):
            near = encoding.neighbours(rng, parents[rng.integers(len(parents), size=count)], free)
            near = self._allowed(near, pins, needs_dropout)
            costs, order = np.unique(-np.append(scores, improvement(near)), return_index=True)
            pool, scores = np.vstack([pool, near])[order], -costs
            parents = pool[:PARENTS]
        return pool

    def _allowed(self, points: Array, pins: Pins, needs_dropout: bool) -> Array:
        points = points.copy()
        points[:, list(pins)] = list(pins.values())
        return points[self._encoding.rates(points).any(axis=1)] if needs_dropout else points

    def _seen(self, trial: FrozenTrial) -> tuple[Array, Array]:
        """The point and the features of the configuration that it trained."""
        if trial.number not in self._points:
            encoding = self._encoding
            point = encoding.encode(encoding.decode(encoding.point(trial.params)))
            self._points[trial.number] = point, encoding.features(point[None])[0]
        return self._points[trial.number]


def _log_expected_improvement(incumbent: float, mean: Array, deviation: Array) -> Array:
    z = ((incumbent - mean) / deviation).clip(-1e4, 20)
    # Mills's ratio, which stays finite far out in the tail.
    ratio = np.sqrt(np.pi / 2) * special.erfcx(-z / np.sqrt(2))
    log: Array = np.log(deviation) - z**2 / 2 + np.log((1 + z * ratio).clip(1e-12))
    return log

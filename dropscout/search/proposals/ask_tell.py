"""Optuna's samplers, driven by ask and tell on an in-memory copy of the history."""

import math
import warnings
from collections.abc import Iterator

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from dropscout.errors import InputError
from dropscout.search.proposals.coordinates import Array, Coordinate, Encoding
from dropscout.search.proposals.history import History
from dropscout.search.proposals.sampler import Request, Sampler
from dropscout.search.proposals.surrogate import informative, warp
from dropscout.spaces.configuration import Configuration

ASKS = 2
"""A sampler that repeats itself this often is moved to an untried neighbour instead."""


class MirroredSampler(Sampler):
    def __init__(self, encoding: Encoding, sampler: str | BaseSampler, seed: int) -> None:
        if isinstance(sampler, optuna.samplers.GridSampler | optuna.samplers.BruteForceSampler):
            raise InputError('search.sampler: for a grid, use sampler = "grid"')
        self._encoding = encoding
        self._sampler = sampler
        self._seed = seed
        blind = ("random", "qmc", optuna.samplers.RandomSampler, optuna.samplers.QMCSampler)
        self.learns = sampler not in blind and type(sampler) not in blind
        self._names = {
            position: encoding.coordinates[position].name for position in encoding.varying
        }
        self._distributions = {
            name: _distribution(encoding.coordinates[position])
            for position, name in self._names.items()
        }
        self._study: optuna.Study | None = None
        self._asked: dict[Configuration, optuna.Trial] = {}
        self._told: set[Configuration] = set()

    def candidates(self, request: Request) -> Iterator[Array]:
        study = self._mirror(request)
        pinned = self._as_params({p: n for p, n in request.pins.items() if p in self._names})
        for _ in range(ASKS):
            with warnings.catch_warnings():
                # Sobol warns whenever it is asked for a single point.
                warnings.filterwarnings("ignore", "The balance properties")
                if pinned:
                    study.enqueue_trial(pinned)
                trial = study.ask(self._distributions)
            point = np.zeros(len(self._encoding))
            point[list(self._names)] = [trial.params[name] for name in self._names.values()]
            configuration = self._encoding.decode(point)
            is_new = configuration not in self._asked and configuration not in self._told
            if is_new and self.learns:
                self._asked[configuration] = trial
            else:
                # QMC takes its search space from the first trial that did not fail.
                study.tell(trial, state=TrialState.FAIL if self.learns else TrialState.PRUNED)
            yield point
            if is_new and self.learns:
                study.tell(self._asked.pop(configuration), state=TrialState.FAIL)

    def _mirror(self, request: Request) -> optuna.Study:
        history = request.history
        if isinstance(self._sampler, str):
            # Sampler state is not stored, so a resumed study must not replay the first draws.
            entropy = np.random.SeedSequence([self._seed, len(history.explorations)])
            self._sampler = _by_name(self._sampler, int(entropy.generate_state(1)[0]))
        if isinstance(self._sampler, optuna.samplers.GPSampler):
            return self._warped_mirror(self._sampler, request)
        if self._study is None:
            self._study = _study(self._sampler)
        if self.learns:
            self._tell(self._study, history)
        return self._study

    def _tell(self, study: optuna.Study, history: History) -> None:
        """TPE, CMA-ES and the evolutionary samplers use ranks only, so any scale suits them."""
        for configuration, trainings in history.results.items():
            if configuration in self._told or any(t.state == "running" for t in trainings):
                continue
            self._told.add(configuration)
            loss = history.mean_losses[configuration]
            if trial := self._asked.pop(configuration, None):
                study.tell(trial, loss)
            else:
                self._add(study, configuration, loss)

    def _warped_mirror(self, sampler: BaseSampler, request: Request) -> optuna.Study:
        """A new study each time, since each result changes the warp of all the others."""
        study, losses = _study(sampler), request.history.mean_losses
        self._asked.clear()
        kept = informative(request.history.ranked)
        for configuration, loss in zip(
            kept, warp(np.array([losses[c] for c in kept])), strict=True
        ):
            self._add(study, configuration, loss)
        for configuration in [*request.history.results, *request.mates]:
            if configuration not in losses:
                self._add(study, configuration, None)
        return study

    def _add(self, study: optuna.Study, configuration: Configuration, loss: float | None) -> None:
        point = self._encoding.encode(configuration)
        trial = optuna.trial.create_trial(
            state=TrialState.RUNNING if loss is None else TrialState.COMPLETE,
            value=loss,
            params=self._as_params({position: point[position] for position in self._names}),
            distributions=self._distributions,
        )
        study.add_trial(trial)

    def _as_params(self, numbers: dict[int, float]) -> dict[str, float]:
        return {
            self._names[p]: math.floor(n) if self._encoding.coordinates[p].count else float(n)
            for p, n in numbers.items()
        }


def _by_name(name: str, seed: int) -> BaseSampler:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        if name == "tpe":
            return optuna.samplers.TPESampler(seed=seed)
        if name == "gp":
            return optuna.samplers.GPSampler(seed=seed)
        if name == "qmc":
            return optuna.samplers.QMCSampler(
                seed=seed, scramble=True, warn_independent_sampling=False
            )
    return optuna.samplers.RandomSampler(seed=seed)


def _study(sampler: BaseSampler) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(sampler=sampler, direction="minimize")
    finally:
        optuna.logging.set_verbosity(verbosity)


def _distribution(coordinate: Coordinate) -> BaseDistribution:
    if not coordinate.count:
        return FloatDistribution(0, 1)
    if coordinate.ordered:
        return IntDistribution(0, coordinate.count - 1)
    return CategoricalDistribution(range(coordinate.count))

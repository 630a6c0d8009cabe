"""Drives any Optuna sampler by ask and tell, on an in-memory copy of the history."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import optuna
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from dropscout.errors import InputError
from dropscout.search.proposals.bayesian import FIXED, NEEDS_DROPOUT, ExpectedImprovementSampler
from dropscout.search.proposals.coordinates import Array, Encoding, Pins
from dropscout.search.proposals.history import History
from dropscout.search.proposals.surrogate import Surrogate, informative, warp
from dropscout.search.record import quiet_optuna
from dropscout.spaces.configuration import Configuration

ASKS = 2
"""A sampler that repeats itself this often is moved to an untried neighbour instead."""


@dataclass(frozen=True)
class Request:
    history: History
    mates: Sequence[Configuration]
    """Chosen for the same pack, and not yet on record."""
    pins: Pins
    needs_dropout: bool


class AskAndTell:
    def __init__(
        self, encoding: Encoding, sampler: str | BaseSampler, seed: int, surrogate: Surrogate
    ) -> None:
        if isinstance(sampler, optuna.samplers.GridSampler | optuna.samplers.BruteForceSampler):
            raise InputError('search.sampler: for a grid, use sampler = "grid"')
        self._encoding = encoding
        self._sampler = sampler
        self._seed = seed
        self._surrogate = surrogate
        blind = ("random", "qmc", optuna.samplers.RandomSampler, optuna.samplers.QMCSampler)
        self.learns = sampler not in blind and type(sampler) not in blind
        """Whether results steer it, so that trainings in flight cost it something."""
        self._study: optuna.Study | None = None
        self._asked: dict[Configuration, optuna.Trial] = {}
        self._told: set[int] = set()

    def candidates(self, request: Request) -> Iterator[Array]:
        """Points that keep the pins. The caller stops at the first that it can use."""
        study, fixed = self._up_to_date(request), self._encoding.as_params(request.pins)
        for _ in range(ASKS):
            with warnings.catch_warnings():
                # Sobol warns whenever it is asked for a single point.
                warnings.filterwarnings("ignore", "The balance properties")
                study.enqueue_trial(fixed, {FIXED: fixed, NEEDS_DROPOUT: request.needs_dropout})
                trial = study.ask(self._encoding.distributions)
            point = self._encoding.point(trial.params)
            configuration = self._encoding.decode(point)
            is_new = (
                configuration not in self._asked and configuration not in request.history.results
            )
            if is_new and self.learns:
                self._asked[configuration] = trial
            else:
                # QMC takes its search space from the first trial that did not fail.
                study.tell(trial, state=TrialState.FAIL if self.learns else TrialState.PRUNED)
            yield point
            if is_new and self.learns:
                study.tell(self._asked.pop(configuration), state=TrialState.FAIL)

    def _up_to_date(self, request: Request) -> optuna.Study:
        history = request.history
        if isinstance(self._sampler, str):
            # Sampler state is not stored, so a resumed study must not replay the first draws.
            entropy = np.random.SeedSequence([self._seed, len(history.explorations)])
            self._sampler = self._by_name(self._sampler, int(entropy.generate_state(1)[0]))
        if isinstance(self._sampler, optuna.samplers.GPSampler):
            return self._warped(self._sampler, request)
        if self._study is None:
            self._study = _study(self._sampler)
        if self.learns:
            self._tell(self._study, history)
        return self._study

    def _tell(self, study: optuna.Study, history: History) -> None:
        """Ours warps losses itself. TPE, CMA-ES and the evolutionary samplers use only ranks."""
        for configuration, trainings in history.results.items():
            for training in trainings:
                if training.number in self._told or training.state == "running":
                    continue
                self._told.add(training.number)
                if trial := self._asked.pop(configuration, None):
                    study.tell(trial, history.loss(training))
                else:
                    self._add(study, configuration, history.loss(training))

    def _warped(self, sampler: BaseSampler, request: Request) -> optuna.Study:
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
        trial = optuna.trial.create_trial(
            state=TrialState.RUNNING if loss is None else TrialState.COMPLETE,
            value=loss,
            params=self._encoding.as_params(dict(enumerate(self._encoding.encode(configuration)))),
            distributions=self._encoding.distributions,
        )
        study.add_trial(trial)

    def _by_name(self, name: str, seed: int) -> BaseSampler:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            match name:
                case "auto":
                    return ExpectedImprovementSampler(self._encoding, seed, self._surrogate)
                case "tpe":
                    return optuna.samplers.TPESampler(seed=seed)
                case "gp":
                    return optuna.samplers.GPSampler(seed=seed)
                case "qmc":
                    return optuna.samplers.QMCSampler(
                        seed=seed, scramble=True, warn_independent_sampling=False
                    )
        return optuna.samplers.RandomSampler(seed=seed)


def _study(sampler: BaseSampler) -> optuna.Study:
    with quiet_optuna():
        return optuna.create_study(sampler=sampler, direction="minimize")

"""Showing each finished training of a user's own loop to every guard."""

from typing import Protocol

from dropscout.search.execution.guards.constant import Constant
from dropscout.search.execution.guards.curves import Direction, MixedMetrics, SameData
from dropscout.search.execution.guards.seeds import Seeds
from dropscout.search.execution.guards.seen import Seen
from dropscout.search.execution.guards.settings import Settings
from dropscout.search.execution.guards.sites import Sites
from dropscout.search.execution.guards.weights import Weights
from dropscout.search.prepare import Experiment
from dropscout.search.record import StoredOutcome, Training
from dropscout.spaces import guards
from dropscout.spaces.own_dropout import OWN_DROPOUT
from dropscout.training.watching.evidence import EVIDENCE, Evidence


class Guard(Protocol):
    def add(self, new: Seen) -> str | None:
        """What is wrong and what to change, once the trainings so far make that certain."""


class Guards:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        study = experiment.study
        # Shared weights also look like a fixed seed or an idle site, so they are named first.
        self._guards: dict[str, Guard] = {
            guards.SHARED_WEIGHTS: Weights(),
            guards.FIXED_SEED: Seeds(study, experiment.space),
            guards.IDLE_SITE: Sites(study, experiment.space),
            guards.IDLE_SETTING: Settings(study, experiment.space),
            guards.TRAINING_SCORE: SameData(),
            guards.NO_LEARNING: Constant(experiment.space, experiment.trainer.metric),
            guards.MIXED_METRICS: MixedMetrics(),
            guards.DIRECTION: Direction(study, experiment.trainer.metric),
        }

    def check(self, training: Training, outcome: StoredOutcome) -> None:
        """Takes each finished training in turn. Raises InputError once they cannot be trusted."""
        # Our own loop seeds itself, and its sites were shown to be live before it started.
        if self._experiment.data or training.validation is None:
            return
        evidence = Evidence(**outcome.as_run.get(EVIDENCE, {}))
        mistakes = dict(evidence.mistakes)
        if training.state == "complete":
            seen = Seen(training, training.validation, evidence, OWN_DROPOUT in outcome.as_run)
            for name, guard in self._guards.items():
                if message := guard.add(seen):
                    mistakes.setdefault(name, message)
        guards.refuse(mistakes, self._experiment.study.search.allow)

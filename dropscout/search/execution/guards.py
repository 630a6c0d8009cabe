"""Mistakes in a user's code that show only when trainings are compared."""

from dropscout.search.prepare import Experiment
from dropscout.search.record import StoredOutcome, Training


class Guards:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment

    def check(self, training: Training, outcome: StoredOutcome) -> None:
        """Takes each finished training in turn. Raises InputError once they cannot be trusted."""

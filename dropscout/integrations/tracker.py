"""What the frameworks' callbacks have in common: turning their metrics into a trial's curve."""

from collections.abc import Mapping
from typing import Any, NoReturn

import torch

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.direction import is_training_score
from dropscout.spaces.guards import FIXED_SEED, REPEATED_STEPS
from dropscout.training.result import Result
from dropscout.training.trial import Trial


class Tracker:
    def __init__(self, trial: Trial) -> None:
        if not isinstance(trial, Trial):
            raise InputError("Callback(trial) takes the trial that dropscout gives an objective")
        self._trial = trial
        self.seed = trial._seed
        """Reading `trial.seed` would tell the guards that the script had used it."""
        self.scripts_seed = None if torch.initial_seed() == self.seed else torch.initial_seed()
        """One that the script has set since the training began."""
        self.evaluations = 0

    def has_metric(self, metrics: Mapping[str, Any]) -> bool:
        scoring = self._trial._scoring
        return scoring.key_in(scoring.with_perplexity(metrics)) is not None

    def evaluated(self, metrics: Mapping[str, Any]) -> Result:
        """Does not return if the training is pruned."""
        scoring = self._trial._scoring
        metrics = scoring.with_perplexity(metrics)
        if (key := scoring.key_in(metrics)) is None:
            raise InputError(
                f"model.metric: {unknown_name('metric', scoring.metric.name, metrics)}"
            )
        others = {k: v for k, v in metrics.items() if k != key and not is_training_score(k)}
        if not self.evaluations and self._trial._notes.curve:
            self._trial._notes.mistakes[REPEATED_STEPS] = (
                "A second Callback began the trial's curve again. For stages of one training, give "
                "every trainer the same Callback. For folds, use trial.apply(model) in its place "
                'and return {"folds": scores}.'
            )
        self.evaluations += 1
        return self._trial._report(self.evaluations, metrics[key], None, others)

    def tested(self, metrics: Mapping[str, Any]) -> None:
        scoring = self._trial._scoring
        if (score := scoring.test_in(scoring.with_perplexity(metrics))) is not None:
            self._trial._notes.test = score

    def keep(self, result: Result) -> None:
        """The framework has gone back to this evaluation's checkpoint."""
        self._trial._notes.kept = result

    def refuse_shared_checkpoint(self, checkpoint: object, advice: str) -> NoReturn:
        raise InputError(
            f"The trainer resumes from {checkpoint}, as every trial would, although another "
            f"training saved it. Resume from the trial's own folder: {advice}"
        )

    def weights_were_drawn_before(self) -> None:
        """A seed that is passed on afterwards would hide from the guards that they are fixed."""
        if self.scripts_seed is not None and not self._trial._notes.seed_was_read:
            self._trial._notes.mistakes[FIXED_SEED] = (
                f"The objective sets the seed {self.scripts_seed} before it builds its model, so "
                "repeats would start alike and the interval would be too narrow. Use trial.seed."
            )

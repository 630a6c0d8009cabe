"""An Optuna pruner, shown our trainings as trials of its own studies."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable

import optuna
from optuna.study import StudyDirection

from dropscout.search.record import STATES, Training, quiet_optuna
from dropscout.spaces.configuration import Configuration


class OptunaPruner:
    def __init__(
        self,
        pruner: optuna.pruners.BasePruner,
        maximize: bool,
        group: Callable[[Configuration], Hashable],
    ) -> None:
        """A training is compared only with those of its `group`, on as much data."""
        self._pruner, self._maximize, self._group = pruner, maximize, group
        self._studies: dict[object, optuna.Study] = {}
        self._trials: dict[int, optuna.Trial] = {}
        self._reported: Counter[int] = Counter()
        self._told: set[int] = set()

    def should_prune(self, training: Training, record: Collection[Training]) -> bool:
        for other in record:
            if other.stage == "explore" and other is not training:
                self._report(other)
        return self._report(training)

    def _report(self, training: Training) -> bool:
        """Brings its trial up to date, and returns whether the pruner would stop it now."""
        number, configuration = training.number, training.configuration
        if number in self._told or not training.curve:
            return False
        if number not in self._trials:
            peers = self._group(configuration), configuration.params.get("train_size")
            if peers not in self._studies:
                direction = StudyDirection.MAXIMIZE if self._maximize else StudyDirection.MINIMIZE
                with quiet_optuna():
                    self._studies[peers] = optuna.create_study(
                        study_name="dropscout", direction=direction, pruner=self._pruner
                    )
            self._trials[number] = self._studies[peers].ask()
        trial, prune = self._trials[number], False
        for point in training.curve[self._reported[number] :]:
            self._reported[number] += 1
            # Our loop's steps differ between batch sizes, so its evaluations are counted instead.
            step = point.step if point.epoch is None else self._reported[number]
            trial.report(point.validation, step)
            # Asked at every point, since some pruners note a trial's rank only when asked.
            prune = trial.should_prune()
        if training.state != "running":
            self._told.add(number)
            score = training.validation if training.state == "complete" else None
            trial.study.tell(trial, score, STATES[training.state])
        return prune

"""The dashboard's importance panel: how far each parameter sets the best trainings apart."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

_MOST_LEVELS = 8
_BEST_SHARE, _LEAST_BEST = 0.1, 8


def importances(trials: Sequence[FrozenTrial], direction: StudyDirection) -> dict[str, float]:
    """Optuna's PED-ANOVA on levels, for the parameters that vary while exploring.

    On numbers, its kernels give nearly everything to any site that is seldom on. Confirmation is
    left out because it repeats the finalists.
    """
    explored = [
        trial
        for trial in trials
        if trial.state == TrialState.COMPLETE and trial.user_attrs["stage"] == "explore"
    ]
    names = dict.fromkeys(name for trial in explored for name in trial.params)
    levels = {name: _levels([trial.params.get(name) for trial in explored]) for name in names}
    scales: dict[str, BaseDistribution] = {
        name: CategoricalDistribution(sorted(set(own)))
        for name, own in levels.items()
        if len(set(own)) > 1
    }
    if not scales:
        return {}
    study = optuna.create_study(direction=direction)
    for row, trial in enumerate(explored):
        params = {name: levels[name][row] for name in scales}
        study.add_trial(optuna.create_trial(params=params, distributions=scales, value=trial.value))
    share = min(0.5, max(_BEST_SHARE, _LEAST_BEST / len(explored)))
    # Optuna warns where all scores are equal, and then shares the importance equally.
    with warnings.catch_warnings(action="ignore"):
        evaluator = PedAnovaImportanceEvaluator(target_quantile=share)
        return get_param_importances(study, evaluator=evaluator)


def _levels(values: Sequence[Any]) -> list[int]:
    distinct = {value: level for level, value in enumerate(dict.fromkeys(values))}
    if len(distinct) <= _MOST_LEVELS or not all(isinstance(v, int | float) for v in distinct):
        return [distinct[value] for value in values]
    # Quantiles of the distinct values, with the least apart: for a rate, that is "off".
    edges = np.quantile(list(distinct), np.linspace(0, 1, _MOST_LEVELS))
    return [int(level) for level in np.searchsorted(edges, values)]

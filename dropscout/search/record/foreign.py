"""Optuna studies that dropscout did not make. They are read, and never written to."""

import optuna
import pandas as pd

from dropscout.errors import InputError
from dropscout.search.record.store import STATE_NAMES


def optuna_frame(study: optuna.Study) -> tuple[pd.DataFrame, bool]:
    """Another tool's study as a table with its metric in `value`, and whether lower is better."""
    if len(study.directions) > 1:
        raise InputError(f"the Optuna study {study.study_name!r} has more than one objective")
    rows = [
        {
            **trial.params,
            "trial": trial.number,
            "state": STATE_NAMES[trial.state],
            "value": trial.value,
        }
        for trial in study.get_trials(deepcopy=False)
        if trial.state.is_finished()
    ]
    return pd.DataFrame(rows), study.direction == optuna.study.StudyDirection.MINIMIZE

"""Tables that log every epoch, where several rows are one training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dropscout.analysis.reading import columns
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import counted
from dropscout.spaces.columns import SITE_PREFIXES

_FEWEST_POINTS = 3


def at_best_checkpoints(table: TrialTable, labels: Sequence[str]) -> TrialTable:
    """A row per training, with the rows kept as its curve. Any other table is returned as it is."""
    frame = table.frame
    clocks = {
        name.lower(): name
        for name in table.params
        if name.lower() in ("epoch", "step") and pd.api.types.is_numeric_dtype(frame[name])
    }
    if not clocks:
        return table
    clock = clocks.get("step") or clocks["epoch"]
    params = tuple(name for name in table.params if name not in clocks.values())
    trial = _trainings(frame, params, clock, labels)
    if trial is None:
        return table
    train = next((name for name in labels if columns.is_training_twin(name, table.column)), None)
    curves = pd.DataFrame(
        {
            "trial": trial,
            "step": frame[clock],
            "epoch": frame[clocks["epoch"]] if "epoch" in clocks else np.nan,
            "validation": frame[table.column],
            "train": pd.to_numeric(frame[train], errors="coerce") if train else np.nan,
        }
    )
    ranked = curves.sort_values(["validation", "step"], ascending=[not table.maximize, True])
    best = ranked.drop_duplicates("trial").index.sort_values()
    notice = (
        f"The rows are the learning curves of {counted(len(best), 'training')}. Each counts at "
        f"its best {clock}, which flatters all scores a little. If {clock} is a setting, rename it."
    )
    return replace(
        table,
        frame=frame.assign(trial=trial, best_step=frame[clock]).loc[best],
        params=params,
        curves=curves.dropna(subset="validation").reset_index(drop=True),
        notices=(*table.notices, notice),
    )


def _trainings(
    frame: pd.DataFrame, params: Sequence[str], clock: str, labels: Sequence[str]
) -> pd.Series | None:
    """The training of each row, if the rows are curves that all start at the same time."""
    keys = [name for name in frame.columns if name.startswith(SITE_PREFIXES)]
    keys += [*params, *["seed"] * ("seed" in frame)]
    # Without a seed, replicates are told apart by a column that names them.
    for naming in ([], *([name] for name in ("trial", *labels) if name in frame)):
        if [*keys, *naming] and not frame.duplicated([*keys, *naming, clock]).any():
            curves = frame.groupby([*keys, *naming], dropna=False, sort=False)
            if curves.size().median() >= _FEWEST_POINTS and curves[clock].min().nunique() == 1:
                return curves.ngroup()
    return None

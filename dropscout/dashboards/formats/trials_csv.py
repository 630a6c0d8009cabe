"""trials.csv: a row per training, with what `read_table` needs to reach the same verdict."""

import json

import numpy as np
import pandas as pd

from dropscout.analysis.reading import escape_formula
from dropscout.analysis.statistics import Rows, example_errors
from dropscout.analysis.table import TrialTable
from dropscout.spaces.columns import EXAMPLE_NOISE, FINALIST, STUDY_PREFIX
from dropscout.spaces.values import cell


def trials_csv(table: TrialTable) -> str:
    trainings, frame = Rows(table), table.frame.copy()
    if trainings.confirming.any():
        frame[FINALIST] = trainings.finalists
    if np.isfinite(noise := example_errors(trainings)).any():
        frame[EXAMPLE_NOISE] = noise
    facts = {
        "name": table.name,
        "metric": table.metric,
        "direction": "maximize" if table.maximize else "minimize",
        "margin": table.margin,
        "adaptive": table.adaptive,
        "stopping": None if table.stopping == "fixed" else table.stopping,
        "ablated": json.dumps({f.name: cell(f.control) for f in table.ablated})
        if table.ablated
        else None,
        **{f"{column}_examples": size for column, size in table.examples.items()},
    }
    frame = frame.assign(**{STUDY_PREFIX + k: v for k, v in facts.items() if v is not None})
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].map(lambda v: escape_formula(v) if isinstance(v, str) else v)
    return frame.rename(columns=escape_formula).to_csv(index=False, lineterminator="\n")

"""trials.csv: a row per training, with what `read_table` needs to reach the same verdict."""

import numpy as np
import pandas as pd

from dropscout.analysis.reading import FINALIST, STUDY_PREFIX, escape_formula
from dropscout.analysis.statistics import EXAMPLE_NOISE, PairedExamples, Rows, confirmed, explored
from dropscout.analysis.table import TrialTable


def trials_csv(table: TrialTable) -> str:
    trainings, frame = Rows(table), table.frame.copy()
    if trainings.confirming.any():
        frame[FINALIST] = trainings.finalists
    noise = np.full(len(frame), np.nan)
    for cells in (explored(trainings), confirmed(trainings)):
        if cells and isinstance(cells.examples, PairedExamples) and cells.baseline.any():
            baseline = np.array([cells.top(cells.baseline)])
            variance = cells.examples.of_differences(np.arange(len(cells.mean)), baseline)
            noise[cells.rows] = np.sqrt(variance[cells.cell, 0]) * (cells.cell != baseline)
    if np.isfinite(noise).any():
        frame[EXAMPLE_NOISE] = noise
    facts = {
        "name": table.name,
        "metric": table.metric,
        "direction": "maximize" if table.maximize else "minimize",
        "margin": table.margin,
        "adaptive": table.adaptive,
        **{f"{column}_examples": size for column, size in table.examples.items()},
    }
    frame = frame.assign(**{STUDY_PREFIX + k: v for k, v in facts.items() if v is not None})
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].map(lambda v: escape_formula(v) if isinstance(v, str) else v)
    return frame.rename(columns=escape_formula).to_csv(index=False, lineterminator="\n")

"""The trainings as data for the page's sortable table."""

from typing import Any

import numpy as np
import pandas as pd

from dropscout.analysis.results import Analysis
from dropscout.analysis.statistics import Rows
from dropscout.analysis.wording import plain
from dropscout.spaces.columns import RATE_PREFIX, SCORES, SITE_PREFIXES

MOST_ROWS = 5000
_LAST_COLUMNS = ("stage", "state", "seed", "best_step", "seconds", "error")


def trainings_table(analysis: Analysis) -> list[dict[str, Any]]:
    """Columns with a `name`, the `cells` shown and the `ranks` to sort by; best training first."""
    table, trainings = analysis.table, Rows(analysis.table)
    merit = trainings.sign * trainings.optional(table.column, np.nan)
    order = np.argsort(np.where(trainings.complete, -merit, np.inf), kind="stable")
    frame = table.frame.iloc[order[:MOST_ROWS]]
    scores = [table.column, *(name for name in SCORES if name not in table.params)]
    dropout = [name for name in frame.columns if name.startswith(SITE_PREFIXES)]
    varied = [name for name in table.params if table.frame[name].nunique(dropna=False) > 1]
    columns = []
    for name in dict.fromkeys(("trial", *scores, *dropout, *varied, *_LAST_COLUMNS)):
        if name not in frame:
            continue
        codes, distinct = pd.factorize(frame[name])
        values = distinct.tolist()
        numeric = all(type(value) in (int, float) for value in values)
        write = analysis.units.score if numeric and name in scores else plain
        cells = ["" if name in dropout and not value else write(value) for value in values]
        if not any(cells):
            continue
        keys = np.array(values if numeric else cells)
        ranks = np.unique(keys, return_inverse=True)[1].tolist()
        columns.append(
            {
                "name": name.removeprefix(RATE_PREFIX),
                "numeric": numeric,
                # A missing value has the code -1, which picks the last entry.
                "cells": np.array([*cells, ""], object)[codes].tolist(),
                "ranks": np.array([*ranks, None], object)[codes].tolist(),
            }
        )
    return columns

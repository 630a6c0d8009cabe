"""The trainings as data for the page's sortable table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dropscout.analysis.results import Analysis
from dropscout.analysis.statistics import Design, Rows
from dropscout.analysis.wording import plain
from dropscout.spaces.columns import OTHER_PREFIX, SCORES

MOST_ROWS = 5000
_LAST_COLUMNS = ("stage", "state", "seed", "best_step", "seconds", "error")


def trainings_table(analysis: Analysis) -> list[dict[str, Any]]:
    """Columns with a `name`, the `cells` shown and the `ranks` to sort by; best training first."""
    table, trainings = analysis.table, Rows(analysis.table)
    merit = trainings.sign * trainings.optional(table.column, np.nan)
    rows = np.argsort(np.where(trainings.complete, -merit, np.inf), kind="stable")[:MOST_ROWS]
    frame = table.frame.iloc[rows]
    scores = [table.column, *(name for name in SCORES if name not in table.params)]
    varied = list(filter(trainings.design.varies, table.params))
    others = [OTHER_PREFIX + name for name in table.other_metrics]

    def columns(*names: str, write: Callable[[Any], str] = plain) -> list[dict[str, Any]]:
        return [_column(name, frame[name], write) for name in dict.fromkeys(names) if name in frame]

    found = [
        *columns("trial"),
        *columns(*scores, write=analysis.units.score),
        *([_dropout(analysis, trainings.design.take(rows))] if table.sites else []),
        *columns(*varied, *others, *_LAST_COLUMNS),
    ]
    return [column for column in found if any(column["cells"])]


def _column(name: str, values: pd.Series[Any], write: Callable[[Any], str]) -> dict[str, Any]:
    codes, distinct = pd.factorize(values)
    numeric = all(type(value) in (int, float) for value in distinct.tolist())
    cells = list(map(write if numeric else plain, distinct.tolist()))
    ranks = np.unique(distinct if numeric else cells, return_inverse=True)[1].tolist()
    return {
        "name": name.removeprefix(OTHER_PREFIX),
        "numeric": numeric,
        # A missing value has the code -1, which picks the last entry.
        "cells": np.array([*cells, ""], object)[codes].tolist(),
        "ranks": np.array([*ranks, None], object)[codes].tolist(),
    }


def _dropout(analysis: Analysis, design: Design) -> dict[str, Any]:
    """One column names the placement. The filter also reads `paths`, the sites without labels."""
    keys = design.keys(design.site_columns(design.sites))
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    placements = [design.configuration(row) for row in first.tolist()]
    names = np.array([analysis.units.dropout(each) for each in placements], object)
    paths = np.array([" ".join(each.dropout) for each in placements], object)
    return _column("dropout", pd.Series(names[codes]), plain) | {"paths": paths[codes].tolist()}

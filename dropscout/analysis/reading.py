"""Trial tables from our own trials.csv, from other tools' files and from data frames."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dropscout.analysis import columns
from dropscout.analysis.columns import FINALIST, SCORES, STUDY_PREFIX, find_column
from dropscout.analysis.sheet import Sheet, read_sheet
from dropscout.analysis.table import KIND_PREFIX, RATE_PREFIX, TrialTable
from dropscout.analysis.wording import counted, listed
from dropscout.errors import InputError, unknown_name

_UNFINISHED = "unfinished"
_WORDS = {
    "stage": {"explore": "explore", "confirm": "confirm"},
    "state": {
        **dict.fromkeys(["complete", "completed", "finished", "terminated", "done"], "complete"),
        **dict.fromkeys(["failed", "fail", "error", "crashed", "killed"], "failed"),
        **dict.fromkeys(["running", "waiting", "pending"], _UNFINISHED),
        "pruned": "pruned",
    },
}


def read_table(
    source: Path | pd.DataFrame,
    *,
    metric: str | None = None,
    minimize: bool = False,
    examples: int | None = None,
    ignore: Iterable[str] = (),
    sites: Mapping[str, str] | None = None,
) -> TrialTable:
    """`sites` maps columns that hold a rate under another name to their sites."""
    if isinstance(source, pd.DataFrame):
        name, sheet = "table", Sheet("the table", source.rename(columns=str).reset_index(drop=True))
    else:
        name = source.name.partition(".csv")[0].partition(".tsv")[0]
        sheet = read_sheet(source, sites or ())
    sheet = _with_our_names(sheet, ignore, sites or {})
    names = list(sheet.frame.columns)
    facts = {
        key.removeprefix(STUDY_PREFIX): sheet.values(key).tolist()[0]
        for key in names
        if key.startswith(STUDY_PREFIX)
    }
    if metric is None:
        column = columns.metric_column(sheet.frame, sheet.name)
    else:
        column = find_column(metric, names, "--metric")
    frame = pd.DataFrame({key: _column(sheet, key, column) for key in names})
    notices = []
    if "state" in frame and (unfinished := frame["state"] == _UNFINISHED).any():
        notices.append(f"Left out as unfinished: {counted(int(unfinished.sum()), 'row')}.")
        frame = frame[~unfinished]
    unscored = frame.index[frame[column].isna() & (frame.get("state", "complete") == "complete")]
    if len(unscored):
        rows = listed(map(str, unscored[:5])) + ", among others" * (len(unscored) > 5)
        notices.append(f"No {column} in {sheet.row_word} {rows}: counted as failed.")
    params = [key for key in names if key != column and not columns.is_ours(key)]
    # Our own file holds nothing but settings beside the bookkeeping.
    if "metric" not in facts and (labels := columns.labels(frame, params)):
        params = [key for key in params if key not in labels]
        shown = listed(label or "the unnamed column" for label in labels)
        notices.append(f"Not treated as settings, as they only label or describe rows: {shown}.")
    if columns.is_test(column):
        notices.append(f"Choices rest on {column}, which is then no longer a fair test score.")
    finalists = frame["trial"][frame[FINALIST].eq(True)] if {"trial", FINALIST} <= {*names} else []
    table = TrialTable(
        name=str(facts.get("name", name)),
        frame=frame.reset_index(drop=True),
        params=tuple(params),
        column=column,
        adaptive=facts.get("adaptive"),
        notices=tuple(notices),
        finalists=tuple(map(int, finalists)),
        source=None if isinstance(source, pd.DataFrame) else source,
    )
    return _with_metric(table, facts if column in SCORES else {}, minimize, examples)


def _with_our_names(sheet: Sheet, ignore: Iterable[str], sites: Mapping[str, str]) -> Sheet:
    names = list(sheet.frame.columns)
    renamed = {find_column(key, names, "sites"): RATE_PREFIX + site for key, site in sites.items()}
    ignored = {find_column(name, names, "--ignore") for name in ignore}
    # A spreadsheet pads rows with unnamed, empty columns.
    kept = [
        name not in ignored and (name != "" or sheet.frame.iloc[:, at].ne("").any())
        for at, name in enumerate(names)
    ]
    frame = sheet.frame.loc[:, kept].rename(columns=lambda c: renamed.get(c, columns.canonical(c)))
    for name, count in Counter(frame.columns).items():
        if count > 1:
            raise InputError(f"{sheet.name} has {count} columns named {name!r}")
    if not any(name.startswith(RATE_PREFIX) for name in frame.columns):
        raise InputError(f"{sheet.name} has no dropout.<site> column; found {', '.join(names)}")
    if frame.empty:
        raise InputError(f"{sheet.name} has no rows")
    return replace(sheet, frame=frame)


def _column(sheet: Sheet, name: str, metric: str) -> pd.Series:
    if name.startswith(RATE_PREFIX):
        rates = sheet.numbers(name, percent=0.01).fillna(0)
        if len(wrong := rates[(rates < 0) | (rates >= 1)]):
            problem = (
                f"{name} is {wrong.iloc[0]:g}, but a rate is the chance of dropping, in [0, 1)"
            )
            raise sheet.error(wrong.index[0], problem)
        return rates
    if name in (metric, *SCORES, "look", columns.EXAMPLE_NOISE):
        return sheet.numbers(name, percent=1)
    values = sheet.values(name)
    if name in _WORDS:
        words = values.astype(str).str.lower().map(_WORDS[name])
        if len(unknown := values[words.isna()]):
            raise sheet.error(unknown.index[0], unknown_name(name, unknown.iloc[0], _WORDS[name]))
        return words
    if name == "trial" and not pd.api.types.is_numeric_dtype(values):
        return pd.Series(np.arange(len(values)), values.index)
    if name == "error" or name.startswith(KIND_PREFIX):
        return values.astype("string")
    return values


def _with_metric(
    table: TrialTable, facts: Mapping[str, Any], minimize: bool, examples: int | None
) -> TrialTable:
    column, notices = table.column, table.notices
    if not minimize and columns.lower_is_better(column):
        minimize, notices = True, (*notices, f"Lower {column} is taken to be better.")
    minimize = minimize or facts.get("direction") == "minimize"
    scores = table.frame[column].dropna()
    fractions = column in SCORES and scores.between(0, 1).all()
    accuracy = not minimize and (columns.is_accuracy(column) or fractions)
    metric = str(facts.get("metric", "accuracy" if accuracy else column))
    sizes = {score: int(facts[key]) for score in SCORES if (key := f"{score}_examples") in facts}
    if examples is not None:
        if examples < 1:
            raise InputError(f"--examples must be at least 1, not {examples}")
        if minimize or not scores.between(0, 100).all():
            raise InputError(f"--examples is for an accuracy, which {column} is not")
        metric, sizes = "accuracy", sizes | {column: examples}
    if metric == "accuracy" and scores.max() > 10 and len(low := scores[scores.between(0.05, 1)]):
        raise InputError(
            f"{table.name}: {column} mixes percentages ({scores.max():g}) and fractions "
            f"({low.iloc[0]:g})"
        )
    return replace(
        table,
        metric=metric,
        maximize=not minimize,
        margin=facts.get("margin"),
        examples=sizes,
        notices=notices,
    )

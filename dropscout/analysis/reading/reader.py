"""Trial tables from our own trials.csv, from other tools' files and from data frames."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dropscout.analysis.reading import columns
from dropscout.analysis.reading.columns import find_column
from dropscout.analysis.reading.curves import at_best_checkpoints
from dropscout.analysis.reading.sheet import Sheet, read_sheet
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import counted, listed
from dropscout.errors import InputError, unknown_name
from dropscout.spaces.columns import (
    EXAMPLE_NOISE,
    FINALIST,
    KIND_PREFIX,
    RATE_PREFIX,
    SCORES,
    SITE_PREFIXES,
    STUDY_PREFIX,
    is_own_column,
)
from dropscout.spaces.configuration import RATE_RULE, is_rate

_UNFINISHED = "unfinished"
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|std|sd):?", re.IGNORECASE)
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
    if metric is None:
        column = columns.metric_column(sheet.frame, sheet.name)
    else:
        column = find_column(metric, names, "--metric")
    if column.startswith(SITE_PREFIXES):
        raise InputError(f"--metric: {column} describes dropout, not its result")
    notices: list[str] = []
    sheet = _results_only(sheet, column, notices)
    frame = pd.DataFrame({key: _column(sheet, key, column) for key in names})
    facts = {
        key.removeprefix(STUDY_PREFIX): frame[key].tolist()[0]
        for key in names
        if key.startswith(STUDY_PREFIX)
    }
    if "state" in frame and (unfinished := frame["state"] == _UNFINISHED).any():
        notices.append(f"Left out as unfinished: {counted(int(unfinished.sum()), 'row')}.")
        frame = frame[~unfinished]
    params, labels = [key for key in names if key != column and not is_own_column(key)], []
    # Our own file holds nothing but settings beside the bookkeeping.
    if "metric" not in facts:
        labels = columns.labels(frame, params)
        params = [key for key in params if key not in labels]
        frame = frame.assign(**{key: _one_spelling(frame[key], notices) for key in params})
    if labels:
        shown = listed(label or "the unnamed column" for label in labels)
        notices.append(f"Not treated as settings, as they only label or describe rows: {shown}.")
    if columns.is_test(column):
        notices.append(f"Choices rest on {column}, which is then no longer a fair test score.")
    finalists: tuple[int, ...] = ()
    if {"trial", FINALIST} <= {*names}:
        finalists = tuple(map(int, frame["trial"][frame[FINALIST].eq(True)]))
    table = TrialTable(
        name=str(facts.get("name", name)),
        frame=frame,
        params=tuple(params),
        column=column,
        adaptive=facts.get("adaptive"),
        stopping=facts.get("stopping", "fixed"),
        notices=tuple(notices),
        finalists=finalists,
        source=None if isinstance(source, pd.DataFrame) else source,
    )
    table = _with_metric(table, facts if column in SCORES else {}, minimize, examples)
    if "metric" not in facts:
        table = at_best_checkpoints(table, labels)
    frame = table.frame
    unscored = frame.index[frame[column].isna() & (frame.get("state", "complete") == "complete")]
    missing = [f"No {column} in {_rows(sheet, unscored)}: counted as failed."] * bool(len(unscored))
    return replace(table, frame=frame.reset_index(drop=True), notices=(*table.notices, *missing))


def _rows(sheet: Sheet, index: pd.Index) -> str:
    shown = [*map(str, index[:5]), *[f"{len(index) - 5:,} more"] * (len(index) > 5)]
    return f"{sheet.row_word}{'s' * (len(index) > 1)} {listed(shown)}" if shown else ""


def _results_only(sheet: Sheet, metric: str, notices: list[str]) -> Sheet:
    """Without rows of units, totals and remarks, which would pass for trainings without dropout."""
    frame = sheet.frame
    rates = [name for name in frame.columns if name.startswith(RATE_PREFIX)]
    unplaced = pd.concat(map(sheet.blank, rates), axis="columns").all(axis="columns")
    other = unplaced & ~sheet.text(metric).str.contains(r"\d|inf|nan", case=False)
    if "state" in frame:
        other &= sheet.blank("state")
    first = sheet.text(frame.columns[0])
    for row in reversed(frame.index[~other]):
        if not _SUMMARY.fullmatch(first[row]) or (first == first[row]).sum() > 1:
            break
        other[row] = True
    if other.all():
        raise InputError(f"{sheet.name} has no rows with a rate or a score")
    if other.any():
        notices.append(f"Skipped, as no result of a training: {_rows(sheet, frame.index[other])}.")
    return replace(sheet, frame=frame[~other])


def _one_spelling(values: pd.Series, notices: list[str]) -> pd.Series:
    """`Adam` and `adam` are one setting, under the commoner spelling."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    usual: dict[str, str] = {}
    respelt = {}
    for text in values.value_counts().index:
        if isinstance(text, str):
            key = unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
            if usual.setdefault(key, text) != text:
                respelt[text] = usual[key]
    if respelt:
        shown = listed(f"{text} as {respelt[text]}" for text in list(respelt)[:5])
        notices.append(f"In {values.name}, read {shown}.")
    return values.replace(respelt) if respelt else values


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
        for row, rate in rates.drop_duplicates().items():
            if not is_rate(rate):
                raise sheet.error(row, f"{name} is {rate:g}, but {RATE_RULE}")
        return rates
    if name in (metric, *SCORES, "look", EXAMPLE_NOISE):
        return sheet.numbers(name, percent=1)
    if name in ("error", f"{STUDY_PREFIX}name") or name.startswith(KIND_PREFIX):
        return sheet.text(name)
    if name in _WORDS:
        words = sheet.text(name).str.lower().map(_WORDS[name])
        if len(unknown := sheet.text(name)[words.isna()]):
            raise sheet.error(unknown.index[0], unknown_name(name, unknown.iloc[0], _WORDS[name]))
        return words
    values = sheet.values(name)
    if name == "trial" and not pd.api.types.is_numeric_dtype(values):
        return pd.Series(np.arange(len(values)), values.index)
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
    if metric == "accuracy" and column not in sizes:
        notices += ("Give --examples, the size of the evaluation set, so that its luck counts.",)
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

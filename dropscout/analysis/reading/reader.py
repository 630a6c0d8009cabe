"""Trial tables from our own trials.csv, from other tools' files and from data frames."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dropscout.analysis.reading import columns
from dropscout.analysis.reading.controls import factors
from dropscout.analysis.reading.curves import at_best_checkpoints
from dropscout.analysis.reading.layouts import PLAIN, matches
from dropscout.analysis.reading.rates import is_rate_name, switches
from dropscout.analysis.reading.repeats import UNNAMED, folds_averaged, stacked
from dropscout.analysis.reading.roles import Roles, assign_roles
from dropscout.analysis.reading.sheet import Sheet
from dropscout.analysis.reading.sources import read_sheet
from dropscout.analysis.reading.structured import with_structured
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import counted, listed, some
from dropscout.errors import InputError, unknown_name
from dropscout.spaces.columns import (
    EXAMPLE_NOISE,
    FINALIST,
    KIND_PREFIX,
    RATE_PREFIX,
    SCORES,
    STUDY_PREFIX,
)
from dropscout.spaces.direction import is_test_score, is_training_score, maximizes
from dropscout.spaces.values import cell

_MOST_NAMES = 12
_UNFINISHED = "unfinished"
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|std|sd):?", re.IGNORECASE)
_WORDS = {
    "stage": {"explore": "explore", "confirm": "confirm"},
    "state": {
        **dict.fromkeys(["complete", "completed", "finished", "terminated", "done"], "complete"),
        **dict.fromkeys(["failed", "fail", "error", "crashed", "killed"], "failed"),
        **dict.fromkeys(["running", "waiting", "pending", "scheduled"], _UNFINISHED),
        "pruned": "pruned",
    },
}


def read_table(
    source: Path | pd.DataFrame,
    *,
    metric: str | None = None,
    maximize: bool | None = None,
    examples: int | None = None,
    ignore: Iterable[str] = (),
    sites: Mapping[str, str | None] | None = None,
    ablate: Mapping[str, Any] | None = None,
    directions: Mapping[str, bool] | None = None,
    name: str | None = None,
) -> TrialTable:
    """Read a table, and say in its first notices how each column was read.

    `sites` maps further columns of rates to their sites, or to None for the column's own name.
    `ablate` maps the settings to decide on to their control values.
    `directions` is what the source itself knows: column -> whether higher is better.
    """
    sites, ablate = sites or {}, ablate or {}
    sheet = read_sheet(source, [*sites, *ablate])
    roles = assign_roles(replace(sheet, name=name or sheet.name), metric, ignore, sites, ablate)
    notices: list[str] = []
    frame = _trainings(roles, notices)
    facts = {
        key.removeprefix(STUDY_PREFIX): frame[key].tolist()[0]
        for key in frame.columns
        if key.startswith(STUDY_PREFIX)
    }
    finalists: tuple[int, ...] = ()
    if {"trial", FINALIST} <= {*frame.columns}:
        finalists = tuple(map(int, frame["trial"][frame[FINALIST].eq(True)]))
    path = None if isinstance(source, pd.DataFrame) else source
    name = path.name.partition(".csv")[0].partition(".tsv")[0] if path else name or "table"
    table = TrialTable(
        name=str(facts.get("name", name)),
        frame=frame,
        params=tuple(roles.settings),
        column=roles.score,
        adaptive=facts.get("adaptive", roles.layout.adaptive),
        stopping=facts.get("stopping", "fixed"),
        notices=tuple(notices),
        finalists=finalists,
        source=path,
    )
    if maximize is None:
        maximize = (directions or {}).get(roles.score)
    if maximize is None and matches(roles.layout.scores, roles.score):
        maximize = roles.layout.maximize
    if maximize is None and roles.score == UNNAMED and examples is not None:
        maximize = True
    table = _with_metric(table, facts if roles.score in SCORES else {}, maximize, examples)
    if not roles.ours:
        table = _described(_with_settings(table, roles), roles)
    controls = roles.controls or _recorded(table, facts)
    table = with_structured(table, controls)
    table = replace(table, ablated=factors(table, controls))
    frame, column = table.frame, table.column
    unscored = frame.index[frame[column].isna() & (frame.get("state", "complete") == "complete")]
    missing = []
    if len(unscored):
        where = counted(len(unscored), "row") if roles.repeats else _rows(roles.sheet, unscored)
        missing = [f"No {column} in {where}: counted as failed."]
    return replace(table, frame=frame.reset_index(drop=True), notices=(*table.notices, *missing))


def _recorded(table: TrialTable, facts: Mapping[str, Any]) -> dict[str, Any]:
    """The controls of a run's trials.csv."""
    try:
        controls = dict(json.loads(facts.get("ablated", "{}")))
    except ValueError, TypeError:
        raise InputError(f"{table.name}: {STUDY_PREFIX}ablated is damaged") from None
    return {name: control for name, control in controls.items() if name in table.params}


def _trainings(roles: Roles, notices: list[str]) -> pd.DataFrame:
    """A row for each finished training whose rates are known."""
    sheet = _results_only(roles.sheet, roles.repeats or [roles.score], notices)
    rates = pd.DataFrame({rate.column: rate.read(sheet) for rate in roles.rates}, sheet.frame.index)
    if roles.layout is PLAIN:
        # Only there is a blank `dropout.<site>` known to mean off.
        rates = rates.fillna({name: 0 for name in rates.columns if name.startswith(RATE_PREFIX)})
    if "state" in sheet.frame and (unfinished := _column(sheet, "state") == _UNFINISHED).any():
        notices.append(f"Left out as unfinished: {counted(int(unfinished.sum()), 'row')}.")
        rates = rates[~unfinished]
    if lacking := list(rates.columns[rates.isna().any()]):
        count = counted(len(rates) - len(rates.dropna()), "trial")
        keep = " To keep them, --ignore that column." * (len(lacking) < len(roles.rates))
        notices.append(f"Left out for lack of {' or '.join(lacking)}: {count}.{keep}")
        rates = rates.dropna()
    if len(rates) < len(sheet.frame):
        sheet = replace(sheet, frame=sheet.frame.loc[rates.index])
    scores = pd.DataFrame({n: sheet.numbers(n, percent=1) for n in roles.repeats or [roles.score]})
    sheet = sheet if roles.ours else _none_spelt_out(sheet, roles.settings)
    parsed = {name: _column(sheet, name) for name in (*roles.bookkeeping, *roles.settings)}
    parsed |= {**rates} if roles.repeats else {**rates, **scores}
    frame = pd.DataFrame({name: parsed[name] for name in sheet.frame.columns if name in parsed})
    frame = frame.rename(columns={rate.column: RATE_PREFIX + rate.site for rate in roles.rates})
    if roles.repeats:
        frame = stacked(frame, roles.score, scores)
    if frame.empty:
        raise InputError(" ".join([f"{sheet.name} has no finished training to compare.", *notices]))
    return frame


def _none_spelt_out(sheet: Sheet, settings: Sequence[str]) -> Sheet:
    """In a data frame, None is a value and NaN is the lack of one."""
    frame = sheet.frame
    nones = {name: frame[name].isin([None]) for name in settings if frame[name].dtype == object}
    spelt = {name: frame[name].mask(none, cell(None)) for name, none in nones.items() if none.any()}
    return replace(sheet, frame=frame.assign(**spelt))


def _with_settings(table: TrialTable, roles: Roles) -> TrialTable:
    """Without the columns that would set repeats apart, and with one row for each training."""
    frame, notices, guessed = table.frame.copy(), list(table.notices), not roles.layout.prefix
    candidates = [*table.params, *["fold"] * ("fold" in frame and "fold" not in table.params)]
    logged = columns.logged(frame, candidates) if guessed else []
    logged = [name for name in logged if name not in roles.controls]
    params = [name for name in candidates if name not in logged and frame[name].notna().any()]
    if constant := [n for n in params if is_rate_name(n) and frame[n].nunique() == 1]:
        notices.append(f"The same in every trial, and so not judged: {_some(constant)}.")
    if roles.layout.tracker:
        varied = [name for name in params if frame[name].nunique(dropna=False) > 1]
        varied = [name for name in varied if not columns.names_rows(frame[name])]
        params = [name for name in params if name in (*varied, *roles.controls)]
    for switch in switches(frame[params]) if table.sites else ():
        if switch in roles.controls:
            raise InputError(f"--ablate: {switch} switches dropout, which always gets a verdict")
        frame.loc[frame[switch].eq(False), [RATE_PREFIX + site for site in table.sites]] = 0.0
        notices.append(f"Where {switch} is false, every rate is read as 0.")
        params.remove(switch)
    for name in params:
        frame[name] = _one_spelling(frame[name], notices)
    table = replace(table, frame=frame, params=tuple(params), notices=tuple(notices))
    if guessed:
        table = at_best_checkpoints(table, logged)
        measured = {*columns.measured(table.frame, table.params)} - {*roles.controls}
        table = replace(table, params=tuple(name for name in table.params if name not in measured))
    return folds_averaged(table)


def _described(table: TrialTable, roles: Roles) -> TrialTable:
    column, sheet = table.column, roles.sheet
    used = {*sheet.rates, column, *roles.repeats, *roles.bookkeeping, *table.params}
    unused = [name or "the unnamed column" for name in sheet.frame.columns if name not in used]
    repeats = f" in {_some(roles.repeats)}" if roles.repeats else ""
    better = "higher" if table.maximize else "lower"
    lines = [
        f"Read as {roles.layout.name}. Rates: {_some(list(map(str, roles.rates)))}. "
        f"Score: {column}{repeats}, where {better} is "
        f"better. Settings: {_some(table.params)}." + " Paired by seed." * ("seed" in table.frame),
        f"Not treated as settings: {_some(unused)}." if unused else None,
        roles.layout.note,
        "If a column holds dropout rates, name it with --rate COLUMN."
        * (not roles.rates and not roles.controls),
    ]
    if is_test_score(column) and not matches(roles.layout.scores, column):
        lines.append(f"Choices rest on {column}, which is then no longer a fair test score.")
    if is_training_score(column):
        lines.append(f"{column} is a training score, which says little of what dropout is worth.")
    return replace(table, notices=(*filter(None, lines), *table.notices))


def _some(names: Sequence[str]) -> str:
    return some(names, _MOST_NAMES)


def _rows(sheet: Sheet, index: pd.Index) -> str:
    return f"{sheet.row_word}{'s' * (len(index) > 1)} {some(list(map(str, index)), 5)}"


def _results_only(sheet: Sheet, scores: Sequence[str], notices: list[str]) -> Sheet:
    """Without rows of units, totals and remarks, which would pass for trainings without dropout."""
    frame = sheet.frame
    placed = [sheet.holds(name, r"\d") for name in sheet.rates]
    scored = [sheet.holds(name, r"\d|inf|nan") for name in scores]
    other = ~pd.concat([*placed, *scored], axis="columns").any(axis="columns")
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


def _column(sheet: Sheet, name: str) -> pd.Series:
    if name in (*SCORES, "look", EXAMPLE_NOISE):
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
    table: TrialTable, facts: Mapping[str, Any], maximize: bool | None, examples: int | None
) -> TrialTable:
    column, notices = table.column, table.notices
    scores = table.frame[column].dropna()
    if maximize is None and "direction" in facts:
        maximize = facts["direction"] == "maximize"
    maximize = maximizes(column, maximize, "--maximize or --minimize")
    fractions = column in SCORES and scores.between(0, 1).all()
    accuracy = maximize and (columns.is_accuracy(column) or fractions)
    metric = str(facts.get("metric", "accuracy" if accuracy else column))
    sizes = {score: int(facts[key]) for score in SCORES if (key := f"{score}_examples") in facts}
    if examples is not None:
        if examples < 1:
            raise InputError(f"--examples must be at least 1, not {examples}")
        if not maximize or not scores.between(0, 100).all():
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
        maximize=maximize,
        margin=facts.get("margin"),
        examples=sizes,
        notices=notices,
    )

"""Gives each column of a sheet its role: a rate, the score, a setting, or none."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dropscout.analysis.reading import columns
from dropscout.analysis.reading.columns import find_column
from dropscout.analysis.reading.controls import meaning
from dropscout.analysis.reading.layouts import PLAIN, Layout, layout_of, matches
from dropscout.analysis.reading.rates import Rate, find_rates, holds_fractions
from dropscout.analysis.reading.repeats import UNNAMED, repeat_columns
from dropscout.analysis.reading.sheet import Sheet
from dropscout.errors import InputError
from dropscout.spaces.columns import RATE_PREFIX, SITE_PREFIXES, STUDY_PREFIX, is_own_column
from dropscout.spaces.direction import higher_is_better, words
from dropscout.spaces.factors import DROPOUT


@dataclass(frozen=True)
class Roles:
    sheet: Sheet
    """Under the names that the other fields use."""
    layout: Layout
    ours: bool
    """Whether it is a run's trials.csv, which holds nothing but settings beside the bookkeeping."""
    rates: Sequence[Rate]
    score: str
    repeats: Sequence[str]
    """The columns that hold the score, if there is one for each repeat."""
    settings: Sequence[str]
    """Unless the layout marks its settings, logged values may be among them."""
    bookkeeping: Sequence[str]
    controls: Mapping[str, Any]
    """The settings to decide on, with their control values as given."""


def assign_roles(
    sheet: Sheet,
    metric: str | None,
    ignore: Iterable[str],
    sites: Mapping[str, str | None],
    ablate: Mapping[str, Any],
) -> Roles:
    ours = f"{STUDY_PREFIX}metric" in sheet.frame
    sheet, layout = (sheet, PLAIN) if ours else _recognised(sheet)
    sheet, settings = _with_our_names(sheet, layout, ignore)
    names = list(sheet.frame.columns)
    controls = {find_column(name, names, "--ablate"): value for name, value in ablate.items()}
    if ours:
        rates = [Rate(n, n.removeprefix(RATE_PREFIX)) for n in names if n.startswith(RATE_PREFIX)]
    else:
        named = {find_column(name, names, "--rate"): site for name, site in sites.items()}
        # A table of our own design has said which of its columns are rates.
        explicit = layout is PLAIN and any(name.startswith(RATE_PREFIX) for name in names)
        candidates = [name for name in settings if name not in controls or name == DROPOUT.name]
        rates = find_rates(sheet, () if explicit else candidates, named)
    for column in {*controls} & {rate.column for rate in rates}:
        # Dropout is always decided on, against none.
        if meaning(controls.pop(column)) != 0:
            raise InputError(f"--ablate: {column} is a dropout rate, whose control is 0")
    for site, count in Counter(rate.site for rate in rates).items():
        if count > 1:
            raise InputError(f"--rate: {count} columns would be the site {site!r}")
    sheet = replace(sheet, rates=tuple(rate.column for rate in rates))
    settings = [name for name in settings if name not in (*sheet.rates, *controls)]
    groups = {} if ours or layout.prefix else repeat_columns(settings)
    in_groups = {name for group in groups.values() for name in group}
    if metric is None:
        rest = replace(sheet, frame=sheet.frame.drop(columns=list(controls)))
        score = _likely_score(rest, layout, settings, groups)
    else:
        score = find_column(metric, list(dict.fromkeys([*groups, *names])), "--metric")
    if score in sheet.rates or score.startswith(SITE_PREFIXES):
        raise InputError(f"--metric: {score} describes dropout, not its result")
    settings = [name for name in settings if name != score and name not in in_groups]
    if "seed" not in names and not ours and (seed := columns.seed_column(settings)):
        sheet = replace(sheet, frame=sheet.frame.rename(columns={seed: "seed"}))
        settings.remove(seed)
    own = [name for name in sheet.frame.columns if is_own_column(name)]
    bookkeeping = [name for name in own if name not in (*sheet.rates, score)]
    for name in controls:
        if name in (score, *bookkeeping, DROPOUT.name):
            raise InputError(f"--ablate: {name} cannot be a setting to decide on")
    settings = [name for name in sheet.frame.columns if name in (*settings, *controls)]
    repeats = groups.get(score, ())
    return Roles(sheet, layout, ours, rates, score, repeats, settings, bookkeeping, controls)


def _recognised(sheet: Sheet) -> tuple[Sheet, Layout]:
    """Also where a spreadsheet has turned `params_lr` into `Params Lr`."""
    layout = layout_of(list(sheet.frame.columns))
    respelt = [name.lower().replace(" ", "_") for name in sheet.frame.columns]
    if layout is PLAIN and (prefixed := layout_of(respelt)).prefix:
        return replace(sheet, frame=sheet.frame.set_axis(respelt, axis="columns")), prefixed
    return sheet, layout


def _with_our_names(sheet: Sheet, layout: Layout, ignore: Iterable[str]) -> tuple[Sheet, list[str]]:
    """Also returns the columns that may be settings."""
    given = list(sheet.frame.columns)
    ignored = {find_column(name, given, "--ignore") for name in ignore}
    # A spreadsheet pads rows with unnamed, empty columns.
    kept = [
        name not in ignored and (name != "" or sheet.frame.iloc[:, at].ne("").any())
        for at, name in enumerate(given)
    ]
    frame = sheet.frame.loc[:, kept]
    names = layout.names(list(frame.columns))
    for name, count in Counter(names[name] for name in frame.columns).items():
        if count > 1:
            raise InputError(f"{sheet.name} has {count} columns named {name!r}")
    for old, new in names.items():
        # A nested configuration may have `dropout.kind` beside `dropout.rate`.
        if layout is not PLAIN and new.startswith(RATE_PREFIX) and not holds_fractions(sheet, old):
            names[old] = new.replace(".", "_", 1)
    frame = frame.rename(columns=names)
    if frame.empty:
        raise InputError(f"{sheet.name} has no rows")
    settings = [new for old, new in names.items() if layout.may_be_setting(old)]
    return replace(sheet, frame=frame), [name for name in settings if not is_own_column(name)]


def _likely_score(
    sheet: Sheet, layout: Layout, settings: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> str:
    frame = sheet.frame
    if "validation" in frame:
        return "validation"
    if ranked := [name for name in frame.columns if matches(layout.scores, name)]:
        if len(ranked) > 1:
            raise InputError(
                f"{sheet.name}: name the score with --metric; found {', '.join(ranked)}"
            )
        return ranked[0]
    if layout.prefix:
        others = [n for n in frame.columns if n not in (*settings, *sheet.rates, "state", "seed")]
    else:
        # Beside a run's scores `error` is a message; in other tables it may be the score.
        others = [*settings, *(name for name in ("error", "test") if name in frame)]
    if groups:
        summaries = {"mean", "avg", "average", "median", "std", "sd"}
        grouped = {name for group in groups.values() for name in group}
        others = [n for n in others if n not in grouped and summaries.isdisjoint(words(n).split())]
    outcomes = [name for name in others if columns.is_outcome(name, frame[name])]
    outcomes += [
        score
        for score, group in groups.items()
        if score not in outcomes
        and (score == UNNAMED or columns.is_outcome(score, frame[group[0]]))
    ]
    if not outcomes:
        # Scores that take only a few values look like a setting.
        outcomes = [name for name in others if higher_is_better(name) is not None]
    return columns.score_column(sheet.name, outcomes, [*others, *groups])

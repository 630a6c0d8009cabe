"""Signs that a study's results should be read with care, or that its ranges should move."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dropscout.analysis.results import Diagnostic, Recommendation, Score
from dropscout.analysis.statistics import Design, Mask, Means, Rows
from dropscout.analysis.wording import (
    counted,
    listed,
    plain,
    sentences,
    settings_name,
    some,
)
from dropscout.spaces.columns import RATE_PREFIX
from dropscout.spaces.configuration import Configuration

_LATE = 0.85
"""A best checkpoint past this share of a training suggests that it had further to go."""


def diagnose(means: Means, recommendation: Recommendation) -> tuple[Diagnostic, ...]:
    found = [*_lost(means.trainings), *_majority(means), *_edges(means, recommendation)]
    curves = means.trainings.table.curves
    if curves is not None and len(curves):
        ends = curves.sort_values("step").drop_duplicates("trial", keep="last").set_index("trial")
        ends = ends.reindex(columns=["step", "epoch", "train", "validation"]).astype(float)
        found += _cut_short(means, recommendation, curves, ends)
        found += [*_overfitting(means, recommendation, ends), *_underfitting(means, ends)]
    return tuple(found)


def _where(trainings: Rows, rows: Mask) -> str:
    design = trainings.design
    if not design.sites:
        return _setting_with_most(design, rows)
    hit, all_rows = np.bincount(design.site_sets, rows), np.bincount(design.site_sets)
    worst = int(np.argmax(hit + hit / all_rows))
    name = trainings.units.sites(design.sites_of(int(np.argmax(design.site_sets == worst))))
    return f"most often with {name} ({hit[worst]:,.0f} of its {all_rows[worst]:,})"


def _setting_with_most(design: Design, rows: Mask) -> str:
    found = []
    for name in filter(design.varies, design.params):
        hit, all_rows = np.bincount(design.codes[name], rows), np.bincount(design.codes[name])
        worst = int(np.argmax(hit + hit / np.maximum(all_rows, 1)))
        share = f"{hit[worst]:,.0f} of its {all_rows[worst]:,}"
        text = f"{name} {plain(design.values[name][worst])} ({share})"
        found.append((hit[worst] ** 2 / all_rows[worst], text))
    return f"most often with {max(found)[1]}" if found else "all of one configuration"


def _name(means: Means, configuration: Configuration) -> str:
    design = means.design
    if design.sites:
        return means.trainings.units.dropout(configuration)
    varied = {key: value for key, value in configuration.params.items() if design.varies(key)}
    return settings_name(varied) or "this configuration"


def _lost(trainings: Rows) -> Iterator[Diagnostic]:
    total = counted(len(trainings.state), "training")
    pruned = trainings.state == "pruned"
    forecast = pruned & np.isfinite(trainings.forgone_gains)
    left_out = "They have no final score and are left out, which can flatter their configurations."
    estimated = (
        "Effects and the tables of rates and settings count them at the scores that their curves "
        "were heading for. The verdict leaves them out."
    )
    for verb, rows, treatment in (
        ("failed", trainings.failed, left_out),
        ("ended as pruned", pruned & ~forecast, left_out),
        ("ended as pruned", forecast, estimated),
    ):
        if rows.any():
            errors = trainings.errors(rows)
            yield Diagnostic(
                "lost",
                sentences(
                    f"Of {total}, {rows.sum():,} {verb}, {_where(trainings, rows)}. {treatment}",
                    f"The first cause: {errors[0][:200]}" if errors else None,
                ),
                f"{counted(int(rows.sum()), 'training')} failed" * (verb == "failed"),
            )
    score, diverged = trainings.scores(trainings.table.column)
    if diverged.any():
        cap = trainings.units.score(trainings.sign * score[diverged][0])
        yield Diagnostic(
            "diverged",
            f"Of {total}, {diverged.sum():,} diverged, {_where(trainings, diverged)}. Each "
            f"counts as {cap}, so that it tells against its configuration without swamping means.",
            f"{counted(int(diverged.sum()), 'training')} diverged",
        )


def _majority(means: Means) -> Iterator[Diagnostic]:
    majority, units = means.trainings.table.majority, means.trainings.units
    if majority is None:
        return
    size = means.trainings.table.examples.get(means.column)
    noise = 2 * np.sqrt(majority * (1 - majority) / size) if size else means.margin()
    guessing = means.mean <= majority + noise
    level = f"always answering the commonest class ({units.score(majority)})"
    if guessing.all():
        text = f"No configuration does better than {level}. Mend the training before tuning it."
        yield Diagnostic("majority", text, "no configuration beats always guessing one class")
    elif guessing.any():
        worst = _name(means, means.design.configuration(int(np.argmin(means.mean))))
        share = f"{guessing.sum():,} of {counted(len(guessing), 'configuration')}"
        yield Diagnostic("majority", f"{share} did no better than {level}; the worst is {worst}.")


def _edges(means: Means, recommendation: Recommendation) -> Iterator[Diagnostic]:
    chosen, design = recommendation.configuration, means.design
    values = {RATE_PREFIX + site: rate for site, rate in chosen.dropout.items()} | {**chosen.params}
    edges: dict[tuple[str, ...], list[str]] = {}
    for name, value in values.items():
        if name == "train_size" or (numbers := design.magnitudes(name)) is None:
            continue
        tried = np.unique(numbers if name in design.params else numbers[numbers > 0])
        # Of values drawn from a range, the outermost twentieth is its edge.
        outer = len(tried) // 20
        if len(tried) > 2 and value and not tried[outer] < value < tried[-1 - outer]:
            side = "low" if value <= tried[outer] else "high"
            setting = name if name in design.params else "rate"
            sites = edges.setdefault((setting, plain(value), side), [])
            sites += [name.removeprefix(RATE_PREFIX)] * (name not in design.params)
    if edges:
        named = means.trainings.units.sites
        shown = (
            f"{setting} {value}{f' at {named(sites)}' * bool(sites)} ({side} end)"
            for (setting, value, side), sites in edges.items()
        )
        text = f"Recommended values on the edge of what was tried: {listed(shown)}."
        names = some(list(dict.fromkeys(setting for setting, _, _ in edges)), 3)
        yield Diagnostic(
            "edge",
            f"{text} Better ones may lie beyond.",
            f"the best {names} may lie beyond the range tried",
        )


def _compared(recommendation: Recommendation) -> list[Score]:
    chosen = (each.score for each in recommendation.contenders)
    compared = [score for score in (recommendation.baseline, recommendation.leader) if score]
    return compared or [s for s in chosen if s.configuration == recommendation.configuration]


def _cut_short(
    means: Means, recommendation: Recommendation, curves: pd.DataFrame, ends: pd.DataFrame
) -> Iterator[Diagnostic]:
    epochs = means.trainings.table.setting("training", "epochs") or 0
    for score in _compared(recommendation):
        late = 0
        for trial, curve in curves[curves["trial"].isin(score.trials)].groupby("trial"):
            end = ends.loc[[trial]].iloc[0]
            best = curve["step"].iloc[int(np.argmax(means.trainings.sign * curve["validation"]))]
            ran_out_of_patience = end["epoch"] < epochs - 0.01
            late += len(curve) > 1 and best > _LATE * end["step"] and not ran_out_of_patience
        if 2 * late >= score.trainings:
            yield Diagnostic(
                "cut_short",
                f"With {_name(means, score.configuration)}, {late} of "
                f"{counted(score.trainings, 'training')} peaked in the last {1 - _LATE:.0%} of "
                "the steps. It may still have been improving: more epochs could change the result.",
                "scores were still improving, so more epochs could change the result",
            )


def _overfitting(
    means: Means, recommendation: Recommendation, ends: pd.DataFrame
) -> Iterator[Diagnostic]:
    units, gaps = means.trainings.units, []
    for score in _compared(recommendation):
        end = ends.reindex(score.trials).mean()
        gap = means.trainings.sign * (end["train"] - end["validation"])
        if np.isfinite(gap):
            gaps.append(
                f"With {_name(means, score.configuration)}, {units.score(end['train'])} against "
                f"{units.score(end['validation'])}: a gap of "
                f"{'-' * int(gap < 0)}{units.amount(gap)}."
            )
    if gaps:
        topic = "The overfitting gap is the last training score against the last validation score."
        yield Diagnostic("overfitting", sentences(topic, *gaps))


def _underfitting(means: Means, ends: pd.DataFrame) -> Iterator[Diagnostic]:
    if means.no_dropout.all() or not means.no_dropout.any():
        return
    trainings = means.trainings
    final = trainings.sign * ends["train"].reindex(trainings.trial[means.rows]).to_numpy()
    train = np.bincount(means.configuration, final) / means.count
    baseline = means.top(means.no_dropout)
    # Only at the baseline's settings is dropout known to be the cause.
    settings = means.design.groups(means.design.site_columns(means.design.sites))
    noise = 2 * np.sqrt(means.variance + means.variance[baseline])
    under = (
        (settings == settings[baseline])
        & (means.mean < means.mean[baseline] - np.maximum(noise, means.margin()))
        & (train < (train[baseline] + means.mean[baseline]) / 2)
        & (train < train[baseline])
    )
    if under.any():
        worst = int(np.argmin(np.where(under, means.mean, np.inf)))
        theirs, ours = (trainings.units.score(trainings.sign * train[c]) for c in (baseline, worst))
        yield Diagnostic(
            "underfitting",
            f"Too much dropout for this length of training in "
            f"{counted(int(under.sum()), 'configuration')}: both training and validation scores "
            f"fall short of no dropout's. The worst, "
            f"{_name(means, means.design.configuration(worst))}, ends at {ours} on training "
            f"examples, against {theirs}.",
        )

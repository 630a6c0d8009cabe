"""The scores that a verdict rests on."""

import math
from collections.abc import Iterable, Iterator, Sequence

from dropscout.analysis.results import Analysis, Contender, Score
from dropscout.analysis.wording import counted, plain, settings_name
from dropscout.dashboards.report.as_trained import kept_by_objective
from dropscout.dashboards.report.blocks import Block, Paragraph, Table, filled_table
from dropscout.spaces.columns import OTHER_PREFIX
from dropscout.spaces.configuration import Configuration


def described(analysis: Analysis, configuration: Configuration) -> str:
    """With the settings that the study varied."""
    return _name(analysis, configuration, varied(analysis)) or "as specified"


def varied(analysis: Analysis) -> list[str]:
    table = analysis.table
    return [name for name in table.params if table.frame[name].nunique(dropna=False) > 1]


def names(analysis: Analysis, configurations: Sequence[Configuration]) -> list[str]:
    """With the settings in which they differ."""
    differing = [
        name
        for name in analysis.table.params
        if any(c.params.get(name) != configurations[0].params.get(name) for c in configurations)
    ]
    return [_name(analysis, c, differing) or described(analysis, c) for c in configurations]


def _name(analysis: Analysis, configuration: Configuration, settings: Sequence[str]) -> str:
    params = configuration.params
    values = settings_name({name: params[name] for name in settings if name in params})
    if not analysis.table.sites:
        return values
    return analysis.units.dropout(configuration) + f" ({values})" * bool(values)


def scored(analysis: Analysis, scores: Iterable[Score]) -> str:
    """The first sentence of a caption over means that a verdict rests on."""
    found, units = analysis.recommendation, analysis.units
    spread = any(score.deviation is not None for score in scores)
    text = f"Mean {'and standard deviation (SD) of ' * spread}{units.metric}"
    text += " (lower is better)" * (not units.maximize)
    return text + " on held-out validation examples" * (found.column == "reserved") + "."


def rounding(analysis: Analysis, pairs: Iterable[tuple[Score, Score]]) -> str:
    """A caption's last words, if the printed means do not subtract to the printed difference."""
    units = analysis.units
    off = (
        units.shown(one.value) - units.shown(other.value) - units.shown(one.value - other.value)
        for one, other in pairs
    )
    return " Differences are taken before rounding." * any(round(d, units.decimals) for d in off)


def measured(analysis: Analysis, score: Score) -> list[str]:
    """The cells under Trainings, Mean and SD."""
    units = analysis.units
    deviation = "" if score.deviation is None else units.size(score.deviation)
    return [f"{score.trainings:,}", units.score(score.value), deviation]


def contenders(analysis: Analysis, most: int | None = None) -> Table | None:
    """At `most` so many rows, always with the two that the verdict compares."""
    found, units = analysis.recommendation, analysis.units
    shown = _foremost(analysis, most)
    sign, baseline = 1 if units.maximize else -1, found.baseline
    raw = [
        units.signed(sign * (each.score.value - baseline.value)) if each.gain and baseline else ""
        for each in shown
    ]
    adjusted = raw != [units.signed(each.gain.estimate) if each.gain else "" for each in shown]
    rows = [
        [
            name,
            *measured(analysis, each.score),
            difference * adjusted,
            units.brief(each.gain),
            "" if each.test is None or found.column == "test" else units.score(each.test),
        ]
        for each, name, difference in zip(
            shown, names(analysis, [each.score.configuration for each in shown]), raw, strict=True
        )
    ]
    caption = scored(analysis, (each.score for each in shown))
    if any(raw):
        caption += f" Gain is the improvement over no dropout{', in points' * units.accuracy}"
        caption += (
            " (95% interval)"
            + ", adjusted because the best results are partly luck" * adjusted
            + "."
        )
        caption += rounding(analysis, [(e.score, baseline) for e in shown if e.gain and baseline])
    header = ["Configuration", "Trainings", "Mean", "SD", "Raw difference", "Gain", "Test"]
    chosen = [
        at for at, each in enumerate(shown) if each.score.configuration == found.configuration
    ]
    return filled_table(caption, header, rows, strong=[(at, 0) for at in chosen])


def _foremost(analysis: Analysis, most: int | None) -> list[Contender]:
    found = analysis.recommendation
    compared = {
        found.configuration,
        *(s.configuration for s in (found.leader, found.baseline) if s),
    }
    kept = sorted(found.contenders, key=lambda each: each.score.configuration not in compared)[
        :most
    ]
    return [each for each in found.contenders if each in kept]


def other_metrics(analysis: Analysis) -> Table | None:
    table, shown = analysis.table, [each.score for each in analysis.recommendation.contenders]
    if not table.other_metrics or "trial" not in table.frame:
        return None
    values = table.frame.set_index("trial")[[OTHER_PREFIX + name for name in table.other_metrics]]
    rows = [
        [name, *map(_mean, values.loc[list(score.trials)].astype(float).mean())]
        for name, score in zip(
            names(analysis, [s.configuration for s in shown]), shown, strict=True
        )
    ]
    caption = "The means of the other metrics, on the same trainings. No choice rests on them."
    return filled_table(caption, ["Configuration", *table.other_metrics], rows)


def _mean(value: float) -> str:
    return "" if math.isnan(value) else plain(value)


def evidence(analysis: Analysis) -> Iterator[Block | None]:
    notices = (*analysis.table.notices, kept_by_objective(analysis))
    yield from (Paragraph(notice, "Note:") for notice in notices if notice)
    yield from (Paragraph(each.text) for each in analysis.verdicts if analysis.table.ablated)
    yield Paragraph(analysis.recommendation.basis)
    yield contenders(analysis)
    yield other_metrics(analysis)
    states = ", ".join(f"{count:,} {state}" for state, count in analysis.counts.items() if count)
    yield Paragraph(f"{states}.", "Trainings:")
    yield best_observed(analysis)


def best_observed(analysis: Analysis) -> Paragraph:
    found, best, units = analysis.recommendation, analysis.best_observed, analysis.units
    return Paragraph(
        f"{units.score(best.value)} with {described(analysis, best.configuration)}, from "
        f"{counted(best.trainings, 'training')}. The best of many results is partly luck.",
        f"Best observed{' during the search' * found.confirmed}:",
    )

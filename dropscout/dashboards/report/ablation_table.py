"""A paper's ablation table: the full model, then each factor removed."""

from dataclasses import dataclass

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis, FactorVerdict, Score
from dropscout.analysis.wording import is_absence, lacking, plain, settings_name
from dropscout.dashboards.report.blocks import Table, filled_table
from dropscout.dashboards.report.evidence import measured, rounding, scored
from dropscout.spaces.factors import Factor

_HEADER = ("Model", "Trainings", "Mean", "SD", "Against", "Raw difference", "Difference", "Verdict")


@dataclass(frozen=True)
class _Row:
    name: str
    score: Score
    against: Score
    change: Interval | None
    """In the metric itself, as a paper gives it, also where lower is better."""
    verdict: str


def ablation_table(analysis: Analysis) -> Table | None:
    found, units = analysis.recommendation, analysis.units
    factors = {factor.name: factor for factor in analysis.table.factors}
    chosen = found.configuration
    first = next(each.score for each in found.contenders if each.score.configuration == chosen)
    rows = [
        _changed(analysis, factors[each.factor], each, each.with_it, each.without)
        for each in analysis.verdicts
        if each.with_it and each.without
    ]
    if not rows:
        return None
    raw = [units.signed(row.score.value - row.against.value) for row in rows]
    adjusted = raw != [units.signed(row.change.estimate) if row.change else "" for row in rows]
    against = [units.score(r.against.value) * (r.against.configuration != chosen) for r in rows]
    off = ", ".join(lacking(factor) for factor in factors.values() if not factor.is_on(chosen))
    cells = [
        [f"best model ({off})" if off else "full model", *measured(analysis, first), *[""] * 4]
    ]
    for row, other, own in zip(rows, against, raw, strict=True):
        differences = [other, own * adjusted, units.brief(row.change)]
        cells.append([row.name, *measured(analysis, row.score), *differences, row.verdict])
    caption = (
        f"{scored(analysis, [first, *(row.score for row in rows)])} Differences are from the first "
        f"row{', in points' * units.accuracy} (95% interval)"
        f"{', adjusted because the best results are partly luck' * adjusted}."
    )
    caption += " Where a row was compared with another model, Against is its mean." * any(against)
    caption += rounding(analysis, [(row.score, row.against) for row in rows])
    return filled_table(caption, _HEADER, cells, strong=[(0, 0)])


def _changed(
    analysis: Analysis, factor: Factor, found: FactorVerdict, on: Score, off: Score
) -> _Row:
    """The factor is removed if the recommended model has it, and added otherwise."""
    chosen, units = analysis.recommendation.configuration, analysis.units
    removed = factor.is_on(chosen)
    score, against = (off, on) if removed else (on, off)
    params = score.configuration.params
    retuned = {k: v for k, v in params.items() if k != factor.name and v != chosen.params.get(k)}
    also, dropout = [settings_name(retuned)], units.dropout(score.configuration)
    if factor.is_dropout:
        name = f"with dropout: {dropout}"
    else:
        name = f"with {factor.name}" + f" {plain(found.best)}" * (found.best is not True)
        also.append(dropout * (score.configuration.placement != chosen.placement))
    name = lacking(factor) if removed else name
    name += f" ({', '.join(filter(None, also))})" * any(also)
    change = found.gain and (-found.gain if removed == units.maximize else found.gain)
    helps = "worse" if removed and not is_absence(factor.control) else f"{factor.name} helps"
    verdicts = {"helps": helps, "no_gain": "no gain", "inconclusive": "inconclusive"}
    return _Row(name, score, against, change, verdicts[found.verdict])

"""A paper's ablation table: the full model, then each factor removed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis, FactorVerdict, Score
from dropscout.analysis.wording import lacking, plain, settings_name
from dropscout.dashboards.report.blocks import Table, filled_table
from dropscout.dashboards.report.evidence import measured, scored
from dropscout.spaces.factors import Factor

VERDICTS = {"helps": "helps", "no_gain": "no gain", "inconclusive": "open"}


@dataclass(frozen=True)
class _Row:
    name: str
    score: Score
    against: Score | None = None
    change: Interval | None = None
    verdict: str = ""


def ablation_table(analysis: Analysis) -> Table | None:
    units, rows = analysis.units, list(_rows(analysis))
    sign = 1 if units.maximize else -1
    raw = [units.signed(r.score.value - r.against.value) if r.against else "" for r in rows]
    # A paper's table gives the change in the metric itself, also where lower is better.
    changes = [row.change and (row.change if sign > 0 else -row.change) for row in rows]
    adjusted = raw != [units.signed(change.estimate) if change else "" for change in changes]
    cells = [
        [row.name, row.verdict, *measured(analysis, row.score), own * adjusted, units.brief(change)]
        for row, own, change in zip(rows, raw, changes, strict=True)
    ]
    apart = any(row.against and row.against != rows[0].score for row in rows)
    caption = (
        f"{scored(analysis, (row.score for row in rows))} Differences are from the first "
        f"row{', or the nearest above that has none' * apart}{', in points' * units.accuracy} "
        f"(95% interval){', adjusted because the best results are partly luck' * adjusted}."
    )
    header = ["Model", "Factor", "Trainings", "Mean", "SD", "Raw difference", "Difference"]
    chosen = analysis.recommendation.configuration
    strong = [(at, 0) for at, row in enumerate(rows) if row.score.configuration == chosen]
    return filled_table(caption, header, cells, 2, strong)


def _rows(analysis: Analysis) -> Iterator[_Row]:
    """Verdicts mostly share one side. One that does not gets a first row of its own."""
    factors = {factor.name: factor for factor in analysis.table.factors}
    left = [(v, v.with_it, v.without) for v in analysis.verdicts if v.with_it and v.without]
    while left:
        sides = Counter(
            [on.configuration for _, on, _ in left] + [off.configuration for *_, off in left]
        )
        shared = sides.most_common(1)[0][0]
        group = [each for each in left if shared in (each[1].configuration, each[2].configuration)]
        left = [each for each in left if each not in group]
        first = next(side for side in group[0][1:] if side.configuration == shared)
        off = [lacking(factor) for factor in factors.values() if not factor.is_on(shared)]
        yield _Row(f"best model {', '.join(off)}" if off else "full model", first)
        for found, on, without in group:
            yield _changed(analysis, factors[found.factor], found, first, on, without)


def _changed(
    analysis: Analysis, factor: Factor, found: FactorVerdict, first: Score, on: Score, off: Score
) -> _Row:
    removed = on.configuration == first.configuration
    score = off if removed else on
    params, usual = score.configuration.params, first.configuration.params
    retuned = {k: v for k, v in params.items() if k != factor.name and v != usual.get(k)}
    also = [settings_name(retuned)]
    dropout = analysis.units.dropout(score.configuration)
    if factor.is_dropout:
        name = f"with dropout: {dropout}"
    else:
        name = f"with {factor.name} {plain(params.get(factor.name))}"
        also.append(dropout * (score.configuration.placement != first.configuration.placement))
    name = lacking(factor) if removed else name
    name += f" ({', '.join(filter(None, also))})" * any(also)
    change = found.gain and (-found.gain if removed else found.gain)
    return _Row(name, score, first, change, VERDICTS[found.verdict])

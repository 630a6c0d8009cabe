"""The tables of a report. Each is None where the study has nothing to put in it."""

from collections.abc import Sequence

from dropscout.analysis.findings import paper_name, studies_paper
from dropscout.analysis.results import Analysis, Level, Response
from dropscout.analysis.wording import dropout_name, plain, settings_name, sites_name
from dropscout.dashboards.report.blocks import Table

EFFECTS = {
    "average": ("On average", "the configurations that had it, against the same ones without it"),
    "tuned": ("Tuned", "the best with it against the best without"),
    "alone": ("Alone", "added to no dropout"),
    "in_best": ("In the leader", "what the leading placement loses without it"),
    "shapley": ("Shapley", "its fair share over all subsets of sites"),
}
"""Each measure of a `SiteEffect`, with its name and meaning."""


def _table(
    caption: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    text_columns: int = 1,
    strong: Sequence[tuple[int, int]] = (),
) -> Table | None:
    """Without the columns that are empty throughout."""
    kept = [column for column in range(len(header)) if any(row[column] for row in rows)]
    if not kept:
        return None
    return Table(
        caption,
        [header[column] for column in kept],
        [[row[column] for column in kept] for row in rows],
        sum(column < text_columns for column in kept),
        frozenset((row, kept.index(column)) for row, column in strong),
    )


def _in_points(analysis: Analysis) -> str:
    return ", in points" * analysis.units.accuracy


def contenders(analysis: Analysis) -> Table | None:
    found, units = analysis.recommendation, analysis.units
    settings = [contender.score.configuration.params for contender in found.contenders]
    rows: list[list[str]] = []
    strong = []
    for contender in found.contenders:
        configuration = contender.score.configuration
        differing = {
            name: value
            for name, value in configuration.params.items()
            if any(other.get(name) != value for other in settings)
        }
        strong += [(len(rows), 0)] * (configuration == found.configuration)
        rows.append(
            [
                dropout_name(configuration),
                settings_name(differing),
                str(contender.score.trainings),
                units.score(contender.score.value),
                units.brief(contender.gain),
                ""
                if contender.test is None or found.column == "test"
                else units.score(contender.test),
            ]
        )
    caption = (
        f"The {'finalists' if found.confirmed else 'best configurations'}: mean {units.metric}, "
        f"and the gain over no dropout{_in_points(analysis)}, with its 95% interval."
    )
    header = ["Dropout", "Settings that differ", "Trainings", found.column, "Gain", "test"]
    return _table(caption, header, rows, 2, strong)


def _safe(response: Response) -> str:
    if len(response.levels) < 2 or not response.levels[0].band.bounded:
        return ""
    return (
        ", ".join(_value(response, at) for at in response.levels if at.standing == "safe")
        or "none shown"
    )


def _harmful(response: Response) -> str:
    return ", ".join(_value(response, at) for at in response.levels if at.standing == "harmful")


def _value(response: Response, level: Level) -> str:
    return "about " * (response.binned and level.value != 0) + plain(level.value)


def _standings(analysis: Analysis) -> str:
    return (
        f"A safe rate is shown to lose less than {analysis.units.amount(analysis.margin)} against "
        "the leading rate and against no dropout. A harmful one probably loses more."
    )


def placements(analysis: Analysis) -> Table | None:
    ablation, units = analysis.ablation, analysis.units
    if not ablation.placements:
        return None
    named = studies_paper(analysis.table)
    rates = sorted({float(at.value) for row in ablation.placements for at in row.levels} | {0.0})
    baseline = [Response("no dropout", (ablation.baseline,), 0, False)] if ablation.baseline else []
    rows: list[list[str]] = []
    strong = []
    for response in (*baseline, *ablation.placements):
        scores = {float(level.value): level.best.value for level in response.levels}
        strong.append((len(rows), 2 + rates.index(float(response.reference))))
        rows.append(
            [
                response.name,
                paper_name(response.placement) if named else "",
                *(units.score(scores[rate]) if rate in scores else "" for rate in rates),
                _safe(response),
                _harmful(response),
            ]
        )
    caption = (
        f"{units.metric[:1].upper()}{units.metric[1:]} by placement and rate"
        + ", each at its best settings" * bool(ablation.settings)
        + ", the leader's placement first. Bold marks each row's leading rate, which need not have "
        f"the highest score: that is partly luck. {_standings(analysis)}"
    )
    if ablation.placements[0].binned:
        caption += " Rates are approximate: each is the rounded mean over a placement's sites."
    if analysis.recommendation.confirmed:
        caption += f" Each is a mean over all of a configuration's {analysis.table.column} scores."
    if analysis.table.adaptive:
        caption += " An adaptive search tunes some placements more than others."
    header = ["Placement", "In the paper", *map(plain, rates), "Safe rates", "Harmful rates"]
    return _table(caption, header, rows, 2, strong)


def site_effects(analysis: Analysis) -> Table | None:
    effects = [effect for effect in analysis.ablation.sites if effect.site == effect.together[0]]
    legend = [
        f"{name}: {meaning}."
        for measure, (name, meaning) in EFFECTS.items()
        if any(getattr(effect, measure) for effect in effects)
    ]
    rows = [
        [sites_name(e.together), *(analysis.units.brief(getattr(e, key)) for key in EFFECTS)]
        for e in effects
    ]
    if any(len(effect.together) > 1 for effect in effects):
        legend.append("Sites that were only ever on together share a row.")
    if not all(effect.average and effect.alone for effect in effects):
        legend.append("A blank is a comparison that the trainings cannot make.")
    caption = " ".join([f"What each site is worth{_in_points(analysis)}.", *legend])
    return (
        _table(caption, ["Site", *(name for name, _ in EFFECTS.values())], rows)
        if any(any(row[1:]) for row in rows)
        else None
    )


def interactions(analysis: Analysis) -> Table | None:
    rows = [
        [" with ".join(found.sites), analysis.units.brief(found.effect)]
        for found in analysis.ablation.interactions
    ]
    caption = f"How much more two sites give together than the sum of each{_in_points(analysis)}."
    return _table(caption, ["Sites", "Interaction"], rows)


def _responses(
    analysis: Analysis, responses: Sequence[Response], header: Sequence[str], caption: str
) -> Table | None:
    units = analysis.units
    rows: list[list[str]] = []
    strong = []
    for response in responses:
        for level in response.levels:
            first = level is response.levels[0]
            strong += [(len(rows), 1)] * (level.value == response.reference)
            rows.append(
                [
                    response.name * first,
                    _value(response, level),
                    f"{level.trainings:,}",
                    units.score(level.best.value),
                    units.brief(level.average),
                    units.brief(level.tuned),
                    level.standing or "",
                ]
            )
    caption += f" against the leading one (bold){_in_points(analysis)}."
    header = [*header, "Trainings", "Best score", "On average", "Tuned", "Standing"]
    return _table(caption, header, rows, 2, strong)


def site_rates(analysis: Analysis) -> Table | None:
    varied = [response for response in analysis.ablation.site_rates if len(response.levels) > 2]
    return _responses(analysis, varied, ["Site", "Rate"], "Each rate of a site, in any placement,")


def settings(analysis: Analysis) -> Table | None:
    responses = analysis.ablation.settings
    return _responses(analysis, responses, ["Setting", "Value"], "Each value of a setting")


def data_sizes(analysis: Analysis) -> Table | None:
    rows = [
        [
            size.study * (len(analysis.tables) > 1),
            dropout_name(size.best.configuration),
            f"{size.train_size:,}" if size.train_size else "",
            size.units.score(size.best.value),
            size.units.brief(size.gain),
            size.units.brief(size.lead),
        ]
        for size in analysis.data_sizes
    ]
    header = ["Study", "Best site", "Training examples", "Score", "Over none", "Over other sites"]
    return _table(f"The best single site by amount of data{_in_points(analysis)}.", header, rows, 2)

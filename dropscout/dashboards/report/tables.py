"""The tables of a report. Each is None where the study has nothing to put in it."""

from collections.abc import Sequence

from dropscout.analysis.findings import paper_name, studies_paper
from dropscout.analysis.results import Analysis, Level, Response
from dropscout.analysis.wording import plain
from dropscout.dashboards.report.blocks import Table, filled_table

EFFECTS = {
    "average": ("On average", "adding it to the configurations that were tried with it"),
    "tuned": ("Best with and without", "the best configuration with it against the best without"),
    "alone": ("Alone", "dropout at this site only, at its best rate, against no dropout"),
    "in_best": ("In the best placement", "what the best placement would lose without it"),
    "shapley": ("Shapley value", "its mean contribution over all subsets of the sites"),
}
"""Each measure of a `SiteEffect`, with its name and meaning."""
_ONCE = "*"


def _in_points(analysis: Analysis) -> str:
    return ", in points" * analysis.units.accuracy


def _score(analysis: Analysis, level: Level) -> str:
    marked = level.best.trainings == 1 and _has_repeats(analysis)
    return analysis.units.score(level.best.value) + _ONCE * marked


def _has_repeats(analysis: Analysis) -> bool:
    return any(each.score.trainings > 1 for each in analysis.recommendation.contenders)


def _single(analysis: Analysis, responses: Sequence[Response]) -> str:
    once = [level.best.trainings == 1 for each in responses for level in each.levels]
    if not _has_repeats(analysis):
        return f" {'Each score' if all(once) else 'A score often'} comes from one training."
    return f" {_ONCE} marks a score from one training, on one seed." * any(once)


def _safe(response: Response) -> str:
    if len(response.levels) < 2 or not response.levels[0].band.bounded:
        return ""
    return (
        ", ".join(response.label(at.value) for at in response.levels if at.standing == "safe")
        or "none shown"
    )


def _harmful(response: Response) -> str:
    return ", ".join(response.label(at.value) for at in response.levels if at.standing == "harmful")


def _standings(analysis: Analysis) -> str:
    return (
        f"A safe rate is shown to lose less than {analysis.units.amount(analysis.margin)} against "
        "the bold one and against no dropout. A harmful one probably loses more."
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
        scores = {float(level.value): level for level in response.levels}
        strong.append((len(rows), 2 + rates.index(float(response.reference))))
        rows.append(
            [
                response.name,
                paper_name(response.placement) if named else "",
                *(_score(analysis, scores[rate]) if rate in scores else "" for rate in rates),
                _safe(response),
                _harmful(response),
            ]
        )
    on = " on the examples that the search used" * (analysis.recommendation.column == "reserved")
    at = ", at the best settings tried" * bool(ablation.settings)
    caption = (
        f"Mean {units.metric}{on}, by placement and rate{at}."
        f"{_single(analysis, [*baseline, *ablation.placements])} Bold marks the rate that all "
        f"trainings together favour, which need not have the highest score. {_standings(analysis)}"
    )
    if ablation.placements[0].binned:
        caption += " Rates are approximate: each is the rounded mean over a placement's sites."
    if analysis.table.adaptive:
        caption += " An adaptive search tunes some placements more than others."
    header = ["Placement", "In the paper", *map(plain, rates), "Safe rates", "Harmful rates"]
    return filled_table(caption, header, rows, 2, strong)


def site_effects(analysis: Analysis) -> Table | None:
    effects = [effect for effect in analysis.ablation.sites if effect.site == effect.together[0]]
    legend = [
        f"{name}: {meaning}."
        for measure, (name, meaning) in EFFECTS.items()
        if any(getattr(effect, measure) for effect in effects)
    ]
    rows = [
        [
            analysis.units.sites(e.together),
            *(analysis.units.brief(getattr(e, key)) for key in EFFECTS),
        ]
        for e in effects
    ]
    if any(len(effect.together) > 1 for effect in effects):
        legend.append("Sites that were only ever on together share a row.")
    if not all(effect.average and effect.alone for effect in effects):
        legend.append("A blank is a comparison that the trainings cannot make.")
    caption = " ".join([f"What each site is worth{_in_points(analysis)}.", *legend])
    return (
        filled_table(caption, ["Site", *(name for name, _ in EFFECTS.values())], rows)
        if any(any(row[1:]) for row in rows)
        else None
    )


def interactions(analysis: Analysis) -> Table | None:
    rows = [
        [" with ".join(found.sites), analysis.units.brief(found.effect)]
        for found in analysis.ablation.interactions
    ]
    caption = f"How much more two sites give together than the sum of each{_in_points(analysis)}."
    return filled_table(caption, ["Sites", "Interaction"], rows)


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
                    response.label(level.value),
                    f"{level.trainings:,}",
                    _score(analysis, level),
                    units.brief(level.average),
                    units.brief(level.tuned),
                    level.standing or "",
                ]
            )
    caption += (
        f" against the recommended one (bold){_in_points(analysis)}. On average: using it in place "
        "of the bold one, in the configurations that had it. Best against best: the best "
        f"configuration of each.{_single(analysis, responses)}"
    )
    header = [*header, "Trainings", "Best score", "On average", "Best against best", "Standing"]
    return filled_table(caption, header, rows, 2, strong)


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
            size.units.dropout(size.best.configuration),
            f"{size.train_size:,}" if size.train_size else "",
            size.units.score(size.best.value),
            size.units.brief(size.gain),
            size.units.brief(size.lead),
        ]
        for size in analysis.data_sizes
    ]
    header = ["Study", "Best site", "Training examples", "Score", "Over none", "Over other sites"]
    return filled_table(
        f"The best single site by amount of data{_in_points(analysis)}.", header, rows, 2
    )

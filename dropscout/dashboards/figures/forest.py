"""Estimates with their intervals, a row for each."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis, FactorVerdict
from dropscout.analysis.wording import Units, counted, plain, sentences
from dropscout.dashboards.figures.chart import (
    SYMBOLS,
    Chart,
    Json,
    error_bars,
    gain_title,
    rule,
    stripe,
)
from dropscout.dashboards.figures.colours import BLUE, INK, MUTED, SERIES
from dropscout.dashboards.figures.text import LINE_HEIGHT, hover, label, line_count
from dropscout.dashboards.report import EFFECTS
from dropscout.spaces.factors import DROPOUT

_MOST_INTERVALS = 36


def gain(analysis: Analysis) -> Chart | None:
    """What the verdict rests on: a row for dropout, or for each factor of an ablation."""
    found, units = analysis.recommendation, analysis.units
    rows = [("", found.gain, found.verdict == "use_dropout")]
    title, caption = (
        "Gain from dropout",
        "The best configuration with dropout against the best without.",
    )
    if analysis.table.ablated:
        rows = [
            (_factor_name(each), each.gain, each.verdict == "helps") for each in analysis.verdicts
        ]
        title = "Gain from each factor"
        caption = "The best configuration with each against the best without. Blue: it helps."
    if not any(interval for _, interval, _ in rows):
        return None
    names, gains, helps = zip(*rows, strict=True)
    # Plotly gives all the error bars of a trace one colour.
    series = {
        name: [
            interval if helping == kind else None
            for interval, helping in zip(gains, helps, strict=True)
        ]
        for name, kind in (("Gain", True), ("Estimated gain", False))
    }
    data = [
        _trace(names, name, intervals, units) | {"marker": {"size": 12, "color": colour}}
        for (name, intervals), colour in zip(series.items(), (BLUE, MUTED), strict=True)
        if any(intervals)
    ]
    for trace in data:
        trace["error_x"]["thickness"] = 4
    layout = _frame(names, 1, gain_title(units))
    layout["shapes"].append(rule("x", analysis.margin * units.scale, "y", dash="dot"))
    layout["yaxis"]["visible"] = any(names)
    dotted = f"Dotted: the smallest gain worth having, {units.amount(analysis.margin)}."
    return Chart(title, sentences(caption, _lines(gains), dotted), data, layout)


def _factor_name(found: FactorVerdict) -> str:
    is_switch = isinstance(found.best, bool) and found.best
    if found.factor == DROPOUT.name or is_switch or found.with_it is None:
        return found.factor
    return f"{found.factor} {plain(found.best)}"


def site_effects(analysis: Analysis) -> Chart | None:
    effects = [effect for effect in analysis.ablation.sites if effect.site == effect.together[0]]
    known = {
        key: sum(getattr(effect, key) is not None for effect in effects)
        for key in ("alone", "average", "tuned")
    }
    measures = sorted(filter(known.__getitem__, known), key=lambda key: -known[key])
    if not measures:
        return None
    shown = sorted(measures[: max(1, _MOST_INTERVALS // len(effects))])
    series = {EFFECTS[key][0]: [getattr(effect, key) for effect in effects] for key in shown}
    names = [analysis.units.sites(effect.together) for effect in effects]
    meanings = " ".join("{}: {}.".format(*EFFECTS[key]) for key in shown)
    data, layout = _forest(names, series, analysis.units, gain_title(analysis.units))
    return Chart(
        "What each site is worth",
        sentences(meanings, _lines(chain(*series.values()))),
        data,
        layout,
    )


def interactions(analysis: Analysis) -> Chart | None:
    found = sorted(analysis.ablation.interactions, key=lambda pair: -pair.effect.estimate)
    if not found:
        return None
    names = [" with ".join(pair.sites) for pair in found]
    series = {"Interaction": [pair.effect for pair in found]}
    data, layout = _forest(names, series, analysis.units, gain_title(analysis.units, "extra "))
    caption = sentences(
        "Left of zero, two sites give less together than the sum of each.",
        _lines(series["Interaction"]),
    )
    return Chart("Sites in pairs", caption, data, layout)


def data_size(analysis: Analysis) -> Chart | None:
    several = len(analysis.tables) > 1
    sizes = [s for s in analysis.data_sizes if s.gain and s.units.metric == analysis.units.metric]
    if len(sizes) < 2:
        return None
    names = []
    for size in sizes:
        where = [size.study * several, size.train_size and counted(size.train_size, "example")]
        amount = ", ".join(part for part in where if part) or "all the data"
        names.append(f"{amount}: {size.units.dropout(size.best.configuration)}")
    gains = [_converted(size.gain, size.units, analysis.units) for size in sizes]
    data, layout = _forest(names, {"Gain": gains}, analysis.units, gain_title(analysis.units))
    caption = sentences("The leading single site against no dropout.", _lines(gains))
    return Chart("The best site by amount of data", caption, data, layout)


def studies(compared: Sequence[Analysis]) -> Chart | None:
    units = compared[0].units
    alike = [
        (study.table.name, _converted(study.recommendation.gain, study.units, units))
        for study in compared
        if study.recommendation.gain and study.units.metric == units.metric
    ]
    if len(alike) < 2:
        return None
    names, gains = zip(*alike, strict=True)
    data, layout = _forest(names, {"Gain": gains}, units, gain_title(units))
    caption = sentences(
        "Each study's best configuration with dropout against its best without.", _lines(gains)
    )
    return Chart("Gain from dropout in each study", caption, data, layout)


def _converted(found: Interval | None, its: Units, ours: Units) -> Interval | None:
    """One study may hold accuracies as fractions and another in percent."""
    return found and found.scaled(its.scale / ours.scale)


def _lines(intervals: Iterable[Interval | None]) -> str:
    if any(found and found.bounded for found in intervals):
        return "Lines are 95% intervals."
    return "There are no intervals, since the noise is unknown."


def _forest(
    names: Sequence[str], series: Mapping[str, Sequence[Interval | None]], units: Units, title: str
) -> tuple[list[Json], Json]:
    data = []
    for at, (measure, intervals) in enumerate(series.items()):
        offset = 0.7 * (at - (len(series) - 1) / 2) / len(series)
        marker = {"color": SERIES[at], "symbol": SYMBOLS[at], "size": 8}
        data.append(_trace(names, measure, intervals, units, offset) | {"marker": marker})
    return data, _frame(names, len(series), title)


def _trace(
    names: Sequence[str],
    measure: str,
    intervals: Sequence[Interval | None],
    units: Units,
    offset: float = 0,
) -> Json:
    known = {row: found for row, found in enumerate(intervals) if found}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": measure,
        "x": [found.estimate * units.scale for found in known.values()],
        "y": [row + offset for row in known],
        "error_x": error_bars(list(known.values()), units.scale),
        "hoverinfo": "text",
        "hovertext": [
            hover(names[row], f"{measure}: {units.gain(found)}") for row, found in known.items()
        ],
    }


def _frame(names: Sequence[str], series: int, title: str) -> Json:
    labels, rows = [label(name, 28, 5) for name in names], range(len(names))
    row_height = 7 + max(LINE_HEIGHT * max(map(line_count, labels)), 13 * series)
    return {
        "height": 56 + 28 * (series > 1) + max(row_height, min(48, 160 // len(rows))) * len(rows),
        "margin": {"b": 46},
        "xaxis": {"title": {"text": title}, "rangemode": "tozero"},
        "yaxis": {"tickvals": list(rows), "ticktext": labels, "showgrid": False}
        | {"range": [len(rows) - 0.5, -0.5], "fixedrange": True},
        "shapes": [rule("x", 0, "y", color=INK), *(stripe(row, row) for row in rows[1::2])],
        "showlegend": series > 1,
        "legend": {"x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    }

"""Estimates with their intervals, a row for each."""

from collections.abc import Mapping, Sequence

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import Units, counted, dropout_name, sentences, sites_name
from dropscout.dashboards.figures.chart import (
    BLUE,
    INK,
    LINE_HEIGHT,
    MUTED,
    SERIES,
    SYMBOLS,
    Chart,
    Json,
    error_bars,
    gain_title,
    hover,
    label,
    line_count,
    rule,
    translucent,
)
from dropscout.dashboards.report import EFFECTS

_MOST_INTERVALS = 36
_LINES = "Lines are 95% intervals."


def gain(analysis: Analysis) -> Chart | None:
    found, units = analysis.recommendation.gain, analysis.units
    if found is None:
        return None
    data, layout = _forest([""], {"Gain": [found]}, units, gain_title(units))
    colour = BLUE if analysis.recommendation.verdict == "use_dropout" else MUTED
    data[0]["marker"] |= {"size": 13, "color": colour}
    data[0]["error_x"]["thickness"] = 4
    margin = analysis.margin * units.scale
    layout["shapes"].append(rule("x", margin, "y", dash="dot"))
    layout["yaxis"]["visible"] = False
    caption = (
        "The best configuration with dropout against the best without. "
        f"Dotted: the smallest gain worth having, {units.amount(analysis.margin)}."
    )
    return Chart("Gain from dropout", caption, data, layout | {"height": 104})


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
    names = [sites_name(effect.together) for effect in effects]
    meanings = " ".join("{}: {}.".format(*EFFECTS[key]) for key in shown)
    data, layout = _forest(names, series, analysis.units, gain_title(analysis.units))
    return Chart("What each site is worth", sentences(meanings, _LINES), data, layout)


def interactions(analysis: Analysis) -> Chart | None:
    found = sorted(analysis.ablation.interactions, key=lambda pair: -pair.effect.estimate)
    if not found:
        return None
    names = [" with ".join(pair.sites) for pair in found]
    series = {"Interaction": [pair.effect for pair in found]}
    data, layout = _forest(names, series, analysis.units, gain_title(analysis.units, "extra "))
    caption = f"Left of zero, two sites give less together than the sum of each. {_LINES}"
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
        names.append(f"{amount}: {dropout_name(size.best.configuration)}")
    gains = [_converted(size.gain, size.units, analysis.units) for size in sizes]
    data, layout = _forest(names, {"Gain": gains}, analysis.units, gain_title(analysis.units))
    caption = f"The leading single site against no dropout. {_LINES}"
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
    caption = f"Each study's best configuration with dropout against its best without. {_LINES}"
    return Chart("Gain from dropout in each study", caption, data, layout)


def _converted(found: Interval | None, its: Units, ours: Units) -> Interval | None:
    """One study may hold accuracies as fractions and another in percent."""
    ratio = its.scale / ours.scale
    return found and Interval(found.estimate * ratio, found.low * ratio, found.high * ratio)


def _forest(
    names: Sequence[str], series: Mapping[str, Sequence[Interval | None]], units: Units, title: str
) -> tuple[list[Json], Json]:
    labels = [label(name, 30, 3) for name in names]
    several = len(series) > 1
    data = []
    for at, (measure, intervals) in enumerate(series.items()):
        known = {row: found for row, found in enumerate(intervals) if found}
        offset = 0.7 * (at - (len(series) - 1) / 2) / len(series)
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": measure,
                "x": [found.estimate * units.scale for found in known.values()],
                "y": [row + offset for row in known],
                "error_x": error_bars(list(known.values()), units.scale),
                "marker": {"color": SERIES[at] if several else BLUE, "symbol": SYMBOLS[at]}
                | {"size": 8},
                "hoverinfo": "text",
                "hovertext": [
                    hover(names[row], f"{measure}: {units.gain(found)}")
                    for row, found in known.items()
                ],
            }
        )
    row_height = 7 + max(LINE_HEIGHT * max(map(line_count, labels)), 13 * len(series))
    rows = range(len(names))
    layout = {
        "height": 56 + 28 * several + max(row_height, min(48, 160 // len(names))) * len(names),
        "margin": {"b": 46},
        "xaxis": {"title": {"text": title}, "rangemode": "tozero"},
        "yaxis": {"tickvals": list(rows), "ticktext": labels, "showgrid": False}
        | {"range": [len(names) - 0.5, -0.5], "fixedrange": True},
        "shapes": [rule("x", 0, "y", color=INK), *map(_stripe, rows[1::2])],
        "showlegend": several,
        "legend": {"x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    }
    return data, layout


def _stripe(row: int) -> Json:
    shape = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": row - 0.5, "y1": row + 0.5}
    return shape | {"fillcolor": translucent(MUTED, 0.05), "line": {"width": 0}, "layer": "below"}

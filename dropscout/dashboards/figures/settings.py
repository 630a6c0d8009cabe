"""The best score at each value of a setting, model size among them."""

from collections.abc import Sequence

from dropscout.analysis.results import Analysis, Level, Response
from dropscout.analysis.wording import counted, plain, sentences
from dropscout.dashboards.figures.chart import (
    Chart,
    Json,
    error_bars,
    gain_title,
    rule,
    score_title,
    stripe,
)
from dropscout.dashboards.figures.colours import BLUE, MUTED, ORANGE, PAPER
from dropscout.dashboards.figures.text import LINE_HEIGHT, hover, label, line_count
from dropscout.dashboards.report import described


def model_size(analysis: Analysis) -> Chart | None:
    evidence = {found.question: found.evidence for found in analysis.findings}.get("model_size", {})
    named = [r for r in analysis.ablation.settings if r.name == evidence.get("setting")]
    if not named:
        return None
    response, units = named[0], analysis.units
    positions = list(range(len(response.levels)))
    line = {"mode": "lines+markers", "line": {"color": BLUE, "width": 1}, "x": positions}
    data = [_scores(analysis, response.levels, "y", BLUE) | line]
    across = {"tickvals": positions, "range": [-0.5, len(positions) - 0.5], "showgrid": False}
    across["ticktext"] = [label(_value(response, at), 12, 2) for at in response.levels]
    layout: Json = {
        "height": 280,
        "xaxis": across | {"title": {"text": label(response.name, 40, 1)}},
    }
    layout["yaxis"] = {"title": {"text": score_title(analysis)}}
    by_size = enumerate(evidence["dropout_gain"].get(plain(at.value)) for at in response.levels)
    gains = {position: found for position, found in by_size if found}
    if len(gains) > 1:
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "yaxis": "y2",
                "x": list(gains),
                "y": [found.estimate * units.scale for found in gains.values()],
                "error_y": error_bars(list(gains.values()), units.scale),
                "marker": {"color": ORANGE, "size": 8, "symbol": "square"},
                "hoverinfo": "text",
                "hovertext": [hover(units.gain(found)) for found in gains.values()],
            }
        )
        layout["yaxis"]["domain"], layout["xaxis"]["anchor"] = [0.52, 1], "y2"
        layout["yaxis2"] = {"domain": [0, 0.46], "rangemode": "tozero"}
        layout["yaxis2"]["title"] = {"text": gain_title(units)}
        layout |= {"height": 440, "shapes": [rule("y2", 0, "x")]}
    caption = sentences(
        "The score to expect of the best configuration at each size.",
        "Below, what dropout gains at that size." * (len(gains) > 1),
        _marks(response.levels),
    )
    return Chart("Model size", caption, data, layout)


def settings(analysis: Analysis) -> Chart | None:
    """A row per value, under its setting's name. Positions are in pixels from the top."""
    responses = analysis.ablation.settings
    if not responses:
        return None
    controls = {factor.name: plain(factor.control) for factor in analysis.table.ablated}
    recommended = analysis.recommendation.configuration.params
    rows: dict[float, str] = {}
    best: dict[float, Level] = {}
    others: dict[float, Level] = {}
    shapes, top = [], 0.0

    def add_row(text: str) -> float:
        nonlocal top
        height = 4 + LINE_HEIGHT * line_count(text)
        top += height
        rows[top - height / 2] = text
        return top - height / 2

    for number, response in enumerate(responses):
        start, top = top, top + 4
        add_row(f"<b>{label(response.name, 26)}</b>")
        for level in response.levels:
            control = controls.get(response.name) == plain(level.value)
            at = add_row(label(_value(response, level) + " (control)" * control, 28, 3))
            used = level.value == response.reference and response.name in recommended
            (best if used else others)[at] = level
        top += 4
        shapes += [stripe(start, top)] * (number % 2 == 0)
    data = [
        _scores(analysis, list(group.values()), "x", colour) | {"mode": "markers", "y": list(group)}
        for group, colour in ((best, BLUE), (others, MUTED))
    ]
    layout = {
        "height": round(top) + 56,
        "margin": {"b": 46},
        "xaxis": {"title": {"text": score_title(analysis, width=28)}},
        "yaxis": {"tickvals": list(rows), "ticktext": list(rows.values()), "showgrid": False}
        | {"range": [top, 0], "fixedrange": True},
        "shapes": shapes,
    }
    caption = sentences(
        "The score to expect at each value, with all else tuned. Blue: the value to use.",
        _marks([*best.values(), *others.values()]),
    )
    title = "Settings other than dropout" if analysis.table.sites else "Score by setting"
    return Chart(title, caption, data, layout)


def _scores(analysis: Analysis, levels: Sequence[Level], axis: str, colour: str) -> Json:
    units = analysis.units
    fills = [PAPER if level.trainings == 1 else colour for level in levels]
    return {
        "type": "scatter",
        axis: [level.band.estimate * units.scale for level in levels],
        f"error_{axis}": error_bars([at.band for at in levels], units.scale) | {"color": colour},
        "marker": {"color": fills, "size": 8, "line": {"color": colour, "width": 1.5}},
        "hoverinfo": "text",
        "hovertext": [
            hover(
                f"expected: {units.score(level.band.estimate)}",
                f"best observed: {units.score(level.best.value)} from "
                f"{counted(level.best.trainings, 'training')}",
                described(analysis, level.best.configuration),
            )
            for level in levels
        ],
    }


def _value(response: Response, level: Level) -> str:
    return "about " * response.binned + plain(level.value)


def _marks(levels: Sequence[Level]) -> str:
    return sentences(
        "Lines are 95% intervals." * any(level.band.bounded for level in levels),
        "A hollow point was trained once, on one seed." * any(at.trainings == 1 for at in levels),
    )

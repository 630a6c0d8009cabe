"""The best score at each value of a setting, model size among them."""

import math

from dropscout.analysis.results import Analysis, Response
from dropscout.analysis.wording import dropout_name, plain, sentences
from dropscout.dashboards.figures.chart import (
    BLUE,
    ORANGE,
    Chart,
    Json,
    error_bars,
    gain_title,
    hover,
    label,
    rule,
    score_title,
)

_PANEL, _GAP = 120, 74


def model_size(analysis: Analysis) -> Chart | None:
    evidence = {found.question: found.evidence for found in analysis.findings}.get("model_size", {})
    named = [r for r in analysis.ablation.settings if r.name == evidence.get("setting")]
    if not named:
        return None
    response, units = named[0], analysis.units
    data = [_best_scores(analysis, response)]
    layout: Json = {"height": 280, "xaxis": _levels_axis(response)}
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
        "Lines are 95% intervals.",
    )
    return Chart("Model size", caption, data, layout)


def settings(analysis: Analysis) -> Chart | None:
    responses = analysis.ablation.settings
    if not responses:
        return None
    columns = min(2, len(responses))
    rows = math.ceil(len(responses) / columns)
    height = rows * (_PANEL + _GAP) - _GAP
    data, layout = [], dict[str, object](height=height + _GAP)
    for at, response in enumerate(responses):
        row, column = divmod(at, columns)
        number = str(at + 1) if at else ""
        top = 1 - row * (_PANEL + _GAP) / height
        across = [0, 1] if columns == 1 else [0.52 * column, 0.48 + 0.52 * column]
        layout[f"xaxis{number}"] = _levels_axis(response) | {
            "anchor": f"y{number}",
            "domain": across,
        }
        layout[f"yaxis{number}"] = {
            "anchor": f"x{number}",
            "domain": [max(0, top - _PANEL / height), top],
            "matches": "y" if at else None,
            "showticklabels": not column,
            "title": {"text": None if column else score_title(analysis, width=20)},
        }
        data.append(
            _best_scores(analysis, response) | {"xaxis": f"x{number}", "yaxis": f"y{number}"}
        )
    caption = "The best score to expect at each value of a setting. Lines are 95% intervals."
    return Chart("Settings other than dropout", caption, data, layout)


def _best_scores(analysis: Analysis, response: Response) -> Json:
    units, levels = analysis.units, response.levels
    ordered = not any(isinstance(level.value, str | bool) for level in levels)
    return {
        "type": "scatter",
        "mode": "lines+markers" if ordered else "markers",
        "x": list(range(len(levels))),
        "y": [level.band.estimate * units.scale for level in levels],
        "error_y": error_bars([level.band for level in levels], units.scale),
        "marker": {"color": BLUE, "size": 8},
        "line": {"width": 1},
        "hoverinfo": "text",
        "hovertext": [
            hover(
                f"expected: {units.score(level.band.estimate)}",
                f"best observed: {units.score(level.best.value)}",
                dropout_name(level.best.configuration),
            )
            for level in levels
        ],
    }


def _levels_axis(response: Response) -> Json:
    width = max(12, 40 // len(response.levels))
    names = [label("~" * response.binned + plain(at.value), width, 1) for at in response.levels]
    return {
        "title": {"text": label(response.name, 26, 1)},
        "tickvals": list(range(len(names))),
        "ticktext": names,
        "range": [-0.5, len(names) - 0.5],
        "showgrid": False,
    }

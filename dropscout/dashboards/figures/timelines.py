"""Scores over time: within a training, and over the whole search."""

import numpy as np
import pandas as pd

from dropscout.analysis.results import Analysis
from dropscout.analysis.statistics import Rows
from dropscout.analysis.wording import dropout_name, sentences
from dropscout.dashboards.figures.chart import (
    BLUE,
    FAINT,
    ORANGE,
    Chart,
    Json,
    band,
    label,
    legend_below,
    score_title,
)

_MOST_STEPS, _MOST_POINTS = 300, 1000
_TIME_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1))


def learning_curves(analysis: Analysis) -> Chart | None:
    curves, found = analysis.table.curves, analysis.recommendation
    if curves is None:
        return None
    time = "epoch" if curves["epoch"].notna().all() else "step"
    data: list[Json] = []
    for score, colour in ((found.leader, BLUE), (found.baseline, ORANGE)):
        own = curves[curves["trial"].isin(score.trials if score else ())]
        if score and own["validation"].notna().any():
            name = dropout_name(score.configuration)
            data += _curves(own, time, name, colour, analysis.units.scale)
    if not data:
        return None
    layout = legend_below(data, 300)
    layout["xaxis"] = {"title": {"text": time}}
    layout["yaxis"] = {"title": {"text": score_title(analysis, "")}}
    caption = sentences(
        "The best configuration with dropout and the best without, each the mean over its seeds.",
        "Bands span the seeds." * any("fill" in trace for trace in data),
    )
    return Chart("Learning curves", caption, data, layout)


def _curves(own: pd.DataFrame, time: str, name: str, colour: str, scale: float) -> list[Json]:
    traces = []
    for column, split, dash in (
        ("validation", "validation", "solid"),
        ("train", "training", "dot"),
    ):
        points = own[np.isfinite(own[column].astype(float))]
        if points.empty:
            continue
        steps = (points[column] * scale).groupby(points[time]).agg(["mean", "min", "max", "count"])
        # Where most seeds have stopped, the mean would be that of the few that did not.
        steps = steps[2 * steps["count"] >= steps["count"].max()]
        steps = steps.iloc[_spread(len(steps), _MOST_STEPS)]
        x = steps.index.tolist()
        if column == "validation" and steps["count"].max() > 1:
            traces.append(band(x, steps["min"].tolist(), steps["max"].tolist(), colour))
        traces.append(
            {
                "type": "scatter",
                "mode": "lines" if len(x) > 1 else "markers",
                "name": label(f"{split}: {name}", 44, 2),
                "x": x,
                "y": steps["mean"].tolist(),
                "line": {"color": colour, "dash": dash, "width": 2},
                "hoverinfo": "x+y",
            }
        )
    return traces


def progress(analysis: Analysis) -> Chart | None:
    trainings = Rows(analysis.table)
    seconds = np.nan_to_num(trainings.optional("seconds", 0.0))
    scored = trainings.complete & ~trainings.confirming
    if scored.sum() < 2 or not (seconds.any() or (trainings.trial >= 0).all()):
        return None
    order = np.argsort(trainings.trial, kind="stable")
    spent, title = np.arange(1.0, len(order) + 1), "trainings"
    if seconds.any():
        unit, size = next((u for u in _TIME_UNITS if seconds.sum() > 3 * u[1]), _TIME_UNITS[-1])
        spent, title = np.cumsum(seconds[order]) / size, f"training time, all workers ({unit})"
    merit = trainings.scores(analysis.table.column)[0][order]
    shown = merit * trainings.sign * analysis.units.scale
    data: list[Json] = []
    stages = (
        ("exploring", scored, {"color": FAINT}),
        ("confirming", trainings.complete & trainings.confirming, {"color": ORANGE, "symbol": "x"}),
    )
    for name, among, marker in stages:
        rows = np.flatnonzero(among[order])
        rows = rows[_spread(len(rows), _MOST_POINTS)]
        points: Json = {"type": "scatter", "mode": "markers", "marker": marker, "name": name}
        if len(rows):
            data.append(points | {"x": spent[rows].tolist(), "y": shown[rows].tolist()})
    rows = np.flatnonzero(scored[order])
    records = rows[np.unique(np.maximum.accumulate(merit[rows]), return_index=True)[1]]
    data.append(
        {
            "type": "scatter",
            "mode": "lines",
            "name": "best so far",
            "x": spent[[*records, rows[-1]]].tolist(),
            "y": shown[[*records, records[-1]]].tolist(),
            "line": {"color": BLUE, "shape": "hv", "width": 2},
        }
    )
    layout = legend_below(data, 300)
    layout["xaxis"] = {"title": {"text": title}, "rangemode": "tozero"}
    layout["yaxis"] = {"title": {"text": score_title(analysis)}}
    caption = sentences(
        "A point per complete training, in the order of their numbers.",
        f"{_MOST_POINTS:,} of {len(rows):,} are drawn." * (len(rows) > _MOST_POINTS),
    )
    return Chart("Best score against compute", caption, data, layout)


def _spread(count: int, most: int) -> list[int]:
    """At most `most` evenly spaced positions, the first and the last among them."""
    return [round(at) for at in np.linspace(0, count - 1, min(count, most)).tolist()]

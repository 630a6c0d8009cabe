"""Scores over time: within a training, and over the whole search."""

import numpy as np
import pandas as pd

from dropscout.analysis.results import Analysis, Score
from dropscout.analysis.statistics import Rows
from dropscout.analysis.wording import sentences
from dropscout.dashboards.figures.chart import Chart, Json, band, legend_below, score_title
from dropscout.dashboards.figures.colours import BLUE, FAINT, ORANGE, SERIES
from dropscout.dashboards.figures.text import label
from dropscout.dashboards.report import names

_COLOURS = (BLUE, ORANGE, *SERIES[2:])
_MOST_STEPS, _MOST_POINTS = 300, 1000
_TIME_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1))


def learning_curves(analysis: Analysis) -> Chart | None:
    curves, compared = analysis.table.curves, _compared(analysis)
    if curves is None or not compared:
        return None
    time = "epoch" if curves["epoch"].notna().all() else "step"
    data: list[Json] = []
    named = names(analysis, [score.configuration for score in compared])
    for score, name, colour in zip(compared, named, _COLOURS, strict=False):
        own = curves[curves["trial"].isin(score.trials)]
        if own["validation"].notna().any():
            # More dotted lines than two would hide the others.
            own = own if len(compared) <= 2 else own.assign(train=np.nan)
            data += _curves(own, time, name, colour, analysis.units.scale)
    if not data:
        return None
    layout = legend_below(data, 300)
    layout["xaxis"] = {"title": {"text": time}}
    layout["yaxis"] = {"title": {"text": score_title(analysis, "")}}
    banded = any("fill" in trace for trace in data)
    caption = sentences(
        "The configurations that the verdict compares.",
        "Lines are means over seeds, and bands span the seeds." * banded,
        f"{'A line without a band' if banded else 'Each line'} is one training, on one seed."
        * any(score.trainings == 1 for score in compared),
    )
    return Chart("Learning curves", caption, data, layout)


def _compared(analysis: Analysis) -> list[Score]:
    found = analysis.recommendation
    sides = [side for each in analysis.verdicts for side in (each.with_it, each.without)]
    scores = list(filter(None, (found.leader, found.baseline, *sides)))
    scores = scores or [each.score for each in found.contenders[:2]]
    return list({score.configuration: score for score in scores}.values())[: len(_COLOURS)]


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
                "name": label(f"{split}: {name}", 44),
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
        "A point per complete training, each on one seed, in the order of their numbers.",
        "The best of many is partly luck.",
        f"{_MOST_POINTS:,} of {len(rows):,} are drawn." * (len(rows) > _MOST_POINTS),
    )
    return Chart("Best score against compute", caption, data, layout)


def _spread(count: int, most: int) -> list[int]:
    """At most `most` evenly spaced positions, the first and the last among them."""
    return [round(at) for at in np.linspace(0, count - 1, min(count, most)).tolist()]

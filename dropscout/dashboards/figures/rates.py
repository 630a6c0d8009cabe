"""The score against the rate, a curve per placement."""

from collections.abc import Sequence

from dropscout.analysis.results import Analysis, Level, Response
from dropscout.analysis.wording import counted, sentences
from dropscout.dashboards.figures.chart import SYMBOLS, Chart, Json, band, legend_below, score_title
from dropscout.dashboards.figures.colours import FAINT, INK, MUTED, PAPER, SERIES
from dropscout.dashboards.figures.placements import about_level, rate_title, rates_of
from dropscout.dashboards.figures.text import label


def rate_curves(analysis: Analysis) -> Chart | None:
    rows = [row for row in analysis.ablation.placements if len(row.levels) > 1]
    if not rows:
        return None
    rates, baseline = rates_of(rows), analysis.ablation.baseline
    lines = [_line(analysis, response, rank, len(rows)) for rank, response in enumerate(rows)]
    # More bands than these two would overlap and be unreadable.
    bands = _band(analysis, rates_of(rows[:1]), rows[0].levels, SERIES[0])
    if baseline:
        ends, score = [rates[0], rates[-1]], baseline.band.estimate * analysis.units.scale
        flat: Json = {"type": "scatter", "mode": "lines", "name": "no dropout", "hoverinfo": "skip"}
        flat |= {"x": ends, "y": [score] * 2, "line": {"color": INK, "dash": "dash", "width": 1.5}}
        lines.insert(0, flat)
        bands += _band(analysis, ends, [baseline] * 2, MUTED)
    data = [*bands, *reversed(lines)]
    layout = legend_below(data, 300)
    layout["legend"]["traceorder"] = "normal"
    layout["xaxis"] = {"title": {"text": rate_title(rows)}, "tickvals": rates}
    layout["yaxis"] = {"title": {"text": score_title(analysis)}}
    caption = sentences(
        "The score to expect at each rate, by one model of all trainings.",
        f"A line per placement{', the best in colour' * (len(rows) > len(SERIES))}.",
        f"Bands are 95% intervals of the first line{' and of no dropout' * bool(baseline)}."
        * bool(bands),
        "A hollow point was trained once, on one seed."
        * any(at.trainings == 1 for row in rows[: len(SERIES)] for at in row.levels),
    )
    return Chart("Score against rate", caption, data, layout)


def _line(analysis: Analysis, response: Response, rank: int, count: int) -> Json:
    line: Json = {
        "type": "scatter",
        "name": label(response.name, 44, 6),
        "legendrank": rank + 1,
        "x": rates_of([response]),
        "y": [level.band.estimate * analysis.units.scale for level in response.levels],
        "hoverinfo": "text",
        "hovertext": [about_level(analysis, level) for level in response.levels],
    }
    if rank < len(SERIES):
        line |= {"mode": "lines+markers", "line": {"color": SERIES[rank], "width": 2}}
        fills = [PAPER if at.trainings == 1 else SERIES[rank] for at in response.levels]
        marker = {"color": fills, "line": {"color": SERIES[rank], "width": 1.5}}
        return line | {"marker": marker | {"symbol": SYMBOLS[rank], "size": 8}}
    line |= {"mode": "lines", "line": {"color": FAINT, "width": 1}, "legendgroup": "others"}
    others = counted(count - len(SERIES), "other placement")
    return line | {"name": others, "showlegend": rank == len(SERIES)}


def _band(
    analysis: Analysis, rates: Sequence[float], levels: Sequence[Level], colour: str
) -> list[Json]:
    if not all(level.band.bounded for level in levels):
        return []
    low = [level.band.low * analysis.units.scale for level in levels]
    high = [level.band.high * analysis.units.scale for level in levels]
    return [band(rates, low, high, colour)]

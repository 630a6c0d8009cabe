"""The score by placement and rate: as a heat map, and as a curve per placement."""

from collections.abc import Sequence

from dropscout.analysis.results import Analysis, Level, Response
from dropscout.analysis.statistics import Rows
from dropscout.analysis.wording import counted, plain, sentences, settings_name, sites_name
from dropscout.dashboards.figures.chart import (
    BETTER,
    FAINT,
    GRID,
    INK,
    MUTED,
    NEUTRAL,
    SERIES,
    SYMBOLS,
    WORSE,
    Chart,
    Json,
    band,
    hover,
    label,
    legend_below,
    score_title,
)

_LONGEST_NAME = 30
_ROW, _DOT_COLUMN, _CELL, _CHARACTER = 26, 15, 42, 6
_BARE = {"showgrid": False, "showline": False, "fixedrange": True, "ticks": ""}


def heat_map(analysis: Analysis) -> Chart | None:
    rows, baseline = analysis.ablation.placements, analysis.ablation.baseline
    if not rows:
        return None
    units, rates = analysis.units, _rates(rows)
    data = [_cells(analysis, rows, rates)]
    first = -1 if baseline else 0
    height = _ROW * (len(rows) - first)
    layout: Json = {
        "height": 56 + height,
        "xaxis": _ticks(list(map(plain, rates)))
        | {"side": "top", "title": {"text": _rate_title(rows)}},
        "yaxis": _ticks([label(row.name, _LONGEST_NAME, 1) for row in rows])
        | {"range": [len(rows) - 0.5, first - 0.5]},
    }
    if baseline:
        across = {"xref": "x domain", "x0": 0, "x1": 1, "y0": -1.46, "y1": -0.54}
        strip = {"type": "rect", "fillcolor": NEUTRAL, "opacity": 1, "line": {"width": 0}}
        text = f"no dropout: {_written(analysis, baseline)}"
        layout["shapes"] = [across | strip]
        layout["annotations"] = [
            {"xref": "x domain", "x": 0.5, "y": -1, "text": text, "font": {"size": 11}}
        ]
    labels_width = _text_width([row.name for row in rows])
    dotted = any(
        len(row.placement) > 1 and len(sites_name(row.placement)) > _LONGEST_NAME for row in rows
    )
    if dotted:
        sites = [s for s in analysis.table.sites if any(s in row.placement for row in rows)]
        labels_width = _DOT_COLUMN * len(sites) + 10
        share = labels_width / (labels_width + _CELL * max(3, len(rates)))
        above = max(48, 14 + _text_width(sites))
        data.append(_dots(rows, sites))
        layout["xaxis"]["domain"] = [share, 1]
        layout["yaxis"]["visible"] = False
        layout["xaxis2"] = _ticks([label(site, _LONGEST_NAME, 1) for site in sites])
        layout["xaxis2"] |= {"domain": [0, share * 0.97], "side": "top", "tickangle": -90}
        layout |= {"margin": {"t": above}, "height": above + 8 + height}
    caption = sentences(
        f"Cells hold {units.metric}{' in percent' * units.accuracy}"
        f"{' at the best settings' * bool(analysis.ablation.settings)}, the leader first.",
        f"Blue is better than {'no dropout' if baseline else 'the median'}, orange worse.",
        "Dark dots mark the sites of a placement." * dotted,
        _left_out(analysis),
    )
    return Chart("Placement by rate", caption, data, layout, labels_width + _CELL * len(rates))


def _cells(analysis: Analysis, rows: Sequence[Response], rates: Sequence[float]) -> Json:
    units, baseline = analysis.units, analysis.ablation.baseline
    grid = [
        [{float(at.value): at for at in row.levels}.get(rate) for rate in rates] for row in rows
    ]
    scores = [level.best.value for row in rows for level in row.levels]
    sign = 1 if units.maximize else -1
    centre = baseline.best.value if baseline else sorted(scores)[len(scores) // 2]
    leads = sorted(sign * (score - centre) for score in scores)
    # Bound the colour scale, so that outliers do not wash it out nor noise fill it.
    noise = baseline.band.high - baseline.band.estimate if baseline and baseline.band.bounded else 0
    reach = max(leads[-1], -leads[len(leads) // 4], noise, analysis.margin)

    def written(level: Level) -> str:
        text = _written(analysis, level)
        return f"<b>{text}</b>" if sign * (level.best.value - centre) == leads[-1] else text

    return {
        "type": "heatmap",
        "z": [[at and sign * (at.best.value - centre) * units.scale for at in row] for row in grid],
        "text": [[written(at) if at else "" for at in row] for row in grid],
        "texttemplate": "%{text}",
        "textfont": {"size": 11, "color": INK},
        "hovertext": [
            [_about(analysis, row.name, at) if at else "" for at in levels]
            for row, levels in zip(rows, grid, strict=True)
        ],
        "hoverinfo": "text",
        "hoverongaps": False,
        "colorscale": [[0, WORSE], [0.5, NEUTRAL], [1, BETTER]],
        "zmin": -reach * units.scale,
        "zmax": reach * units.scale,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }


def rate_curves(analysis: Analysis) -> Chart | None:
    rows = [row for row in analysis.ablation.placements if len(row.levels) > 1]
    if not rows:
        return None
    rates, baseline = _rates(rows), analysis.ablation.baseline
    lines = [_line(analysis, response, rank, len(rows)) for rank, response in enumerate(rows)]
    # More bands than these two would overlap and be unreadable.
    bands = _band(analysis, _rates(rows[:1]), rows[0].levels, SERIES[0])
    if baseline:
        ends, score = [rates[0], rates[-1]], baseline.band.estimate * analysis.units.scale
        flat: Json = {"type": "scatter", "mode": "lines", "name": "no dropout", "hoverinfo": "skip"}
        flat |= {"x": ends, "y": [score] * 2, "line": {"color": INK, "dash": "dash", "width": 1.5}}
        lines.insert(0, flat)
        bands += _band(analysis, ends, [baseline] * 2, MUTED)
    data = [*bands, *reversed(lines)]
    layout = legend_below(data, 300)
    layout["legend"]["traceorder"] = "normal"
    layout["xaxis"] = {"title": {"text": _rate_title(rows)}, "tickvals": rates}
    layout["yaxis"] = {"title": {"text": score_title(analysis)}}
    caption = sentences(
        "The score to expect at each rate, by one model of all trainings.",
        f"A line per placement{', the best in colour' * (len(rows) > len(SERIES))}.",
        f"Bands are 95% intervals of the first line{' and of no dropout' * bool(baseline)}."
        * bool(bands),
    )
    return Chart("Score against rate", caption, data, layout)


def _line(analysis: Analysis, response: Response, rank: int, count: int) -> Json:
    line: Json = {
        "type": "scatter",
        "name": label(response.name, 44, 2),
        "legendrank": rank + 1,
        "x": _rates([response]),
        "y": [level.band.estimate * analysis.units.scale for level in response.levels],
        "hoverinfo": "text",
        "hovertext": [_about(analysis, response.name, level) for level in response.levels],
    }
    if rank < len(SERIES):
        line |= {"mode": "lines+markers", "line": {"color": SERIES[rank], "width": 2}}
        return line | {"marker": {"symbol": SYMBOLS[rank], "size": 8}}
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


def _rates(placements: Sequence[Response]) -> list[float]:
    return sorted({float(level.value) for row in placements for level in row.levels})


def _left_out(analysis: Analysis) -> str:
    trainings, shown = (
        Rows(analysis.table),
        len({row.placement for row in analysis.ablation.placements}),
    )
    design = trainings.design
    count = len(set(design.site_sets[trainings.complete & (design.size > 0)].tolist()))
    return f"The best {shown} of {count:,} placements are drawn." * (count > shown)


def _ticks(names: Sequence[str]) -> Json:
    places = {"tickvals": list(range(len(names))), "range": [-0.5, len(names) - 0.5]}
    return _BARE | places | {"ticktext": names}


def _text_width(names: Sequence[str]) -> int:
    return _CHARACTER * min(_LONGEST_NAME, max(map(len, names)))


def _written(analysis: Analysis, level: Level) -> str:
    return analysis.units.score(level.best.value).removesuffix("%")


def _rate_title(placements: Sequence[Response]) -> str:
    return "dropout rate" + " (approximate)" * placements[0].binned


def _about(analysis: Analysis, placement: str, level: Level) -> str:
    best, varied = level.best, [response.name for response in analysis.ablation.settings]
    params = best.configuration.params
    return hover(
        placement + f" at {plain(level.value)}" * bool(level.value),
        f"{analysis.units.score(best.value)} from {counted(best.trainings, 'training')}",
        f"expected: {analysis.units.score(level.band.estimate)}",
        settings_name({name: params[name] for name in varied if name in params}),
    )


def _dots(rows: Sequence[Response], sites: Sequence[str]) -> Json:
    """Says which sites a placement has, where their names in a row would crowd out the cells."""
    on = [site in row.placement for row in rows for site in sites]
    return {
        "type": "scatter",
        "mode": "markers",
        "xaxis": "x2",
        "x": [column for _ in rows for column in range(len(sites))],
        "y": [row for row in range(len(rows)) for _ in sites],
        "marker": {"size": 10, "color": [INK if active else GRID for active in on]},
        "hoverinfo": "text",
        "hovertext": [label(site) for _ in rows for site in sites],
    }

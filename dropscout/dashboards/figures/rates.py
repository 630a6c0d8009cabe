"""The score by placement and rate: as a heat map, and as a curve per placement."""

from collections.abc import Sequence

from dropscout.analysis.results import Analysis, Level, Response
from dropscout.analysis.wording import counted, plain, sentences, settings_name
from dropscout.dashboards.figures.chart import (
    FAINT,
    GRID,
    INK,
    SERIES,
    SYMBOLS,
    WORSE_TO_BETTER,
    Chart,
    Json,
    band,
    hover,
    label,
    legend_below,
    score_title,
)

_LONGEST_NAME = 30
_ROW, _DOT_COLUMN, _CELL = 26, 15, 42


def heat_map(analysis: Analysis) -> Chart | None:
    placements, baseline = analysis.ablation.placements, analysis.ablation.baseline
    if not placements:
        return None
    units = analysis.units
    rows = (Response("no dropout", (baseline,), 0, False), *placements) if baseline else placements
    rates = sorted({float(level.value) for row in rows for level in row.levels})
    grid = [
        [{float(at.value): at for at in row.levels}.get(rate) for rate in rates] for row in rows
    ]
    scores = [level.best.value for row in rows for level in row.levels]
    sign = 1 if units.maximize else -1
    centre = baseline.best.value if baseline else sorted(scores)[len(scores) // 2]
    leads = sorted(sign * (score - centre) for score in scores)
    # A few ruinous cells must not bleach the rest, nor may mere noise look vivid.
    noise = baseline.band.high - centre if baseline and baseline.band.bounded else 0
    reach = max(leads[-1], -leads[len(leads) // 4], noise, analysis.margin)
    best = sign * max(sign * score for score in scores)

    def written(level: Level) -> str:
        text = units.score(level.best.value).removesuffix("%")
        return f"<b>{text}</b>" if level.best.value == best else text

    cells = {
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
        "colorscale": WORSE_TO_BETTER,
        "zmin": -reach * units.scale,
        "zmax": reach * units.scale,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    bare = {"showgrid": False, "showline": False, "fixedrange": True}
    layout: Json = {
        "height": 56 + _ROW * len(rows),
        "xaxis": bare
        | {"tickvals": list(range(len(rates))), "ticktext": list(map(plain, rates))}
        | {"side": "top", "title": {"text": _rate_title(placements)}},
        "yaxis": bare
        | {"tickvals": list(range(len(rows))), "range": [len(rows) - 0.5, -0.5]}
        | {"ticktext": [label(row.name, _LONGEST_NAME, 1) for row in rows]},
    }
    data, labels_width = [cells], 6 * min(_LONGEST_NAME, max(len(row.name) for row in rows))
    dotted = any(len(row.placement) > 1 and len(row.name) > _LONGEST_NAME for row in rows)
    if dotted:
        sites = [s for s in analysis.table.sites if any(s in row.placement for row in rows)]
        names = [label(site, _LONGEST_NAME, 1) for site in sites]
        labels_width = _DOT_COLUMN * len(sites) + 10
        share = labels_width / (labels_width + _CELL * len(rates))
        above = max(48, 14 + 6 * min(_LONGEST_NAME, max(map(len, sites))))
        data.append(_dots(rows, sites))
        layout["xaxis"]["domain"] = [share, 1]
        layout["yaxis"]["visible"] = False
        layout["xaxis2"] = bare | {"domain": [0, share * 0.97], "side": "top", "tickangle": -90}
        layout["xaxis2"] |= {"tickvals": list(range(len(sites))), "ticktext": names}
        layout["xaxis2"]["range"] = [-0.5, len(sites) - 0.5]
        layout |= {"margin": {"t": above}, "height": above + 8 + _ROW * len(rows)}
    caption = sentences(
        f"Cells hold {units.metric}{' in percent' * units.accuracy}"
        f"{' at the best settings' * bool(analysis.ablation.settings)}, best placement first.",
        f"Blue is better than {'no dropout' if baseline else 'the median'}, orange worse.",
        "Dark dots mark the sites of a placement." * dotted,
    )
    return Chart("Placement by rate", caption, data, layout, labels_width + _CELL * len(rates))


def rate_curves(analysis: Analysis) -> Chart | None:
    placements = [row for row in analysis.ablation.placements if len(row.levels) > 1]
    if not placements:
        return None
    scale, baseline = analysis.units.scale, analysis.ablation.baseline
    bands, lines = [], []
    for rank, response in enumerate(placements):
        rates = [float(level.value) for level in response.levels]
        line: Json = {
            "type": "scatter",
            "name": label(response.name, 44, 2),
            "x": rates,
            "y": [level.best.value * scale for level in response.levels],
            "hoverinfo": "text",
            "hovertext": [_about(analysis, response.name, level) for level in response.levels],
        }
        if rank < len(SERIES):
            line |= {"mode": "lines+markers", "line": {"color": SERIES[rank], "width": 2}}
            line |= {"marker": {"symbol": SYMBOLS[rank], "size": 8}, "legendgroup": str(rank)}
            if all(level.band.bounded for level in response.levels):
                around = _band(rates, response.levels, scale, SERIES[rank])
                bands.append(around | {"legendgroup": str(rank)})
        else:
            line |= {"mode": "lines", "line": {"color": FAINT, "width": 1}, "legendgroup": "others"}
            line |= {"name": counted(len(placements) - len(SERIES), "other placement")}
            line |= {"showlegend": rank == len(SERIES)}
        lines.append(line | {"legendrank": rank + 1})
    rates = sorted({float(level.value) for row in placements for level in row.levels})
    if baseline:
        ends = [rates[0], rates[-1]]
        flat: Json = {"type": "scatter", "mode": "lines", "name": "no dropout", "hoverinfo": "skip"}
        flat |= {"x": ends, "y": [baseline.best.value * scale] * 2}
        lines.insert(0, flat | {"line": {"color": INK, "dash": "dash", "width": 1.5}})
    data = [*bands, *reversed(lines)]
    layout = legend_below(data, 300)
    layout["legend"]["traceorder"] = "normal"
    layout["xaxis"] = {"title": {"text": _rate_title(placements)}, "tickvals": rates}
    layout["yaxis"] = {"title": {"text": score_title(analysis)}}
    caption = sentences(
        "A line per placement, the best in colour.",
        "Bands are 95% intervals of each score by itself." * bool(bands),
    )
    return Chart("Score against rate", caption, data, layout)


def _band(rates: Sequence[float], levels: Sequence[Level], scale: float, colour: str) -> Json:
    low, high = ([getattr(at.band, end) * scale for at in levels] for end in ("low", "high"))
    return band(rates, low, high, colour)


def _rate_title(placements: Sequence[Response]) -> str:
    return "dropout rate" + " (approximate)" * placements[0].binned


def _about(analysis: Analysis, placement: str, level: Level) -> str:
    best, varied = level.best, [response.name for response in analysis.ablation.settings]
    params = best.configuration.params
    return hover(
        placement + f" at {plain(level.value)}" * bool(level.value),
        f"{analysis.units.score(best.value)} from {counted(best.trainings, 'training')}",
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

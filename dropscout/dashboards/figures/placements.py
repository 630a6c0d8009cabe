"""The score by placement and rate, as a heat map."""

from collections.abc import Sequence
from dataclasses import replace

from dropscout.analysis.results import Analysis, Level, Response, Score
from dropscout.analysis.statistics import Rows
from dropscout.analysis.wording import counted, plain, sentences, settings_name
from dropscout.dashboards.figures.cells import (
    Cell,
    Shading,
    about_scores,
    cell_width,
    cells,
    outline,
    ticks,
    written,
)
from dropscout.dashboards.figures.chart import Chart, Json, pick_name
from dropscout.dashboards.figures.colours import GRID, INK, NEUTRAL
from dropscout.dashboards.figures.text import (
    LINE_HEIGHT,
    endings,
    hover,
    label,
    line_count,
    text_width,
)
from dropscout.spaces.labels import LONGEST_LABEL

_NAME_WIDTH, _NAME_LINES = 22, 3
_ROW, _DOT_COLUMN = 26, 15


def heat_map(analysis: Analysis, compared: Sequence[Analysis] = ()) -> Chart | None:
    """Its colours mean the same as those of the `compared` studies of its metric."""
    rows, baseline = analysis.ablation.placements, analysis.ablation.baseline
    if not rows:
        return None
    units, rates, scores = analysis.units, rates_of(rows), _scores(analysis)
    alike = [s for s in compared if s.units.metric == units.metric and s.ablation.placements]
    reach = max(Shading.of(study, _scores(study)).reach for study in alike or [analysis])
    shading = replace(Shading.of(analysis, scores), reach=reach)
    grid = [
        {float(at.value): Cell(at.best, about_level(analysis, at)) for at in row.levels}
        for row in rows
    ]
    data = [cells(analysis, [list(map(row.get, rates)) for row in grid], shading)]
    names = [label(row.name, _NAME_WIDTH, 2 * _NAME_LINES) for row in rows]
    dotted = any(
        len(row.placement) > 1 and line_count(name) > _NAME_LINES
        for row, name in zip(rows, names, strict=True)
    )
    first = -1 if baseline else 0
    row_height = _ROW if dotted else max(_ROW, 2 + LINE_HEIGHT * max(map(line_count, names)))
    height, names_width = row_height * (len(rows) - first), 20 + text_width(*names)
    layout: Json = {
        "height": 56 + height,
        "xaxis": ticks(list(map(plain, rates)))
        | {"side": "top", "title": {"text": rate_title(rows)}},
        "yaxis": ticks(names) | {"range": [len(rows) - 0.5, first - 0.5]},
        "shapes": [],
    }
    picked = bool(analysis.recommendation.configuration.dropout)
    if picked:
        layout["shapes"].append(outline(rates.index(float(rows[0].reference)), 0))
    if baseline:
        strip = {"type": "rect", "xref": "x domain", "x0": 0, "x1": 1, "y0": -1.46, "y1": -0.54}
        line = {"color": INK, "width": 0 if picked else 2}
        layout["shapes"].append(strip | {"fillcolor": NEUTRAL, "opacity": 1, "line": line})
        text = f"no dropout: {written(analysis, baseline.best)}"
        layout["annotations"] = [
            {"xref": "x domain", "x": 0.5, "y": -1, "text": text, "font": {"size": 11}}
        ]
        scores.append(baseline.best)
    cells_width = cell_width(analysis, scores) * max(3, len(rates))
    if dotted:
        sites = [s for s in analysis.table.sites if any(s in row.placement for row in rows)]
        names = [label(name, LONGEST_LABEL, 1) for name in endings(map(units.site, sites))]
        names_width, above = _DOT_COLUMN * len(sites) + 10, max(48, 14 + text_width(*names))
        share = names_width / (names_width + cells_width)
        data.append(_dots(rows, sites))
        layout["xaxis"]["domain"] = [share, 1]
        layout["yaxis"]["visible"] = False
        layout["xaxis2"] = ticks(names) | {"domain": [0, share * 0.97], "side": "top"}
        layout["xaxis2"]["tickangle"] = -90
        layout |= {"margin": {"t": above}, "height": above + 8 + height}
    mixed = rows[0].name != units.sites(rows[0].placement)
    caption = sentences(
        f"Mean {units.metric}{' in percent' * units.accuracy}"
        f"{', at the best settings tried' * bool(analysis.ablation.settings)}.",
        f"Outlined: {pick_name(analysis)}." * (picked or bool(baseline)),
        f"The first placement is {rows[0].name}, under the rate nearest to their mean." * mixed,
        shading.legend,
        "The studies share this scale." * (len(alike) > 1),
        "Solid dots mark the sites of a placement." * dotted,
        about_scores(analysis, scores),
        _left_out(analysis),
    )
    return Chart("Placement by rate", caption, data, layout, names_width + cells_width)


def rates_of(placements: Sequence[Response]) -> list[float]:
    return sorted({float(level.value) for row in placements for level in row.levels})


def rate_title(placements: Sequence[Response]) -> str:
    return "dropout rate" + " (approximate)" * any(row.binned for row in placements)


def about_level(analysis: Analysis, level: Level) -> str:
    best, varied = level.best, [response.name for response in analysis.ablation.settings]
    params = best.configuration.params
    return hover(
        analysis.units.dropout(best.configuration),
        f"{analysis.units.score(best.value)} from {counted(best.trainings, 'training')}",
        f"expected: {analysis.units.score(level.band.estimate)}",
        settings_name({name: params[name] for name in varied if name in params}),
    )


def _scores(analysis: Analysis) -> list[Score]:
    return [level.best for row in analysis.ablation.placements for level in row.levels]


def _left_out(analysis: Analysis) -> str:
    trainings = Rows(analysis.table)
    design, shown = trainings.design, len({row.placement for row in analysis.ablation.placements})
    count = len(set(design.site_sets[trainings.complete & (design.size > 0)].tolist()))
    return f"{shown} of {count:,} placements are drawn, the best first." * (count > shown)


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

"""What all figures share: their type, their axes' titles and their common marks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import Units
from dropscout.dashboards.figures.colours import FAINT, GRID, INK, MUTED, PAPER
from dropscout.dashboards.figures.text import LINE_HEIGHT, label, line_count

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Json = dict[str, Any]

SAVED_WIDTH = 640
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down")

_AXIS = {
    "automargin": True,
    "gridcolor": GRID,
    "linecolor": FAINT,
    "zeroline": False,
    # 31,200 and not 31.2k.
    "exponentformat": "e",
    "minexponent": 7,
    "separatethousands": True,
    "tickfont": {"size": 11},
    "title": {"font": {"size": 12, "color": MUTED}, "standoff": 8},
}
_TEMPLATE = {
    "layout": {
        "font": {"family": "Arial, Helvetica, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "xaxis": _AXIS | {"showline": True},
        "yaxis": _AXIS | {"ticklabelstandoff": 6},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": PAPER, "align": "left", "font": {"color": INK}},
        "annotationdefaults": {"showarrow": False},
        "legend": {"font": {"size": 11}, "orientation": "h"},
    }
}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    data: Sequence[Json]
    layout: Json
    """Has a `height`; the width is that of whatever shows it."""
    least_width: int = 0
    """In pixels. A narrower screen scrolls."""

    def json(self) -> Json:
        margin = {"l": 8, "r": 8, "t": 8, "b": 8} | self.layout.get("margin", {})
        layout = {"template": _TEMPLATE, "showlegend": False} | self.layout | {"margin": margin}
        return {"data": list(self.data), "layout": layout}

    def figure(self) -> Figure:
        from plotly.graph_objects import Figure

        plain = self.json()
        if self.least_width > SAVED_WIDTH:
            plain["layout"]["width"] = self.least_width
        return Figure(plain)


def pick_name(analysis: Analysis) -> str:
    guess = analysis.recommendation.verdict == "inconclusive"
    return "the best guess" if guess else "the recommendation"


def score_title(analysis: Analysis, column: str | None = None, width: int = 40) -> str:
    units, column = analysis.units, analysis.table.column if column is None else column
    name = f"{column} {units.metric}" if column in ("validation", "test") else units.metric
    name = units.metric if column == units.metric else name
    unit = " (%)" if units.accuracy else "" if units.maximize else " (lower is better)"
    return label(name + unit, width, 2)


def gain_title(units: Units, prefix: str = "") -> str:
    name = f"{prefix}{'gain' if units.maximize else 'reduction'} in {units.metric}"
    return label(name + " (points)" * units.accuracy, 28, 2)


def error_bars(intervals: Sequence[Interval], scale: float) -> Json:
    return {
        "array": [(at.high - at.estimate) * scale if at.bounded else None for at in intervals],
        "arrayminus": [(at.estimate - at.low) * scale if at.bounded else None for at in intervals],
        "thickness": 1.5,
        "width": 0,
    }


def band(x: Sequence[float], low: Sequence[float], high: Sequence[float], colour: str) -> Json:
    return {
        "type": "scatter",
        "mode": "none",
        "x": [*x, *reversed(x)],
        "y": [*low, *reversed(high)],
        "fill": "toself",
        "fillcolor": colour,
        "opacity": 0.14,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def rule(axis: str, at: float, across: str, **line: Any) -> Json:
    """A line at a value of `axis`, over the whole length of the axis `across`."""
    own, other = axis[0], across[0]
    shape = {f"{own}ref": axis, f"{own}0": at, f"{own}1": at}
    shape |= {f"{other}ref": f"{across} domain", f"{other}0": 0, f"{other}1": 1}
    return shape | {"type": "line", "opacity": 1, "line": {"color": MUTED, "width": 1} | line}


def stripe(first: float, last: float) -> Json:
    """A faint ground behind these rows."""
    shape = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": first - 0.5, "y1": last + 0.5}
    return shape | {"fillcolor": MUTED, "opacity": 0.07, "line": {"width": 0}, "layer": "below"}


def legend_below(traces: Sequence[Json], plot_height: int) -> Json:
    """The layout for a legend that fits a phone: one row if that is short, else a column."""
    names = [trace["name"] for trace in traces if trace.get("showlegend", True)]
    in_a_row = sum(len(name) + 8 for name in names) <= 56
    lines = [1] if in_a_row else map(line_count, names)
    below = 56 + sum(5 + LINE_HEIGHT * count for count in lines)
    place = {"x": 0, "y": -46 / plot_height, "yanchor": "top"}
    return {
        "showlegend": True,
        "legend": place | {"orientation": "h" if in_a_row else "v", "tracegroupgap": 0},
        "margin": {"b": below},
        "height": plot_height + below,
    }

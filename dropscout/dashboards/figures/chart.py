"""What all figures share: their type, their colours, and how text and scores get into them."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import Units

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Json = dict[str, Any]

INK, MUTED, FAINT, GRID = "#1c2430", "#5b6675", "#b4bcc8", "#e9ecf1"
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE = "#0072b2", "#d55e00"
SERIES = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down")
# Both ends are light enough for dark text.
WORSE, NEUTRAL, BETTER = "#ee9a55", "#f4f5f6", "#5aa9dc"
LINE_HEIGHT = 15

_AXIS = {
    "automargin": True,
    "gridcolor": GRID,
    "linecolor": FAINT,
    "zeroline": False,
    "tickfont": {"size": 11},
    "title": {"font": {"size": 12, "color": MUTED}, "standoff": 8},
}
_TEMPLATE = {
    "layout": {
        "font": {"family": "Arial, Helvetica, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS | {"showline": True},
        "yaxis": _AXIS | {"ticklabelstandoff": 6},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": INK}},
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

    def figure(self) -> "Figure":
        from plotly.graph_objects import Figure

        return Figure(self.json())


def label(text: str, width: int = 60, lines: int = 4) -> str:
    """Wrapped, shortened to `lines`, and escaped: Plotly reads tags, and TeX between dollars."""
    words = " ".join(_abridged(word, width) for word in text.split())
    wrapped = textwrap.wrap(words, width, break_on_hyphens=False)
    if len(wrapped) > lines:
        wrapped[lines - 1 :] = ["…" + words[1 - width :]]
    return "<br>".join(html.escape(line, quote=False).replace("$", "&#36;") for line in wrapped)


def _abridged(path: str, width: int) -> str:
    """Shortens each part of a dotted path, as layers may differ only in a number in the middle."""
    parts, short = path.split("."), path
    for most in range(width, 3, -1):
        if len(short) <= width:
            break
        short = ".".join(p if len(p) <= most else f"{p[: most - 2]}…{p[-1]}" for p in parts)
    return short


def line_count(labelled: str) -> int:
    return labelled.count("<br>") + 1


def hover(*lines: str) -> str:
    return "<br>".join(label(line, 44, 8) for line in lines if line)


def translucent(colour: str, opacity: float) -> str:
    return f"rgba({', '.join(map(str, _channels(colour)))}, {opacity})"


def shade(strength: float) -> str:
    """`WORSE` at -1, `NEUTRAL` at 0 and `BETTER` at 1."""
    ends = zip(_channels(NEUTRAL), _channels(BETTER if strength > 0 else WORSE), strict=True)
    return "#" + bytes(round(pale + abs(strength) * (full - pale)) for pale, full in ends).hex()


def _channels(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])


def score_title(analysis: Analysis, column: str | None = None, width: int = 40) -> str:
    units, column = analysis.units, analysis.table.column if column is None else column
    name = f"{column} {units.metric}" if column in ("validation", "test") else units.metric
    name = units.metric if column == units.metric else name
    unit = " (%)" if units.accuracy else "" if units.maximize else " (lower is better)"
    return label(name + unit, width, 2)


def gain_name(units: Units) -> str:
    return f"{'gain' if units.maximize else 'reduction'} in {units.metric}"


def gain_title(units: Units, prefix: str = "") -> str:
    return label(prefix + gain_name(units) + " (points)" * units.accuracy, 28, 2)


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
        "fillcolor": translucent(colour, 0.12),
        "hoverinfo": "skip",
        "showlegend": False,
    }


def rule(axis: str, at: float, across: str, **line: Any) -> Json:
    """A line at a value of `axis`, over the whole length of the axis `across`."""
    own, other = axis[0], across[0]
    shape = {f"{own}ref": axis, f"{own}0": at, f"{own}1": at}
    shape |= {f"{other}ref": f"{across} domain", f"{other}0": 0, f"{other}1": 1}
    return shape | {"type": "line", "opacity": 1, "line": {"color": MUTED, "width": 1} | line}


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

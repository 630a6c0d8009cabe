"""A figure of intervals in LaTeX's own `picture`, which needs no package and no other file."""

import math
import textwrap

from dropscout.analysis.wording import plain
from dropscout.dashboards.formats.latex_text import prose
from dropscout.dashboards.report import Intervals

# In points.
_LABELS, _PLOT, _ROW, _AXIS = 190, 220, 22, 28
_LINE, _MOST_TICKS = 40, 6


def figure(block: Intervals) -> str:
    low = min(0, *(found.low for _, found in block.rows))
    high = max(0, *(found.high for _, found in block.rows))
    span, top = high - low or 1, _AXIS + _ROW * len(block.rows)

    def x(value: float) -> float:
        return _LABELS + _PLOT * (value - low) / span

    axis = [
        _put(_LABELS, _AXIS, rf"\rule{{{_PLOT}pt}}{{0.4pt}}"),
        _put(x(0), _AXIS, rf"\rule{{0.4pt}}{{{top - _AXIS}pt}}"),
        _put(_LABELS + _PLOT / 2, 5, _label(block.axis, "c")),
    ]
    for tick in _ticks(low, low + span):
        axis.append(_put(x(tick), _AXIS - 3, r"\rule{0.4pt}{3pt}"))
        axis.append(_put(x(tick), _AXIS - 9, _label(plain(tick), "c")))
    rows = []
    for at, (name, found) in enumerate(block.rows):
        y = top - _ROW * (at + 0.5)
        rows.append(
            _put(_LABELS - 10, y, _label(name, "r"))
            + _put(x(found.low), y - 0.5, rf"\rule{{{x(found.high) - x(found.low):.1f}pt}}{{1pt}}")
            + _put(x(found.estimate), y, r"\circle*{4}")
        )
    return "\n".join(
        [
            r"\begin{figure}[!ht]\centering\small\setlength{\unitlength}{1pt}",
            rf"\begin{{picture}}({_LABELS + _PLOT},{top})",
            "".join(axis),
            *rows,
            r"\end{picture}",
            rf"\caption{{{prose(block.caption)}}}",
            r"\end{figure}",
        ]
    )


def _put(x: float, y: float, content: str) -> str:
    return rf"\put({x:.1f},{y:.1f}){{{content}}}"


def _label(text: str, side: str) -> str:
    lines = textwrap.wrap(text, _LINE, max_lines=2, placeholder="...", break_on_hyphens=False)
    stacked = r"\\".join(prose(line).replace(" ", "~") for line in lines)
    return rf"\makebox(0,0)[{side}]{{\shortstack[{side}]{{{stacked}}}}}"


def _ticks(low: float, high: float) -> list[float]:
    least = (high - low) / _MOST_TICKS
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= least)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]

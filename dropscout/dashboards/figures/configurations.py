"""Each configuration's mean score against one site or setting, or against two."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dropscout.analysis.results import Analysis, Score
from dropscout.analysis.statistics import Rows, Trained
from dropscout.analysis.wording import counted, plain, sentences, settings_name
from dropscout.dashboards.figures.cells import (
    Cell,
    Shading,
    about_scores,
    cells,
    outline,
    ticks,
)
from dropscout.dashboards.figures.chart import Chart, Json, pick_name, score_title
from dropscout.dashboards.figures.colours import BLUE, INK
from dropscout.dashboards.figures.text import LINE_HEIGHT, hover, label, line_count, text_width
from dropscout.spaces.columns import RATE_PREFIX
from dropscout.spaces.values import is_number

_MOST_LEVELS, _BINS = 12, 6
_ROW, _CELL = 32, 64
_UNSET = "does not apply"


class Configurations:
    """An axis is a column of the trial table: `dropout.<site>`, or a setting."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, table, units = analysis, analysis.table, analysis.units
        trained = Trained.of(Rows(table))
        self._scores = [trained.shown(row) for row in np.argsort(-trained.observed, kind="stable")]
        """The best first."""
        found = analysis.recommendation.configuration
        self._recommended = next((s for s in self._scores if s.configuration == found), None)
        sites = sorted(table.sites, key=lambda site: site not in found.dropout)
        names = {RATE_PREFIX + site: f"rate at {units.site(site)}" for site in sites}
        self.axes = {
            axis: name
            for axis, name in (names | {key: key for key in table.params}).items()
            if len({repr(value) for value in self._values(axis) if value is not _UNSET}) > 1
        }
        """The name of each that varies, the recommended sites first."""

    @property
    def recommended_trials(self) -> tuple[int, ...]:
        return self._recommended.trials if self._recommended else ()

    def chosen_axes(self, x: str | None, y: str | None) -> tuple[str | None, str | None]:
        """Those asked for, where they exist and differ, and else the first ones."""
        x = x if x in self.axes else next(iter(self.axes), None)
        others = [axis for axis in self.axes if axis != x]
        return x, y if y in others else next(iter(others), None)

    def charts(self, x: str | None, y: str | None) -> dict[str, Chart]:
        if x is None:
            return {}
        return {"slice": self._slice(x)} | ({"pair": self._pair(x, y)} if y else {})

    def _values(self, axis: str) -> list[Any]:
        each = (score.configuration for score in self._scores)
        if axis in self._analysis.table.params:
            return [configuration.params.get(axis, _UNSET) for configuration in each]
        return [at.dropout.get(axis.removeprefix(RATE_PREFIX), 0.0) for at in each]

    def _about(self, score: Score) -> str:
        units, params = self._analysis.units, score.configuration.params
        return hover(
            units.dropout(score.configuration) if self._analysis.table.sites else "",
            settings_name({key: value for key, value in params.items() if key in self.axes}),
            f"{units.score(score.value)} from {counted(score.trainings, 'training')}",
        )

    def _slice(self, axis: str) -> Chart:
        analysis, least_width = self._analysis, 0
        every = zip(self._scores, self._values(axis), strict=True)
        scores, values = zip(*(pair for pair in every if pair[1] is not _UNSET), strict=True)
        positions: Sequence[float] = values
        if _is_continuous(values) and all(map(is_number, values)):
            across: Json = {"type": "log" if is_wide(values) else "linear"}
            across["minorloglabels"] = "complete"
        else:
            positions, names = _levels(values)
            labels = [label(name, 14, 4) for name in names]
            across = ticks(labels) | {"showline": True, "tickangle": 0}
            least_width = 70 + len(labels) * (10 + text_width(*labels))
        others = [row for row, score in enumerate(scores) if score is not self._recommended]
        groups: dict[str, tuple[list[int], Json]] = {
            "several trainings": ([row for row in others if scores[row].trainings > 1], {}),
            "one training": (
                [row for row in others if scores[row].trainings == 1],
                {"symbol": "circle-open"},
            ),
            pick_name(analysis): (
                [row for row, score in enumerate(scores) if score is self._recommended],
                {"symbol": "star", "size": 15, "color": INK},
            ),
        }
        data = [
            {
                "type": "scatter",
                "mode": "markers",
                "name": name,
                "x": [positions[row] for row in rows],
                "y": [scores[row].value * analysis.units.scale for row in rows],
                "marker": {"color": BLUE, "size": 8} | marker,
                "hoverinfo": "text",
                "hovertext": [self._about(scores[row]) for row in rows],
            }
            for name, (rows, marker) in groups.items()
            if rows
        ]
        legend = {"x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}
        layout: Json = {"height": 380, "showlegend": True, "legend": legend}
        layout["xaxis"] = across | {"title": {"text": label(self.axes[axis], 50, 2)}}
        layout["yaxis"] = {"title": {"text": score_title(analysis)}}
        caption = sentences(
            "A point per configuration, at the mean of its trainings.",
            "Those to which the setting does not apply are left out."
            * (len(scores) < len(self._scores)),
        )
        return Chart(f"Score by {self.axes[axis]}", caption, data, layout, least_width)

    def _pair(self, x: str, y: str) -> Chart:
        (columns, across), (rows, down) = _levels(self._values(x)), _levels(self._values(y))
        grid: list[list[Cell | None]] = [[None] * len(across) for _ in down]
        shapes = []
        for score, row, column in zip(self._scores, rows, columns, strict=True):
            if grid[row][column] is None or score is self._recommended:
                grid[row][column] = Cell(score, self._about(score))
            if score is self._recommended:
                shapes.append(outline(column, row))
        shown = [cell.score for row in grid for cell in row if cell]
        shading = Shading.of(self._analysis, shown)
        across = [label(name, 10, 3) for name in across]
        down = [label(name, 20, 3) for name in down]
        row_height = max(_ROW, 4 + LINE_HEIGHT * max(map(line_count, down)))
        layout = {
            "height": 100 + LINE_HEIGHT * max(map(line_count, across)) + row_height * len(down),
            "xaxis": ticks(across)
            | {"title": {"text": label(self.axes[x], 50, 2)}, "tickangle": 0},
            "yaxis": ticks(down) | {"title": {"text": label(self.axes[y], 5 * len(down) + 8)}},
            "shapes": shapes,
        }
        caption = sentences(
            "Each cell has the highest mean among its configurations.",
            f"The outlined one has that of {pick_name(self._analysis)}." * bool(shapes),
            shading.legend,
            about_scores(self._analysis, shown),
        )
        title = f"Score by {self.axes[x]} and {self.axes[y]}"
        data = [cells(self._analysis, grid, shading)]
        return Chart(title, caption, data, layout, 60 + text_width(*down) + _CELL * len(across))


def is_wide(numbers: Sequence[float]) -> bool:
    """Whether they suit a logarithmic axis."""
    return 0 < min(numbers) <= max(numbers) / 10


def _is_continuous(values: Iterable[Any]) -> bool:
    return len(set(filter(is_number, values))) > _MOST_LEVELS


def _levels(values: Sequence[Any]) -> tuple[list[int], list[str]]:
    """Each value's position, and the name of each position. Many numbers go into ranges."""
    numbers = sorted(set(filter(is_number, values)))
    groups = [[number] for number in numbers]
    if _is_continuous(numbers):
        ranges = np.array_split([number for number in numbers if number], _BINS)
        groups = sorted([[0]] * (0 in numbers) + [group.tolist() for group in ranges])
    spans = {
        number: " to ".join(dict.fromkeys(map(plain, (group[0], group[-1]))))
        for group in groups
        for number in group
    }
    named = [spans[value] if is_number(value) else plain(value) for value in values]
    names = [*dict.fromkeys(spans.values()), *sorted(set(named) - set(spans.values()))]
    return list(map(names.index, named)), names

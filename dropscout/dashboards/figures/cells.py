"""What heat maps share: cells that hold a score, and the scale of their colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from dropscout.analysis.results import Analysis, Score
from dropscout.analysis.wording import sentences
from dropscout.dashboards.figures.chart import Json
from dropscout.dashboards.figures.colours import BETTER, INK, NEUTRAL, WORSE
from dropscout.dashboards.figures.text import text_width


@dataclass(frozen=True)
class Cell:
    score: Score
    about: str
    """Its hover text, ready for Plotly."""


@dataclass(frozen=True)
class Shading:
    """`reach` and leads are differences as they are shown: in points, for an accuracy."""

    analysis: Analysis
    centre: float
    reach: float
    """The lead that gets the full colour."""

    @classmethod
    def of(cls, analysis: Analysis, scores: Sequence[Score]) -> Self:
        baseline = analysis.ablation.baseline if analysis.table.sites else None
        values = sorted(score.value for score in scores)
        centre = baseline.best.value if baseline else values[len(values) // 2]
        leads = sorted(map(cls(analysis, centre, 0).lead, scores))
        # Bound the scale, so that outliers do not wash it out nor noise fill it.
        band = baseline and baseline.band
        noise = band.high - band.estimate if band and band.bounded else 0
        least = max(noise, analysis.margin) * analysis.units.scale
        return cls(analysis, centre, max(leads[-1], -leads[len(leads) // 4], least) or 1)

    def lead(self, score: Score) -> float:
        units = self.analysis.units
        return (score.value - self.centre) * (units.scale if units.maximize else -units.scale)

    @property
    def legend(self) -> str:
        units, centre = self.analysis.units, "the median"
        if self.analysis.ablation.baseline and self.analysis.table.sites:
            centre = "no dropout"
        full = units.amount(self.reach / units.scale)
        return f"Blue is better than {centre} and orange worse, fully so from {full}."


def cells(analysis: Analysis, grid: Sequence[Sequence[Cell | None]], shading: Shading) -> Json:
    return {
        "type": "heatmap",
        "z": [[at and shading.lead(at.score) for at in row] for row in grid],
        "text": [[written(analysis, at.score) if at else "" for at in row] for row in grid],
        "texttemplate": "%{text}",
        "textfont": {"size": 11, "color": INK},
        "hovertext": [[at.about if at else "" for at in row] for row in grid],
        "hoverinfo": "text",
        "hoverongaps": False,
        "colorscale": [[0, WORSE], [0.5, NEUTRAL], [1, BETTER]],
        "zmin": -shading.reach,
        "zmax": shading.reach,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }


def written(analysis: Analysis, score: Score) -> str:
    text = analysis.units.score(score.value).removesuffix("%")
    return f"<i>{text}</i>" if score.trainings == 1 else text


def cell_width(analysis: Analysis, scores: Sequence[Score]) -> int:
    texts = (analysis.units.score(score.value).removesuffix("%") for score in scores)
    return 10 + text_width("0.000", *texts)


def about_scores(analysis: Analysis, scores: Sequence[Score]) -> str:
    once = [score.trainings == 1 for score in scores]
    which = "Each score" if all(once) else "A score in italics"
    return sentences(
        "Scores are on the examples that the search used, not the verdict's held-out ones."
        * (analysis.recommendation.column == "reserved"),
        f"{which} comes from one training, on one seed, so it is partly luck." * any(once),
    )


def outline(column: int, row: int) -> Json:
    box = {"x0": column - 0.48, "x1": column + 0.48, "y0": row - 0.46, "y1": row + 0.46}
    return box | {"type": "rect", "opacity": 1, "line": {"color": INK, "width": 2}}


def ticks(names: Sequence[str]) -> Json:
    """An axis with a name at each whole number."""
    places = {"tickvals": list(range(len(names))), "range": [-0.5, len(names) - 0.5]}
    bare = {"showgrid": False, "showline": False, "fixedrange": True, "ticks": ""}
    return bare | places | {"ticktext": names}

"""What `run` and `report` return: an analysis that can draw and display itself."""

import html
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dropscout.analysis.results import Analysis
from dropscout.dashboards.figures import charts, save_images
from dropscout.dashboards.formats.html import page
from dropscout.dashboards.report import document, each_study

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Report(Analysis):
    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The Plotly figures that the study supports, by name. `save_figures` keeps changes."""
        drawn = charts(each_study(self)).items()
        return {name: chart.figure() for name, chart in drawn}

    def save_figures(self, folder: str | os.PathLike[str], image_format: str = "svg") -> list[Path]:
        """Write each of `figures` as `svg`, `pdf` or `png`. Needs the `images` extra."""
        return save_images(self.figures, Path(folder), image_format)

    def __repr__(self) -> str:
        return f"<Report of {self.table.name}. {self.recommendation.headline}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            '<iframe title="dropscout report" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 760px; border: 0" '
            f'srcdoc="{html.escape(page(self, document(self)))}"></iframe>'
        )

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
from dropscout.files import printable

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Report(Analysis):
    """What a study found. In a notebook it displays as the HTML report.

    Scores are in the metric's own units. A gain is positive when it is an improvement, and has an
    `estimate` and the `low` and `high` ends of its 95% interval.

    Attributes:
        recommendation: The `verdict` (`use_dropout`, `no_dropout` or `inconclusive`), the
            `configuration` to use, and the `gain` of the `leader` over the `baseline`.
        findings: For each `question`, its `answer` (`yes`, `no` or `open`), `summary`, `text` and
            `evidence`.
        ablation: What each site, pair of sites, rate and setting is worth.
        best_observed: The highest mean score of the exploration, which is partly luck.
        diagnostics: Reasons to read the results with care, each with a `kind` and a `text`.
        data_sizes: The best single site for each amount of training data, if there are several.
        margin: The smallest gain worth having.
        counts: The number of `complete`, `pruned` and `failed` trainings.
        others: The analysis of each further study.
        methods: A paragraph for a paper.
        table: The main study, whose `frame` has a row per training. `tables` has every study.
        figures: The Plotly figures, by name.

    Example:
        >>> import dropscout, pandas
        >>> trainings = {"dropout.mlp": [0, 0.2] * 3, "accuracy": [80.1, 84, 79.8, 84.2, 80, 83.9]}
        >>> found = dropscout.report(pandas.DataFrame(trainings)).recommendation
        >>> found.verdict, found.configuration.dropout
        ('use_dropout', {'mlp': 0.2})
    """

    @cached_property
    def figures(self) -> dict[str, Figure]:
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
            f'srcdoc="{html.escape(printable(page(self, document(self))))}"></iframe>'
        )

"""A report as one HTML file that needs no network."""

import base64
import gzip
import json
from functools import cache
from importlib.resources import files

import jinja2

from dropscout.analysis.findings import TITLES
from dropscout.analysis.results import Analysis
from dropscout.dashboards.figures import NEEDS, charts, gain_name
from dropscout.dashboards.formats.sortable_table import MOST_ROWS, trainings_table
from dropscout.dashboards.report import Document, each_study

_BESIDE = {
    "single_site": ("sites", "data_size"),
    "multi_site": ("placements", "interactions"),
    "rate_range": ("rates",),
    "model_size": ("model_size",),
}
"""The figures that stand beside a finding, for those that have any."""


def page(analysis: Analysis, report: Document) -> str:
    studies = each_study(analysis)
    drawn = charts(studies)
    data = {
        "figures": {name: chart.json() for name, chart in drawn.items()},
        "trainings": trainings_table(analysis),
    }
    return _template().render(
        analysis=analysis,
        title=report.title,
        sections={section.key: section for section in report.sections},
        charts=drawn,
        needs=NEEDS,
        gain_name=gain_name(analysis.units),
        beside=_BESIDE,
        titles=TITLES,
        trainings=len(analysis.table.frame),
        most_rows=MOST_ROWS,
        data=_packed(json.dumps(data).encode()),
        plotly=_plotly(),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dropscout.dashboards", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("report.html")


@cache
def _plotly() -> str:
    return _packed(files("plotly").joinpath("package_data/plotly.min.js").read_bytes())


def _packed(content: bytes) -> str:
    """Halves the file, and leaves no character that could end a script element."""
    return base64.b64encode(gzip.compress(content, compresslevel=1, mtime=0)).decode()

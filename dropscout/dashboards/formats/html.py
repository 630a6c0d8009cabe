"""A report as one HTML file that needs no network."""

import base64
import gzip
import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import jinja2

from dropscout.analysis.results import Analysis
from dropscout.dashboards.figures import DARK, Chart, charts, missing
from dropscout.dashboards.formats.sortable_table import MOST_ROWS, trainings_table
from dropscout.dashboards.report import Document, Table, each_study

_AFTER_A_DOT = re.compile(r"(?<=\w\.)(?=[a-z_]\w)")
_BESIDE = {
    "single_site": ("sites", "data_size"),
    "multi_site": ("placements", "interactions"),
    "rate_range": ("rates",),
    "model_size": ("model_size",),
    "settings": ("settings",),
}
"""The figures that go with a paragraph or a section, by its key."""


class Unplaced:
    """The figures that a page has yet to show, so that it shows each once."""

    def __init__(self, drawn: Mapping[str, Chart]) -> None:
        self._left = dict(drawn)

    def take(self, *names: str) -> dict[str, Chart]:
        return {name: self._left.pop(name) for name in names if name in self._left}

    def beside(self, key: str) -> dict[str, Chart]:
        if key == "studies":
            return self.take(key, *(name for name in self._left if name.startswith("placements_")))
        return self.take(*_BESIDE.get(key, ()))

    def beside_the_verdict(self) -> dict[str, Chart]:
        return self.take("model") or self.take("settings")

    def rest(self) -> dict[str, Chart]:
        return self.take(*self._left)


def page(analysis: Analysis, report: Document) -> str:
    drawn = charts(each_study(analysis))
    data = {
        "figures": {name: chart.json() for name, chart in drawn.items()},
        "dark": DARK,
        "trainings": trainings_table(analysis),
    }
    return rendered(
        "report.html",
        analysis=analysis,
        report=report,
        unplaced=Unplaced(drawn),
        missing=missing(analysis, drawn),
        trainings=len(analysis.table.frame),
        most_rows=MOST_ROWS,
        data=_packed(json.dumps(data).encode()),
        plotly=_packed_plotly(),
    )


def rendered(template: str, **facts: object) -> str:
    """A template of the assets, with every fact escaped."""
    return _templates().get_template(template).render(facts)


def plotly_script() -> bytes:
    return files("plotly").joinpath("package_data/plotly.min.js").read_bytes()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dropscout.dashboards", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["path_parts"] = _AFTER_A_DOT.split
    environment.tests["table"] = lambda block: isinstance(block, Table)
    return environment


@cache
def _packed_plotly() -> str:
    return _packed(plotly_script())


def _packed(content: bytes) -> str:
    """Halves the file, and leaves no character that could end a script element."""
    return base64.b64encode(gzip.compress(content, compresslevel=1, mtime=0)).decode()

"""A report as files, and as the object that Python callers get."""

from dropscout.dashboards.formats.display import Report
from dropscout.dashboards.formats.folder import export
from dropscout.dashboards.formats.follow_up import with_follow_up
from dropscout.dashboards.formats.html import Unplaced, page, plotly_script, rendered
from dropscout.dashboards.formats.markdown import markdown

__all__ = [
    "Report",
    "Unplaced",
    "export",
    "markdown",
    "page",
    "plotly_script",
    "rendered",
    "with_follow_up",
]

"""The figures of an analysis. Each is plain Plotly JSON, which is far quicker than its classes."""

from dropscout.dashboards.figures.chart import Chart
from dropscout.dashboards.figures.colours import DARK
from dropscout.dashboards.figures.configurations import Configurations, is_wide
from dropscout.dashboards.figures.gallery import charts, missing
from dropscout.dashboards.figures.images import check_format, save_images

__all__ = [
    "DARK",
    "Chart",
    "Configurations",
    "charts",
    "check_format",
    "is_wide",
    "missing",
    "save_images",
]

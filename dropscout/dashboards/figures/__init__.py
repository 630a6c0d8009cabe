"""The figures of an analysis. Each is plain Plotly JSON, which is far quicker than its classes."""

from dropscout.dashboards.figures.chart import gain_name
from dropscout.dashboards.figures.gallery import NEEDS, charts
from dropscout.dashboards.figures.images import check_format, save_images

__all__ = ["NEEDS", "charts", "check_format", "gain_name", "save_images"]

"""The Optuna dashboard, served read-only with our figures."""

from dropscout.dashboards.live.server import Dashboard

__all__ = ["Dashboard"]

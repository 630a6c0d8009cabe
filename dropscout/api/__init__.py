"""The verbs of the command line, for Python. Each imports only what it needs."""

from dropscout.api.reports import report
from dropscout.api.studies import (
    DEFAULT_PRESET,
    dashboard,
    init,
    plan,
    rerun,
    run,
    status,
)

__all__ = [
    "DEFAULT_PRESET",
    "dashboard",
    "init",
    "plan",
    "report",
    "rerun",
    "run",
    "status",
]

"""The verbs of the command line, for Python. Each imports only what it needs."""

from dropscout.api.reports import report
from dropscout.api.starting import DEFAULT_PRESET, init
from dropscout.api.studies import (
    dashboard,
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

"""Fits a study to its machines, and estimates what it will cost."""

from dropscout.search.resources.allocation import USABLE_SHARE, Allocation
from dropscout.search.resources.estimate import Plan, plan_study
from dropscout.search.resources.forecast import Forecast
from dropscout.search.resources.sizing import local_machine, preview, size_for

__all__ = [
    "USABLE_SHARE",
    "Allocation",
    "Forecast",
    "Plan",
    "local_machine",
    "plan_study",
    "preview",
    "size_for",
]

"""Fits a study to its machines, and estimates what it will cost."""

from dropscout.search.resources.allocation import Allocation, Node
from dropscout.search.resources.estimate import Plan, plan_study
from dropscout.search.resources.sizing import local_machine, preview, size_for

__all__ = ["Allocation", "Node", "Plan", "local_machine", "plan_study", "preview", "size_for"]

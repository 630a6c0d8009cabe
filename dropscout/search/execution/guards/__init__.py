"""Mistakes in a user's code that show only once it trains, most of them by comparing trainings."""

from dropscout.search.execution.guards.checking import Guards

__all__ = ["Guards"]

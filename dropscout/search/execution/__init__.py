"""Runs a study on Ray Tune, and repeats a recorded training."""

from dropscout.search.execution.driver import search
from dropscout.search.execution.replay import Rerun, replay

__all__ = ["Rerun", "replay", "search"]

"""What to train next and what to stop, as functions of the trainings on record."""

from dropscout.search.proposals.planner import Planner
from dropscout.search.proposals.pruning import should_prune

__all__ = ["Planner", "should_prune"]

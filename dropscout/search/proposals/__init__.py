"""What to train next and what to stop, as functions of the trainings on record."""

from dropscout.search.proposals.planner import Planner
from dropscout.search.proposals.pruning import Pruner

__all__ = ["Planner", "Pruner"]

"""Whether the score is one number whatever is trained."""

from dropscout.search.execution.guards.coverage import cover
from dropscout.search.execution.guards.seen import COARSE_TIES, Seen
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.space import Space
from dropscout.training.protocol import Metric

POOR = 0.5
"""A better score that never moves may be a saturated accuracy or error rate."""
CONFIGURATIONS = 3


class Constant:
    def __init__(self, space: Space, metric: Metric) -> None:
        self._space, self._metric = space, metric
        self._scores: set[float] = set()
        self._tried: list[Configuration] = []

    def add(self, new: Seen) -> str | None:
        if len(self._scores) > 1:
            return None
        self._scores |= {new.score, *new.curve}
        self._tried.append(new.configuration)
        if len(self._scores) > 1 or len(self._tried) < COARSE_TIES or not self._is_poor(new):
            return None
        is_covered = cover(self._space, self._tried, self._space.varied_keys())
        if len(set(self._tried)) < CONFIGURATIONS or not is_covered:
            return None
        return (
            f"All {len(self._tried)} trainings scored exactly {new.score:.6g}, so the score does "
            "not depend on what is trained. Score the model that was trained, check how the score "
            "is computed, and let errors be raised rather than return a number for them."
        )

    def _is_poor(self, new: Seen) -> bool:
        return new.score <= POOR if self._metric.maximize else new.score >= POOR

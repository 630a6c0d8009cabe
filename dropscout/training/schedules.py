"""Settings that change in the course of a training."""

import math
from dataclasses import dataclass

from dropscout.spaces.configuration import Configuration
from dropscout.spaces.recipe import faster_evaluations

HIGHEST_RATE = 0.99
"""A keep rate that decayed without any floor would end in a division by zero."""


@dataclass(frozen=True)
class Schedule:
    """A `step` is the number of updates done so far."""

    configuration: Configuration
    total_steps: int

    def l2(self, step: int) -> float:
        l2, ramp = (self.configuration.params[key] for key in ("l2", "l2_ramp"))
        if not ramp:
            return float(l2)
        return float(l2 / (1 + math.exp(8 - 16 * self._clock(step) / ramp)))

    def rates(self, step: int) -> dict[str, float]:
        """Under a ramp the keep rate decays exponentially from 1, through 1 - rate at its end."""
        rates, ramp = self.configuration.dropout, self.configuration.params["dropout_ramp"]
        if not ramp:
            return dict(rates)
        progress = self._clock(step) / ramp
        return {
            site: min(1 - (1 - rate) ** progress, max(rate, HIGHEST_RATE))
            for site, rate in rates.items()
        }

    def _clock(self, step: int) -> float:
        nominal: int = self.configuration.params["schedule_steps"]
        return step * nominal / self.total_steps if nominal else step


def evaluation_interval(
    configuration: Configuration, epoch_steps: int, best: float, maximize: bool
) -> int:
    """Steps from one evaluation to the next, given the best score so far."""
    passed = [
        steps
        for score, steps in faster_evaluations(configuration.params)
        if (best > score if maximize else best < score)
    ]
    return int(min([configuration.params["evaluate_every"] or epoch_steps, *passed]))

"""Settings that change in the course of a training."""

import math
from collections.abc import Mapping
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

    @property
    def changes_learning_rate(self) -> bool:
        params = self.configuration.params
        return bool(params["warmup"] or params["lr_decay"] != "none")

    @property
    def changes_l2(self) -> bool:
        return bool(self.configuration.params["l2_ramp"])

    @property
    def changes_rates(self) -> bool:
        return bool(self.configuration.params["dropout_ramp"] and self.configuration.dropout)

    def learning_share(self, step: int) -> float:
        """Of the optimizer's learning rate. Neither the first step nor the last is wasted at 0."""
        warmup, decay = self.configuration.params["warmup"], self.configuration.params["lr_decay"]
        rising = self._warmup_steps() if warmup else 0
        if step < rising:
            return (step + 1) / rising
        if decay == "none":
            return 1.0
        progress = (step - rising) / max(1, self.total_steps - rising)
        return 1 - progress if decay == "linear" else (1 + math.cos(math.pi * progress)) / 2

    def l2(self, step: int) -> float:
        l2, ramp = self.configuration.params["l2"], self.configuration.params["l2_ramp"]
        if not ramp:
            return float(l2)
        return float(l2 / (1 + math.exp(8 - 16 * self._clock(step) / ramp)))

    def rates(self, step: int) -> Mapping[str, float]:
        """Under a ramp the keep rate decays exponentially from 1, through 1 - rate at its end."""
        rates, ramp = self.configuration.dropout, self.configuration.params["dropout_ramp"]
        if not ramp:
            return rates
        progress = self._clock(step) / ramp
        return {
            site: min(1 - (1 - rate) ** progress, max(rate, HIGHEST_RATE))
            for site, rate in rates.items()
        }

    def notices(self) -> list[str]:
        """A sentence for each ramp that the training is too short to climb."""
        params, end = self.configuration.params, self._clock(self.total_steps)
        notices = [
            f"Training ends after {self.total_steps:,} steps, {end / params[key]:.1%} of the way "
            f"along {key}, so {what}; schedule_steps = {params[key]} fits the ramp to the training."
            for key, what in [
                ("dropout_ramp", "no site reaches its rate"),
                ("l2_ramp", "L2 never reaches its weight"),
            ]
            if end < params[key]
        ]
        if self._warmup_steps() > self.total_steps:
            notices.append(
                f"Training ends after {self.total_steps:,} steps, before its warmup does; "
                "a warmup below 1 is a share of the steps."
            )
        return notices

    def _warmup_steps(self) -> int:
        warmup: float = self.configuration.params["warmup"]
        return round(warmup * self.total_steps if warmup < 1 else warmup)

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

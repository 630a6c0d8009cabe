"""The trainings on record, arranged for the questions that proposals ask."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from dropscout.search.record import Training
from dropscout.spaces.configuration import Configuration

Pair = tuple[Configuration, int]
"""A configuration and a seed."""
TELLING_FAILURES = 3
"""Fewer, without a success, may be bad luck with seeds or machines."""


class History:
    def __init__(
        self, trainings: Sequence[Training], maximize: bool, inside: Callable[[Configuration], bool]
    ) -> None:
        self._sign = -1 if maximize else 1
        self.count = len(trainings)
        self.running = [t for t in trainings if t.state == "running"]
        self.look = max((training.look for training in trainings), default=1)
        self.explorations = [t for t in trainings if t.stage == "explore"]
        self.confirmations = [t for t in trainings if t.stage == "confirm"]
        self.results: dict[Configuration, list[Training]] = {}
        """The exploration of each configuration that is inside today's space."""
        for training in self.explorations:
            if inside(training.configuration):
                self.results.setdefault(training.configuration, []).append(training)
        last = self.explorations[-1].number if self.explorations else -1
        self.latest_confirmations = [t for t in self.confirmations if t.number > last]
        """Those since exploration last went on."""

    @cached_property
    def exploring(self) -> bool:
        return any(training.state == "running" for training in self.explorations)

    @cached_property
    def tuning_baseline(self) -> bool:
        return any(t.state == "running" and not t.configuration.dropout for t in self.explorations)

    @cached_property
    def packs(self) -> dict[Pair, int]:
        """The pack of every training."""
        return {(t.configuration, t.seed): t.pack for t in self.explorations + self.confirmations}

    @cached_property
    def losses(self) -> dict[Configuration, list[float]]:
        """Finished exploration scores, signed so that lower is better. A failure is infinite."""
        losses = {
            configuration: [self.loss(t) for t in trainings if t.state != "running"]
            for configuration, trainings in self.results.items()
        }
        return {configuration: values for configuration, values in losses.items() if values}

    @cached_property
    def mean_losses(self) -> dict[Configuration, float]:
        return {c: sum(values) / len(values) for c, values in self.losses.items()}

    @cached_property
    def ranked(self) -> list[Configuration]:
        """The configurations that have a result, best first."""
        return sorted(self.mean_losses, key=self.mean_losses.__getitem__)

    def always_fails(self, configuration: Configuration) -> bool:
        losses = self.losses.get(configuration, ())
        return len(losses) >= TELLING_FAILURES and min(losses) == math.inf

    def loss(self, training: Training) -> float:
        score = training.validation
        if training.state == "failed" or score is None or not math.isfinite(score):
            return math.inf
        return self._sign * score

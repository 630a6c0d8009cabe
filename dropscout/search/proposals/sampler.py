"""What sampling asks of a sampler."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dropscout.search.proposals.coordinates import Array, Pins
from dropscout.search.proposals.history import History
from dropscout.spaces.configuration import Configuration


@dataclass(frozen=True)
class Request:
    history: History
    mates: Sequence[Configuration]
    """Chosen for the same pack, and not yet on record."""
    pins: Pins
    needs_dropout: bool
    rng: np.random.Generator


class Sampler(ABC):
    learns = True
    """Whether results steer it, so that trainings in flight cost it something."""

    @abstractmethod
    def candidates(self, request: Request) -> Iterator[Array]:
        """Points that keep the pins, best first. The caller stops at the first that it can use."""

    def estimates(self, history: History) -> Mapping[Configuration, float]:
        """The loss to expect of each explored configuration, on any scale."""
        return history.mean_losses

    def contenders(self, history: History, among: Sequence[Configuration]) -> list[Configuration]:
        """Those of `among` for which another seed is worth more than a new configuration."""
        return []

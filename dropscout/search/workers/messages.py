"""What the driver and its workers say to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dropscout.training.protocol import Evaluation, Failure, Outcome, Pack


@dataclass(frozen=True)
class Assignment:
    pack: Pack
    checkpoint: bytes | None
    checkpoint_seconds: float
    prunable: bool
    """Whether the worker waits for the pruner after each evaluation."""


@dataclass(frozen=True)
class Ready:
    handle: Any
    """The worker's Ray actor."""
    place: str
    """Its node and GPU."""
    environment: Mapping[str, Any]


@dataclass(frozen=True)
class Evaluated:
    evaluations: Mapping[int, Evaluation]


@dataclass(frozen=True)
class Finished:
    member: int
    outcome: Outcome


@dataclass(frozen=True)
class Checkpointed:
    checkpoint: bytes


@dataclass(frozen=True)
class Ended:
    failure: Failure | None = None


Event = Ready | Evaluated | Finished | Checkpointed | Ended


# Tune formats every result for its debug log, which would take seconds for a checkpoint.
@dataclass(frozen=True, repr=False)
class Update:
    events: Sequence[Event]
    fraction: float = 0.0

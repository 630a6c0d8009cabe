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
    """Whether the driver answers each `Evaluated`."""
    timeout: float | None = None
    """Seconds, for each member."""

    @property
    def seconds_allowed(self) -> float | None:
        """A pack's members share its time."""
        return self.timeout and self.timeout * len(self.pack.members)


@dataclass(frozen=True)
class Pruned:
    """The driver's answer to an `Evaluated`."""

    members: Sequence[int]


@dataclass(frozen=True)
class Started:
    """From a training process to its worker: it waits for a pack."""

    environment: Mapping[str, Any]


@dataclass(frozen=True)
class Retired:
    """From a training process to its worker: it is unfit for another pack."""

    with_torch: bool


@dataclass(frozen=True)
class Ready:
    handle: Any
    """The worker's Ray actor."""
    place: str
    """Its node and GPU."""
    environment: Mapping[str, Any]


@dataclass(frozen=True)
class Evaluated:
    points: Sequence[Mapping[int, Evaluation]]
    """Oldest first, each by member."""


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


@dataclass(frozen=True)
class Died:
    """The training process is gone, and the worker starts another."""

    failure: Failure


@dataclass(frozen=True)
class Progressed:
    fraction: float


Event = Ready | Progressed | Evaluated | Finished | Checkpointed | Ended | Died


# Tune formats every result for its debug log, which would take seconds for a checkpoint.
@dataclass(frozen=True, repr=False)
class Update:
    events: Sequence[Event]
    output: bytes = b""
    """What the user's code has printed since the last update."""

"""What the driver and its workers say to each other."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dropscout.training.protocol import Evaluation, Failure, Outcome, Pack

# Each framework has its own error for it, and the system has its signal.
_OUT_OF_MEMORY = re.compile(
    "out ?of ?memory|MemoryError|ALLOC_FAILED|bad_alloc|t allocate memory|resource_?exhausted"
    "|SIGKILL",
    re.IGNORECASE,
)


def lacked_memory(failure: Failure) -> bool:
    return failure.cause == "out_of_memory" or bool(_OUT_OF_MEMORY.search(failure.message))


@dataclass(frozen=True)
class Assignment:
    pack: Pack
    checkpoint: bytes | None
    checkpoint_seconds: float
    prunable: bool
    """Whether the driver answers each `Evaluated`."""
    timeout: float | None = None
    """Seconds, for each member."""
    study_id: str | None = None
    measure: bool = False
    """Whether the worker sends a `Measured`."""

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
    """Empty while it sleeps, with no training process."""


@dataclass(frozen=True)
class Woke:
    environment: Mapping[str, Any]


@dataclass(frozen=True)
class Measured:
    share: float
    """Of its GPU's free memory, the most that the training took."""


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


Event = Ready | Woke | Measured | Progressed | Evaluated | Finished | Checkpointed | Ended | Died


# Tune formats every result for its debug log, which would take seconds for a checkpoint.
@dataclass(frozen=True, repr=False)
class Update:
    events: Sequence[Event]
    output: bytes = b""
    """What the user's code has printed since the last update."""

"""What the search asks of a training, and what it gets back."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.own_dropout import OwnDropout

Cause = Literal[
    "bad_input", "exception", "no_score", "diverged", "out_of_memory", "worker_died", "timeout"
]
"""Why a training failed. `bad_input` would recur in every training, so it ends the study."""


@dataclass(frozen=True)
class Regime:
    """What all trainings of a study have in common."""

    epochs: int
    patience: int = 0
    """Stop after this many evaluations without improvement; 0: never."""
    reserve: bool = False
    """Keep a part of validation from the search and from the choice of checkpoint."""
    data_seed: int = 0
    """Picks the reserved examples and the `train_size` subsample."""
    own_dropout: OwnDropout | None = None
    """A built-in model's. The rates that it keeps join every placement."""
    folds: int = 0
    """Cross-validate on the training split; 0: score on the validation split."""
    precision: str = "float32"


@dataclass(frozen=True)
class Pack:
    """Trainings that run as one computation. Those on one seed have the same batches."""

    members: tuple[Configuration, ...]
    seed: int
    """The first member's."""
    number: int = 0
    """The first member's trial number."""
    folder: Path | None = None
    """That trial's folder, which outlives a kill and may not exist yet. None: a temporary one."""
    threads: int = 1
    """For a program that the training starts."""
    seeds: tuple[int, ...] = ()
    """Each member's. Left out, they all have `seed`."""
    stacked: bool | None = None
    """Whether users' models run as rows of one computation, if they can. None: the faster way."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "seeds", self.seeds or (self.seed,) * len(self.members))

    @classmethod
    def of(cls, trainings: Iterable[tuple[Configuration, int]], **fields: Any) -> "Pack":
        """From each member with its seed."""
        members, seeds = zip(*trainings, strict=True)
        return cls(members, seeds[0], seeds=seeds, **fields)


@dataclass(frozen=True)
class Evaluation:
    """One point of a training's curves."""

    step: int
    validation: float
    epoch: float | None = None
    train: float | None = None
    """The metric on training examples, without dropout."""
    train_loss: float | None = None
    validation_loss: float | None = None


@dataclass(frozen=True)
class Failure:
    cause: Cause
    message: str
    """With the traceback, if there is one."""


@dataclass(frozen=True)
class Outcome:
    """A finished training. Scores are those of the checkpoint that was best on validation."""

    state: Literal["complete", "pruned", "failed"]
    seconds: float
    """The member's share of its pack's time."""
    curve: tuple[Evaluation, ...] = ()
    best_step: int | None = None
    scores: Mapping[str, float] = field(default_factory=dict)
    """By split: `validation` and, where they exist, `reserved` and `test`."""
    examples: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """By split, each example's share of the score, which is their mean: bool or float32."""
    folds: tuple[float, ...] = ()
    """In cross-validation, each fold's validation score."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Others than the study's, by name. They are shown, and never decided on."""
    failure: Failure | None = None
    as_run: Mapping[str, Any] = field(default_factory=dict)
    """JSON for the record: each site as it really ran, optimizer switches, steps taken."""
    weights: Mapping[str, NDArray[np.generic]] | None = None
    """The best checkpoint, if the observer wants weights."""

    @property
    def error(self) -> str | None:
        return self.failure.message if self.failure else None


class Observer(Protocol):
    """Hears from a running pack. Members are named by their position in it."""

    wants_weights: bool

    def progressed(self, fraction: float) -> None:
        """Called after each step with the share of the pack's work that is done."""

    def evaluated(self, evaluations: Mapping[int, Evaluation]) -> Collection[int]:
        """Returns the members to prune."""

    def finished(self, member: int, outcome: Outcome) -> None:
        """Called once per member, as soon as its outcome exists."""

    def checkpoint_due(self) -> bool:
        """Asked after each step."""

    def save_checkpoint(self, checkpoint: bytes) -> None: ...


@dataclass(frozen=True)
class Metric:
    name: str
    """`accuracy` is a fraction; any other metric is in its own units."""
    maximize: bool


@dataclass(frozen=True)
class Footprint:
    """What a pack of one shape needs on one kind of device."""

    shared_bytes: int
    member_bytes: int
    largest_useful_pack: int
    mixes_seeds: bool = False
    """Whether its members may have different seeds."""


class Trainer(Protocol):
    """A model with its data. It is pickled once and shared by the workers."""

    @property
    def metric(self) -> Metric: ...

    def train(
        self, pack: Pack, device: str, observer: Observer, checkpoint: bytes | None = None
    ) -> None:
        """Raises MemoryError if the pack does not fit, so that the search can split it."""

    def pack_key(self, configuration: Configuration) -> Hashable | None:
        """Configurations with one key can share a pack. None: it trains alone."""

    def footprint(self, configuration: Configuration, device: str) -> Footprint: ...

    def time_pack(self, pack: Pack, device: str) -> float | None:
        """Seconds that the pack would take, from timing a few steps. None if unknowable."""

    def describe(self, params: Params) -> Mapping[str, Any]:
        """JSON for `plan` and the record: `parameters`, `initializers`, `selection`, `notices`."""

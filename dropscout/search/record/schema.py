"""What a study stores in Optuna's system attributes. A field added later needs a default."""

import base64
import json
import math
import zlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict

from dropscout.analysis.table import Stopping
from dropscout.data.summary import DataSummary
from dropscout.spaces.configuration import Configuration, Scalar
from dropscout.spaces.own_dropout import OWN_DROPOUT
from dropscout.training.protocol import Cause, Evaluation, Metric, Outcome

FORMAT = 2

Json = dict[str, Any]
Stage = Literal["explore", "confirm"]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)

    def as_json(self) -> Json:
        """A number that is not finite becomes null, since PostgreSQL's JSON has no NaN."""
        stored: Json = json.loads(self.model_dump_json())
        return stored


class Scale(Stored):
    """What Optuna does not let a parameter change."""

    type: str
    log: bool
    choices: list[Scalar]


class Edit(Stored):
    """A change of code that the user accepted in the middle of a study."""

    first_trial: int
    """Trials from this number on were begun after it."""
    lines: list[str]


class Header(Stored):
    """What a study says about itself."""

    format: int = FORMAT
    identity: Json
    """What trainings must have in common to be compared, by the key that sets it."""
    study: Json
    """The tables of the study file, as given."""
    effective: Json
    """The same with their defaults."""
    command: str | None
    """Resumes the study."""
    metric: Metric
    sites: list[str]
    keys: list[str]
    """Those that `[space]` has ever had."""
    varied: list[str]
    defaults: Json
    original: Mapping[str, float] | None
    original_kinds: Mapping[str, str] = {}
    """The placement that the model came with."""
    adaptive: bool
    data: DataSummary | None
    model: Json
    """The trainer's description of the first configuration."""
    git_commit: str | None
    code: dict[str, list[str]] | None = None
    """The user's source and the values that it reads. None in a study from format 1."""
    mathematics: int = 1
    """The version of a built-in model's."""
    edits: list[Edit] = []
    folder: str | None = None
    """Where the run's folder was when the paths in `study` were right."""
    implied: Json = {}
    """By `table.key`, defaults that have changed since the study began. It keeps its own."""
    overrides: list[str] = []
    """The keys that `--set` gave to its last run."""
    overridden: Json = {}
    """For each of those keys, the study file's own value at the time."""
    look: int = 1
    finished: bool = False
    ending: str | None = None
    stopping: Stopping = "fixed"
    refused: bool = False
    """Whether a guard ended its last run, having found that its trainings cannot be trusted."""
    scales: dict[str, list[Scale]] = {}
    """By parameter, each scale that it has had."""
    finalists: list[Configuration] = []
    to_retry: list[int] = []
    """Trials that failed for a reason outside their configuration."""


class Heartbeat(Stored):
    """The time spent over all runs and, while there is a driver, which process it is."""

    seconds: float = 0.0
    host: str | None = None
    process: int | None = None
    time: float = 0.0
    total: int | None = None
    partial: float = 0.0
    """The finished share of the trainings that are running."""
    seconds_left: float | None = None


class Start(Stored):
    """What a trial is to train."""

    configuration: Configuration
    position: int
    """In its pack."""
    seed: int
    stage: Stage
    look: int
    pack: list[Configuration] = []
    """The first member lists them all, so that a pack cut short by a kill can be completed."""
    seeds: list[int] = []
    """Theirs. Left out, they all have `seed`."""


class ExampleScores(Stored):
    """The score of each example of a split, compressed."""

    type: Literal["bits", "float32"]
    count: int
    data: str

    @classmethod
    def of(cls, scores: NDArray[Any]) -> Self:
        bits = scores.dtype == bool
        content = np.packbits(scores) if bits else scores.astype("<f4")
        data = base64.b64encode(zlib.compress(content.tobytes())).decode()
        return cls(type="bits" if bits else "float32", count=len(scores), data=data)

    def array(self) -> NDArray[Any]:
        content = zlib.decompress(base64.b64decode(self.data))
        if self.type == "bits":
            return np.unpackbits(np.frombuffer(content, np.uint8), count=self.count).view(bool)
        return np.frombuffer(content, "<f4")


def _with_nan(point: Any) -> Any:
    unscored = isinstance(point, dict) and point["validation"] is None
    return point | {"validation": math.nan} if unscored else point


class StoredOutcome(Stored):
    """How a training ended, and under which circumstances."""

    seconds: float
    best_step: int | None
    scores: Mapping[str, float | None]
    curve: tuple[Annotated[Evaluation, BeforeValidator(_with_nan)], ...]
    examples: Mapping[str, ExampleScores]
    folds: tuple[float, ...] = ()
    metrics: Mapping[str, float | None] = {}
    error: str | None
    cause: Cause | None = None
    as_run: Mapping[str, Any]
    shared_with: tuple[int, ...]
    """The trials that ran as one computation, this one included."""
    environment: Mapping[str, Any]
    resumed: bool
    """Whether it started from a checkpoint."""

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        shared_with: tuple[int, ...],
        environment: Mapping[str, Any],
        resumed: bool,
    ) -> Self:
        examples = {split: ExampleScores.of(scores) for split, scores in outcome.examples.items()}
        return cls(
            seconds=outcome.seconds,
            best_step=outcome.best_step,
            scores=outcome.scores,
            curve=outcome.curve,
            examples=examples,
            folds=outcome.folds,
            metrics=outcome.metrics,
            as_run=outcome.as_run,
            error=outcome.error,
            cause=outcome.failure.cause if outcome.failure else None,
            shared_with=shared_with,
            environment=environment,
            resumed=resumed,
        )

    @property
    def labels(self) -> Mapping[str, str]:
        """Those that the training made for its model's sites."""
        found: Mapping[str, str] = self.as_run.get(OWN_DROPOUT, {}).get("labels", {})
        return found

    @property
    def setup(self) -> Json:
        """The environment without the worker's place in the cluster, which alters no result."""
        return {key: value for key, value in self.environment.items() if key != "place"}

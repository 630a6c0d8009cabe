"""A training as the search knows it, and a proposal for more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dropscout.search.record.schema import ExampleScores, Stage, StoredOutcome
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Evaluation, Pack

State = Literal["running", "complete", "pruned", "failed"]


@dataclass(frozen=True)
class Training:
    """One Optuna trial. It holds no test score, so no decision can read one."""

    number: int
    configuration: Configuration
    seed: int
    stage: Stage
    look: int
    """1 in a study's first run; it rises each time that a finished study is extended."""
    pack: int
    """The number of its pack's first member."""
    state: State
    validation: float | None = None
    """The best validation score, once it is complete or pruned."""
    curve: tuple[Evaluation, ...] = ()
    """So far, while it is running."""
    seconds: float = 0.0
    reserved: float | None = None
    """Only a confirmation has it, to tell when to stop. Nothing is chosen by it."""
    examples: ExampleScores | None = None
    """Those behind `reserved`."""
    folds: Sequence[float] = ()
    """Of a confirmation by cross-validation."""

    def after(self, outcome: StoredOutcome, state: State) -> Training:
        confirms = self.stage == "confirm"
        return replace(
            self,
            state=state,
            validation=outcome.scores.get("validation"),
            curve=outcome.curve,
            seconds=outcome.seconds,
            reserved=outcome.scores.get("reserved") if confirms else None,
            examples=outcome.examples.get("reserved") if confirms else None,
            folds=outcome.folds if confirms else (),
        )


@dataclass(frozen=True)
class Proposal:
    pack: Pack
    stage: Stage

"""Repeating one training from its record."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from dropscout.errors import InputError, StudyError
from dropscout.files import write_atomically
from dropscout.search.prepare import Experiment
from dropscout.search.record import (
    Header,
    Store,
    Training,
    code_edits,
    differences,
    identity,
    listed,
)
from dropscout.search.workers import git_commit, local_gpus, software_and_hardware
from dropscout.training.protocol import Evaluation, Outcome, Pack


@dataclass(frozen=True)
class Rerun:
    trial: int
    recorded: tuple[Evaluation, ...]
    repeated: tuple[Evaluation, ...]
    recorded_scores: Mapping[str, float | None]
    repeated_scores: Mapping[str, float]
    changes: tuple[str, ...]
    """How the environment differs from the recorded one."""
    weights: Path | None

    @property
    def identical(self) -> bool:
        return self.recorded == self.repeated and self.recorded_scores == self.repeated_scores


class _Replay:
    """Prunes each member where it was pruned, since a pack's size affects its rounding."""

    wants_weights = True

    def __init__(self, members: Sequence[Training]) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self._last_steps = {
            position: member.curve[-1].step
            for position, member in enumerate(members)
            if member.state == "pruned"
        }

    def progressed(self, fraction: float) -> None:
        pass

    def evaluated(self, evaluations: Mapping[int, Evaluation]) -> Collection[int]:
        return [m for m, point in evaluations.items() if point.step == self._last_steps.get(m)]

    def finished(self, member: int, outcome: Outcome) -> None:
        self.outcomes[member] = outcome

    def checkpoint_due(self) -> bool:
        return False

    def save_checkpoint(self, checkpoint: bytes) -> None:
        pass


def replay(store: Store, experiment: Experiment, number: int) -> Rerun:
    trainings, finished = store.read(experiment.space.defaults)
    if (recorded := finished.get(number)) is None:
        known = f"{min(finished)} to {max(finished)}" if finished else "none"
        raise InputError(f"trial {number} is not a finished training; finished: {known}")
    if changed := differences(store.header.identity, identity(experiment)):
        raise InputError(
            f"trial {number} cannot be repeated after a change in {'; '.join(changed)}"
        )

    if edits := code_edits(store.header, experiment):
        raise InputError(
            f"trial {number} was trained before this edit:\n{listed(edits)}\nUndo it or, if it "
            "changes no result, accept it with `dropscout run --accept-changes`"
        )

    alone = experiment.trainer.pack_key(trainings[number].configuration) is None
    mates = [number] if alone else recorded.shared_with
    members = [trainings[mate] for mate in mates if mate in trainings]
    pack = Pack.of(
        [(member.configuration, member.seed) for member in members],
        stacked=recorded.as_run.get("stacked"),
    )
    then = recorded.setup
    device = "cuda" if then["device"] == "cuda" and local_gpus()[0] else "cpu"

    from dropscout.training.process import torch_threads

    observer = _Replay(members)
    with torch_threads(then["threads"]):
        experiment.trainer.train(pack, device, observer)
    outcome = observer.outcomes[members.index(trainings[number])]
    if outcome.state == "failed":
        raise StudyError(f"trial {number} failed when repeated: {outcome.error}")

    weights = None
    if outcome.weights:
        weights = store.location.folder / "weights" / f"trial-{number}.safetensors"
        arrays = {name: np.asarray(array, order="C") for name, array in outcome.weights.items()}
        write_atomically(weights, safetensors.numpy.save(arrays))
    now = software_and_hardware(device, then["threads"])
    now["git_commit"] = git_commit(experiment.code_folder or Path.cwd())
    return Rerun(
        trial=number,
        recorded=trainings[number].curve,
        repeated=outcome.curve,
        recorded_scores=recorded.scores,
        repeated_scores=dict(outcome.scores),
        changes=(*differences(then, now), *_code_changes(store.header, experiment, number)),
        weights=weights,
    )


def _code_changes(header: Header, experiment: Experiment, number: int) -> list[str]:
    if header.code is None and experiment.functions:
        return ["your code was not compared, since dropscout 0.1.0 kept no copy of it"]
    edited = any(edit.first_trial > number for edit in header.edits)
    return ["the code was edited after this training"] if edited else []

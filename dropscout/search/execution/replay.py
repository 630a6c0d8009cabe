"""Repeating one training from its record."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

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

WEIGHTS = "weights"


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
    """A safetensors file or, for a user's own loop, the folder with whatever that saved."""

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
        number=members[0].number,
        threads=recorded.setup["threads"],
        stacked=recorded.as_run.get("stacked"),
    )
    then = recorded.setup
    device = "cuda" if then["device"] == "cuda" and local_gpus()[0] else "cpu"

    from dropscout.training.process import torch_threads

    observer, folder = _Replay(members), store.location.folder.absolute() / WEIGHTS
    folder.mkdir(exist_ok=True)
    # A loop would resume from the files of an earlier repeat, which a failure must not cost either.
    with TemporaryDirectory(dir=folder) as scratch, torch_threads(then["threads"]):
        own = Path(scratch, str(number))
        experiment.trainer.train(replace(pack, folder=own), device, observer)
        outcome = observer.outcomes[members.index(trainings[number])]
        if outcome.state == "failed":
            raise StudyError(f"trial {number} failed when repeated: {outcome.error}")
        weights = _keep(outcome, own, store.location.folder / WEIGHTS / f"trial-{number}")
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


def _keep(outcome: Outcome, saved_by_user: Path, name: Path) -> Path | None:
    if outcome.weights:
        arrays = {key: np.asarray(array, order="C") for key, array in outcome.weights.items()}
        write_atomically(file := name.with_suffix(".safetensors"), safetensors.numpy.save(arrays))
        return file
    if not any(saved_by_user.glob("*")):
        return None
    shutil.rmtree(name, ignore_errors=True)
    return saved_by_user.rename(name)


def _code_changes(header: Header, experiment: Experiment, number: int) -> list[str]:
    if header.code is None and experiment.functions:
        return ["your code was not compared, since dropscout 0.1.0 kept no copy of it"]
    edited = any(edit.first_trial > number for edit in header.edits)
    return ["the code was edited after this training"] if edited else []

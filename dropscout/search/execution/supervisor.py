"""Keeps every started training on its way to a recorded result, whatever happens to workers."""

import hashlib
import shutil
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from optuna.trial import TrialState

from dropscout.errors import InputError
from dropscout.files import write_atomically
from dropscout.search.execution.curves import LiveCurves, lengths_to_judge
from dropscout.search.execution.guards import Guards
from dropscout.search.execution.outages import Outages
from dropscout.search.prepare import Experiment
from dropscout.search.proposals import Pruner
from dropscout.search.record import (
    TRIAL_FOLDERS,
    Parameters,
    Proposal,
    Store,
    StoredOutcome,
    Training,
)
from dropscout.search.workers import Assignment, lacked_memory, study_id
from dropscout.training.protocol import Evaluation, Failure, Outcome, Pack

CHECKPOINTS = "checkpoints"
# A pack whose worker dies this often without progress is split; a single training then fails.
MOST_DEATHS = 3


@dataclass(eq=False)
class Job:
    """The trainings that one worker runs together."""

    numbers: tuple[int, ...]
    deaths: int = 0
    fraction: float = 0.0
    resumed: bool = False
    """Whether it started from a checkpoint."""
    environment: Mapping[str, Any] = field(default_factory=dict)
    probe: bool = False
    """Whether it repeats a recorded training, only to see if that still works."""
    started_at: float = 0.0
    doubted: Sequence[int] = ()
    """The failures that were in doubt when it started."""
    together: int = 1
    """The most training processes that shared its GPU or node."""
    crowded_out: bool = False
    """Whether it lacked memory that those others may have held."""
    alone: bool = False
    """Whether it gets its GPU or node to itself."""

    @property
    def name(self) -> str:
        trials = f"trial{'s' * (len(self.numbers) > 1)} {', '.join(map(str, self.numbers))}"
        return f"a repeat of {trials}" if self.probe else trials


class Supervisor:
    def __init__(self, experiment: Experiment, store: Store, *, adaptive: bool) -> None:
        self.experiment, self.store = experiment, store
        self.trainings, outcomes = store.read(experiment.space.defaults)
        self.queue: deque[Job] = deque()
        self.finished_now = 0
        self.notices: dict[str, None] = {}
        """For the user, each once and in order."""
        self.found_labels = [outcome.labels for outcome in outcomes.values()]
        self.adaptive = adaptive
        self._pruner = Pruner(experiment.study, experiment.trainer.metric.maximize)
        self._parameters = Parameters(experiment.space, store.header.scales)
        self._marked_waiting: set[int] = set()
        self._checkpoints = store.location.folder / CHECKPOINTS
        self._curves = LiveCurves(store)
        self._outages = Outages(store, experiment.space, self.trainings)
        with store.location.guarded():
            self._study_id = study_id(store.location.folder, renew=not store.next_number())
        store.update_header(scales=self._parameters.scales)
        self._guards = Guards(experiment)
        for number, outcome in outcomes.items():
            self._guard(self.trainings[number], outcome)
        store.update_header(refused=False)
        self._recover({number: outcome.shared_with for number, outcome in outcomes.items()})

    def unfinished(self) -> list[int]:
        return [number for number, t in self.trainings.items() if t.state == "running"]

    def has_result(self, job: Job) -> bool:
        return self.trainings[job.numbers[0]].state in ("complete", "pruned")

    def notify(self, notice: str) -> None:
        self.notices[notice] = None

    def add(self, proposal: Proposal) -> None:
        added = self.store.add_pack(proposal.pack, proposal.stage, self._parameters)
        self.trainings |= {training.number: training for training in added}
        self.queue.append(Job(tuple(training.number for training in added)))

    def assignment(self, job: Job, threads: int = 1) -> Assignment:
        members = [self.trainings[number] for number in job.numbers]
        file = self._checkpoints / _checkpoint_name(job)
        job.resumed = file.is_file() and not job.probe
        job.started_at, job.doubted = time.monotonic(), self._outages.doubted
        if started := self._marked_waiting.intersection(job.numbers):
            self._marked_waiting -= started
            self.store.set_state(sorted(started), TrialState.RUNNING)
        first = members[0]
        own = self.store.location.folder.absolute() / TRIAL_FOLDERS / str(first.number)
        return Assignment(
            Pack.of(
                [(member.configuration, member.seed) for member in members],
                number=first.number,
                # A probe must neither resume from its model's files nor overwrite them.
                folder=None if job.probe else own,
                threads=threads,
            ),
            checkpoint=file.read_bytes() if job.resumed else None,
            checkpoint_seconds=self.experiment.study.resources.checkpoint_seconds,
            prunable=self.is_prunable(job),
            timeout=self.experiment.study.training.timeout,
            study_id=self._study_id,
        )

    def is_prunable(self, job: Job) -> bool:
        explores = self.adaptive and self.trainings[job.numbers[0]].stage == "explore"
        return explores and not job.probe and self.experiment.study.search.pruner != "none"

    def evaluated(self, job: Job, *points: Mapping[int, Evaluation]) -> list[int]:
        """Each point is by member. Returns the members to stop."""
        stopped = []
        for member in sorted({member for point in points for member in point}):
            new = [point[member] for point in points if member in point]
            training = self.trainings[job.numbers[member]]
            if training.state == "running":
                # After a restart from a checkpoint, the later points come again.
                earlier = _before(new[0], training.curve)
                training = replace(training, curve=(*earlier, *new))
                self.trainings[training.number] = training
                self._curves.extend(training.number, training.curve, len(earlier))
            if self.is_prunable(job) and self._should_stop(training, new):
                stopped.append(member)
        return stopped

    def finished(self, job: Job, member: int, outcome: Outcome) -> None:
        training, failure = self.trainings[job.numbers[member]], outcome.failure
        if failure and failure.cause == "bad_input":
            raise InputError(failure.message)
        if failure and _is_crowded_out(job, failure):
            job.crowded_out = True
            return
        if job.probe:
            self._outages.probed(training.number, failure, job.doubted)
            job.probe = False
        if training.state != "running":
            return
        if fallback := outcome.as_run.get("fallback"):
            self.notify(fallback)
        # A user's loop that resumed from its folder has reported only the rest of its curve.
        if outcome.curve and (earlier := _before(outcome.curve[0], training.curve)):
            outcome, job.resumed = replace(outcome, curve=(*earlier, *outcome.curve)), True
        environment = {**job.environment, "git_commit": self.store.header.git_commit}
        stored = StoredOutcome.of(outcome, job.numbers, environment, job.resumed)
        self._curves.finish(training.number, outcome.curve)
        self.store.finish(training.number, outcome.state, stored)
        self.trainings[training.number] = training.after(stored, outcome.state)
        self.finished_now += 1
        self.found_labels.append(stored.labels)
        self._guard(self.trainings[training.number], stored)
        if failure:
            self._outages.failed(training.number, failure)
        else:
            self._outages.succeeded(job.doubted)
        self.probe_if_due(last_chance=False)

    def probe_if_due(self, *, last_chance: bool) -> None:
        if (number := self._outages.probe_wanted(last_chance=last_chance)) is not None:
            self.queue.appendleft(Job((number,), probe=True))

    def checkpointed(self, job: Job, checkpoint: bytes) -> None:
        if not job.probe:
            self._save_checkpoint(job, checkpoint)
            job.deaths = 0

    def ended(self, job: Job, failure: Failure | None) -> None:
        """Splits a pack that could not finish, until the member at fault is alone."""
        left = [number for number in job.numbers if self.trainings[number].state == "running"]
        bad_input = failure and failure.cause == "bad_input"
        if len(left) == 1 == len(job.numbers) or job.probe or bad_input:
            failure = failure or Failure("no_score", "the training ended without a result")
            seconds = time.monotonic() - job.started_at
            if not job.crowded_out:
                self.finished(job, 0, Outcome("failed", seconds, failure=failure))
        else:
            for half in filter(None, (left[len(left) // 2 :], left[: len(left) // 2])):
                self.queue.appendleft(Job(tuple(half), job.deaths))
                self._pass_on_checkpoint(job, self.queue[0])
        if job.crowded_out:
            self.queue.appendleft(
                Job(job.numbers, job.deaths, probe=job.probe, together=job.together, alone=True)
            )
        else:
            (self._checkpoints / _checkpoint_name(job)).unlink(missing_ok=True)

    def lost(self, job: Job, failure: Failure) -> None:
        job.deaths += 1
        if job.deaths >= MOST_DEATHS or failure.cause == "out_of_memory":
            self.ended(job, failure)
        else:
            self.put_back(job)

    def put_back(self, job: Job) -> None:
        if job.probe or job.alone:
            self.queue.appendleft(job)
        else:
            self.queue.extendleft(self._to_repeat(job.numbers, job.deaths))

    def mark_queued(self) -> None:
        """For the dashboard. Most trainings leave the queue too soon to cost this write."""
        queued = {n for job in self.queue for n in job.numbers}.intersection(self.unfinished())
        self.store.set_state(sorted(queued - self._marked_waiting), TrialState.WAITING)
        self._marked_waiting |= queued

    def suspend(self) -> None:
        """Marks the work in flight as waiting for the next run."""
        self.store.set_state(self.unfinished(), TrialState.WAITING)
        self._outages.suspend()

    def close(self) -> None:
        if not self.unfinished():
            shutil.rmtree(self._checkpoints, ignore_errors=True)
        self._outages.close()

    def _recover(self, mates: Mapping[int, tuple[int, ...]]) -> None:
        """Queues what an earlier run left unfinished. `mates` are each finished training's pack."""
        space = self.experiment.space
        packs = groupby(list(self.trainings.values()), key=lambda training: training.pack)
        for first, stored in packs:
            members = list(stored)
            if all(member.state != "running" for member in members):
                continue
            declared = self.store.declared_pack(first, space.defaults)
            members += self.store.add_pack(
                declared, members[0].stage, self._parameters, first=self.store.stored_members(first)
            )
            self.trainings |= {member.number: self._with_stored_curve(member) for member in members}
            running = {member.number for member in members if member.state == "running"}
            # A part that was split off and has finished has no share in the rest.
            members = [m for m in members if running.intersection(mates.get(m.number, running))]
            for member in members:
                if member.state == "running" and member.configuration not in space:
                    self.store.withdraw(member.number)
                    del self.trainings[member.number]
            kept = tuple(member.number for member in members if member.number in self.trainings)
            for job in self._to_repeat(kept):
                self.queue.append(job)
                if len(kept) < len(members):
                    self._pass_on_checkpoint(Job(tuple(m.number for m in members)), job)
        if not self.queue:
            # They may belong to a study that this one replaced, whose trials had these numbers.
            shutil.rmtree(self._checkpoints, ignore_errors=True)
        self.store.set_state(self.unfinished(), TrialState.RUNNING)

    def _with_stored_curve(self, training: Training) -> Training:
        if training.state != "running" or self.experiment.data:
            return training
        return replace(training, curve=self._curves.stored(training.number))

    def _guard(self, training: Training, outcome: StoredOutcome) -> None:
        try:
            self._guards.check(training, outcome)
        except InputError:
            self.store.update_header(refused=True)
            raise

    def _save_checkpoint(self, job: Job, checkpoint: bytes) -> None:
        with self.store.location.guarded():
            write_atomically(self._checkpoints / _checkpoint_name(job), checkpoint)

    def _pass_on_checkpoint(self, whole: Job, part: Job) -> None:
        if (file := self._checkpoints / _checkpoint_name(whole)).is_file():
            self._save_checkpoint(part, file.read_bytes())

    def _to_repeat(self, numbers: tuple[int, ...], deaths: int = 0) -> list[Job]:
        left = [self.trainings[n] for n in numbers if self.trainings[n].state == "running"]
        if not left or self.experiment.trainer.pack_key(left[0].configuration) is None:
            return [Job((training.number,), deaths) for training in left]
        # A pack needs all its members to match its checkpoint and its rounding.
        return [Job(numbers, deaths)]

    def _should_stop(self, training: Training, new: Sequence[Evaluation]) -> bool:
        if training.state != "running":
            # It leaves a resumed pack where it left before, as it does in a rerun.
            return training.state == "pruned" and new[-1].step >= training.curve[-1].step
        curve = training.curve
        optunas = not isinstance(self.experiment.study.search.pruner, str)
        for length in lengths_to_judge(len(curve) - len(new), len(curve), every=optunas):
            so_far = replace(training, curve=curve[:length])
            record = {**self.trainings, training.number: so_far}
            if self._pruner.should_prune(so_far, record.values()):
                return True
        return False


def _before(first: Evaluation, curve: Sequence[Evaluation]) -> list[Evaluation]:
    return [point for point in curve if point.step < first.step]


def _is_crowded_out(job: Job, failure: Failure) -> bool:
    """A refused allocation on a CPU is the training's own fault, but being killed may not be."""
    exposed = job.deaths or job.environment.get("device", "cpu") != "cpu"
    shared = len(job.numbers) == 1 and job.together > 1 and not job.alone
    return bool(shared and exposed and lacked_memory(failure))


def _checkpoint_name(job: Job) -> str:
    return f"{job.numbers[0]}-{hashlib.sha256(repr(job.numbers).encode()).hexdigest()[:8]}.ckpt"

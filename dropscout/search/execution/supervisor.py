"""Keeps every started training on its way to a recorded result, whatever happens to workers."""

import hashlib
import shutil
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from optuna.trial import TrialState

from dropscout.errors import InputError, StudyError
from dropscout.files import write_atomically
from dropscout.search.execution.guards import Guards
from dropscout.search.prepare import Experiment
from dropscout.search.proposals import Pruner
from dropscout.search.record import Parameters, Proposal, Store, StoredOutcome, Training
from dropscout.search.workers import Assignment
from dropscout.training.protocol import Evaluation, Failure, Outcome, Pack

CHECKPOINTS = "checkpoints"
# A pack whose worker dies this often without progress is split; a single training then fails.
MOST_DEATHS = 3
# With no success, the search stops after the first number of failures, or after the second if
# they diverged or share a setting that could explain them.
FAILURES_TO_STOP = (6, 30)


@dataclass
class Job:
    """The trainings that one worker runs together."""

    numbers: tuple[int, ...]
    deaths: int = 0
    fraction: float = 0.0
    resumed: bool = False
    """Whether it started from a checkpoint."""
    environment: Mapping[str, Any] = field(default_factory=dict)


class Supervisor:
    def __init__(self, experiment: Experiment, store: Store, *, adaptive: bool) -> None:
        self.experiment, self.store = experiment, store
        self.trainings, outcomes = store.read(experiment.space.defaults)
        self.queue: deque[Job] = deque()
        self.finished_now = 0
        self._adaptive = adaptive
        self._pruner = Pruner(experiment.study, experiment.trainer.metric.maximize)
        self._parameters = Parameters(experiment.space, store.header.scales)
        self._checkpoints = store.location.folder / CHECKPOINTS
        self._failures: dict[int, Failure] | None = {}
        """This run's, until one of its trainings succeeds."""
        store.update_header(scales=self._parameters.scales)
        self._guards = Guards(experiment)
        for number, outcome in outcomes.items():
            self._guard(self.trainings[number], outcome)
        store.update_header(refused=False)
        self._recover({number: outcome.shared_with for number, outcome in outcomes.items()})

    def unfinished(self) -> list[int]:
        return [number for number, t in self.trainings.items() if t.state == "running"]

    def add(self, proposal: Proposal) -> None:
        added = self.store.add_pack(proposal.pack, proposal.stage, self._parameters)
        self.trainings |= {training.number: training for training in added}
        self.queue.append(Job(tuple(training.number for training in added)))

    def assignment(self, job: Job) -> Assignment:
        members = [self.trainings[number] for number in job.numbers]
        file = self._checkpoints / _checkpoint_name(job)
        job.resumed = file.is_file()
        return Assignment(
            Pack(tuple(member.configuration for member in members), members[0].seed),
            checkpoint=file.read_bytes() if job.resumed else None,
            checkpoint_seconds=self.experiment.study.resources.checkpoint_seconds,
            prunable=self.is_prunable(job),
        )

    def is_prunable(self, job: Job) -> bool:
        explores = self._adaptive and self.trainings[job.numbers[0]].stage == "explore"
        return explores and self.experiment.study.search.pruner != "none"

    def evaluated(self, job: Job, evaluations: Mapping[int, Evaluation]) -> list[int]:
        """Returns the members to stop."""
        for member, evaluation in evaluations.items():
            training = self.trainings[job.numbers[member]]
            if training.state == "running":
                # After a restart from a checkpoint, the later points come again.
                earlier = tuple(point for point in training.curve if point.step < evaluation.step)
                self.trainings[training.number] = replace(training, curve=(*earlier, evaluation))
                self.store.report(training.number, evaluation)
        if not self.is_prunable(job):
            return []
        return [
            member
            for member, evaluation in evaluations.items()
            if self._should_stop(self.trainings[job.numbers[member]], evaluation.step)
        ]

    def finished(self, job: Job, member: int, outcome: Outcome) -> None:
        training = self.trainings[job.numbers[member]]
        if training.state != "running":
            return
        if outcome.failure and outcome.failure.cause == "bad_input":
            raise InputError(outcome.failure.message)
        environment = {**job.environment, "git_commit": self.store.header.git_commit}
        stored = StoredOutcome.of(outcome, job.numbers, environment, job.resumed)
        self.store.finish(training.number, outcome.state, stored)
        self.trainings[training.number] = training.after(stored, outcome.state)
        self.finished_now += 1
        self._guard(self.trainings[training.number], stored)
        if outcome.failure is None:
            self._failures = None
        elif self._failures is not None:
            self._failures[training.number] = outcome.failure
            if self._is_hopeless(self._failures):
                self._give_up(self._failures)

    def checkpointed(self, job: Job, checkpoint: bytes) -> None:
        self._save_checkpoint(job, checkpoint)
        job.deaths = 0

    def ended(self, job: Job, failure: Failure | None) -> None:
        """Splits a pack that could not finish, until the member at fault is alone."""
        left = [number for number in job.numbers if self.trainings[number].state == "running"]
        if len(left) == 1 == len(job.numbers):
            failure = failure or Failure("no_score", "the training ended without a result")
            self.finished(job, 0, Outcome("failed", 0.0, failure=failure))
        else:
            for half in filter(None, (left[len(left) // 2 :], left[: len(left) // 2])):
                self.queue.appendleft(Job(tuple(half), job.deaths))
                self._pass_on_checkpoint(job, self.queue[0])
        (self._checkpoints / _checkpoint_name(job)).unlink(missing_ok=True)

    def lost(self, job: Job, failure: Failure) -> None:
        job.deaths += 1
        if job.deaths >= MOST_DEATHS or failure.cause == "out_of_memory":
            self.ended(job, failure)
        else:
            self.queue.extendleft(self._to_repeat(job.numbers, job.deaths))

    def suspend(self) -> None:
        """Marks the work in flight as waiting for the next run."""
        self.store.set_state(self.unfinished(), TrialState.WAITING)

    def close(self) -> None:
        shutil.rmtree(self._checkpoints, ignore_errors=True)
        if self._failures and all(t.state == "failed" for t in self.trainings.values()):
            self._give_up(self._failures)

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
            self.trainings |= {member.number: member for member in members}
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

    def _should_stop(self, training: Training, step: int) -> bool:
        if training.state != "running":
            # It leaves a resumed pack where it left before, as it does in a rerun.
            return training.state == "pruned" and step >= training.curve[-1].step
        return self._pruner.should_prune(training, self.trainings.values())

    def _is_hopeless(self, failures: Mapping[int, Failure]) -> bool:
        failed = [self.trainings[number].configuration for number in failures]
        explained = any(
            len({configuration.params.get(key) for configuration in failed}) == 1
            for key in self.experiment.space.varied_keys()
        )
        diverged = any(failure.cause != "exception" for failure in failures.values())
        return len(failures) >= FAILURES_TO_STOP[explained or diverged]

    def _give_up(self, failures: Mapping[int, Failure]) -> None:
        # The cause lies outside the configurations, so the next run tries them again.
        self.store.update_header(to_retry=[*self.store.header.to_retry, *failures])
        number, first = next(iter(failures.items()))
        raise StudyError(
            f"all {len(failures)} trainings of this run failed. "
            f"First, trial {number}:\n{first.message}"
        )


def _checkpoint_name(job: Job) -> str:
    return f"{job.numbers[0]}-{hashlib.sha256(repr(job.numbers).encode()).hexdigest()[:8]}.ckpt"

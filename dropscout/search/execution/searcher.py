"""Our Ray Tune Searcher.

A Tune trial is a worker. Tune places it and tells us when it dies; we hand it one pack after
another, each only once it is free, so that the sampler sees the latest results.
"""

from dataclasses import replace
from typing import Any

from ray.tune.search import Searcher

from dropscout.errors import StudyError
from dropscout.search.execution.clock import Clock
from dropscout.search.execution.feeder import Feeder
from dropscout.search.execution.sharing import Sharing
from dropscout.search.execution.supervisor import Job, Supervisor
from dropscout.search.execution.worker_log import WorkerLog
from dropscout.search.resources import Allocation
from dropscout.search.workers import (
    Checkpointed,
    Died,
    Ended,
    Evaluated,
    Finished,
    Measured,
    Progressed,
    Pruned,
    Ready,
    Update,
    Woke,
)
from dropscout.training.protocol import Failure

MOST_FAILED_STARTS = 4


class WorkerSearcher(Searcher):
    def __init__(
        self,
        supervisor: Supervisor,
        feeder: Feeder,
        clock: Clock,
        allocation: Allocation,
        workers: int,
    ) -> None:
        super().__init__()
        self.workers = workers
        """How many to have. It follows the cluster's capacity."""
        self._supervisor, self._feeder, self._clock = supervisor, feeder, clock
        self._threads, self._sharing = allocation.threads, Sharing(measured=allocation.measured)
        self._open: set[str] = set()
        self._idle: dict[str, Ready] = {}
        self._busy: dict[str, tuple[Ready, Job]] = {}
        self._answering: set[str] = set()
        self._failed_starts = 0
        self._log = WorkerLog(supervisor.store.location.folder)

    @property
    def jobs(self) -> list[Job]:
        return [job for _, job in self._busy.values()]

    @property
    def placed(self) -> int:
        return len(self._answering)

    @property
    def is_done(self) -> bool:
        if self._clock.is_out_of_time:
            # A training that has hung would keep the study from ever ending.
            return all(map(self._clock.is_overdue, self.jobs))
        return self._feeder.is_done and not (self._busy or self._supervisor.queue)

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if len(self._open) >= self.workers:
            return None
        self._open.add(trial_id)
        return {}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        self._open.discard(trial_id)

    def dispatch(self) -> None:
        if self._clock.is_out_of_time:
            return
        vacancies = self._sharing.vacancies(self._idle.values(), self._busy.values())
        self._feeder.supply(vacancies, self._clock.budget_left)
        if self._feeder.is_done:
            self._supervisor.probe_if_due(last_chance=True)
        if self._idle and (queue := self._supervisor.queue):
            for job, trial_id in self._sharing.matches(queue, self._idle, self._busy.values()):
                self._start(job, trial_id)

    def hear(self, trial_id: str, update: Update) -> None:
        self._answering.add(trial_id)
        source = self._busy[trial_id][1].name if trial_id in self._busy else "a worker's start"
        self._log.write(source, update.output)
        for event in update.events:
            if isinstance(event, Ready):
                self._idle[trial_id], self._failed_starts = event, 0
                continue
            if isinstance(event, Died):
                self._died(trial_id, event.failure)
                continue
            worker, job = self._busy[trial_id]
            match event:
                case Woke(environment):
                    job.environment = {**environment, "place": worker.place}
                case Measured(share) if self._supervisor.has_result(job):
                    self._sharing.measure(share)
                case Progressed(fraction):
                    job.fraction = fraction
                case Evaluated(points):
                    stopped = self._supervisor.evaluated(job, *points)
                    if self._supervisor.is_prunable(job):
                        worker.handle.prune.remote(Pruned(stopped))
                case Finished(member, outcome):
                    self._supervisor.finished(job, member, outcome)
                    if job.alone and not outcome.failure:
                        self._sharing.back_off(job.together)
                case Checkpointed(checkpoint):
                    self._supervisor.checkpointed(job, checkpoint)
                case Ended(failure):
                    del self._busy[trial_id]
                    self._supervisor.ended(job, failure)
        # Now, so that an assignment reaches its worker ahead of Tune's next call of `step`.
        self.dispatch()

    def lose(self, trial_id: str, failure: Failure) -> None:
        """Ray's worker has died, and Tune starts another."""
        self._open.discard(trial_id)
        self._answering.discard(trial_id)
        self._died(trial_id, failure)

    def _start(self, job: Job, trial_id: str) -> None:
        self._supervisor.queue.remove(job)
        worker = self._idle.pop(trial_id)
        job.environment = {**worker.environment, "place": worker.place}
        self._busy[trial_id] = worker, job
        # An idle training process holds memory too.
        awake = [k for k, w in self._idle.items() if w.place == worker.place and w.environment]
        if job.alone:
            for key in awake:
                self._idle[key].handle.sleep.remote()
                self._idle[key] = replace(self._idle[key], environment={})
        else:
            mates = [mate for other, mate in self._busy.values() if other.place == worker.place]
            for mate in mates:
                mate.together = max(mate.together, len(mates) + len(awake))
        self._clock.start()
        assignment = self._supervisor.assignment(job, self._threads)
        worker.handle.assign.remote(replace(assignment, measure=self._sharing.wants_measure(job)))

    def _died(self, trial_id: str, failure: Failure) -> None:
        if trial_id in self._busy:
            job = self._busy.pop(trial_id)[1]
            self._log.write(job.name, f"\ndropscout: {failure.message}\n".encode())
            self._supervisor.lost(job, failure)
        elif self._idle.pop(trial_id, None) is None:
            self._failed_starts += 1
            if self._failed_starts >= MOST_FAILED_STARTS + self.workers:
                raise StudyError(f"Ray's workers cannot start:\n{failure.message}")

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher for snapshots that nothing reads.
        return {}

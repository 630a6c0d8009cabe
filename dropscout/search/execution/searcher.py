"""Our Ray Tune Searcher, and the Tuner around it.

A Tune trial is a worker. Tune places it and tells us when it dies; we hand it one pack after
another, each only once it is free, so that the sampler sees the latest results.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from dropscout.errors import InputError, StudyError
from dropscout.search.execution.clock import Clock
from dropscout.search.execution.feeder import Feeder
from dropscout.search.execution.scratch import scratch_folder
from dropscout.search.execution.sealing import environment
from dropscout.search.execution.supervisor import Job, Supervisor
from dropscout.search.execution.worker_log import WorkerLog
from dropscout.search.resources import Allocation
from dropscout.search.workers import (
    Checkpointed,
    Died,
    Ended,
    Evaluated,
    Finished,
    Progressed,
    Pruned,
    Ready,
    Update,
    Work,
)
from dropscout.search.workers.trainable import PackWorker
from dropscout.training.protocol import Cause, Failure

MOST_FAILED_STARTS = 4


class WorkerSearcher(Searcher):
    def __init__(self, supervisor: Supervisor, feeder: Feeder, clock: Clock, workers: int) -> None:
        super().__init__()
        self._supervisor, self._feeder, self._workers = supervisor, feeder, workers
        self._clock = clock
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
    def has_workers(self) -> bool:
        return bool(self._answering)

    @property
    def is_done(self) -> bool:
        if self._clock.is_out_of_time:
            # A training that has hung would keep the study from ever ending.
            return all(map(self._clock.is_overdue, self.jobs))
        return self._feeder.is_done and not (self._busy or self._supervisor.queue)

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if len(self._open) >= self._workers:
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
        self._feeder.supply(len(self._idle), self._clock.budget_left)
        if self._feeder.is_done:
            self._supervisor.probe_if_due(last_chance=True)
        while self._idle and self._supervisor.queue:
            load = Counter(worker.place for worker, _ in self._busy.values())
            trial_id = min(self._idle, key=lambda idle: load[self._idle[idle].place])
            worker, job = self._idle.pop(trial_id), self._supervisor.queue.popleft()
            job.environment = {**worker.environment, "place": worker.place}
            self._busy[trial_id] = worker, job
            self._clock.start()
            worker.handle.assign.remote(self._supervisor.assignment(job))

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
                case Progressed(fraction):
                    job.fraction = fraction
                case Evaluated(points):
                    stopped = self._supervisor.evaluated(job, *points)
                    if self._supervisor.is_prunable(job):
                        worker.handle.prune.remote(Pruned(stopped))
                case Finished(member, outcome):
                    self._supervisor.finished(job, member, outcome)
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

    def _died(self, trial_id: str, failure: Failure) -> None:
        if trial_id in self._busy:
            job = self._busy.pop(trial_id)[1]
            self._log.write(job.name, f"\ndropscout: {failure.message}\n".encode())
            self._supervisor.lost(job, failure)
        elif self._idle.pop(trial_id, None) is None:
            self._failed_starts += 1
            if self._failed_starts >= MOST_FAILED_STARTS + self._workers:
                raise StudyError(f"Ray's workers cannot start:\n{failure.message}")

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher for snapshots that nothing reads.
        return {}


class _EndedError(Exception):
    """Leaves Tune's loop by way of its clean-up."""


class _Listener(tune.Callback):
    """Unlike a Searcher, a callback hears a trial's last result and may drop its bulk."""

    def __init__(self, searcher: WorkerSearcher, tick: Callable[[WorkerSearcher], bool]) -> None:
        self._searcher, self._tick = searcher, tick
        self.failure: Exception | None = None

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        update = result.pop("update")
        self._guard(lambda: self._searcher.hear(trial.trial_id, update))

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        # Tune's `get_error` looks only for the copy that it makes when the experiment ends.
        error = "Ray gave no reason"
        with suppress(OSError):
            error = Path(trial.error_file or "").read_text().partition("\n")[2].strip()
        cause: Cause = "out_of_memory" if "low on memory" in error else "worker_died"
        failure = Failure(cause, f"its worker died: {error}")
        self._guard(lambda: self._searcher.lose(trial.trial_id, failure))

    def on_step_end(self, iteration: int, trials: Sequence[Trial], **info: Any) -> None:
        if self.failure:
            raise self.failure
        self._searcher.dispatch()
        if not self._tick(self._searcher):
            raise _EndedError

    def _guard(self, action: Callable[[], None]) -> None:
        # Raised here, an error would reach the user wrapped in one of Tune's.
        try:
            if not self.failure:
                action()
        except (InputError, StudyError) as error:
            self.failure = error

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_tuner(
    searcher: WorkerSearcher,
    tick: Callable[[WorkerSearcher], bool],
    work: Work,
    allocation: Allocation,
) -> None:
    """Runs until `tick`, which is called several times a second, returns False."""
    # This puts the model and its data in Ray's object store: one copy on each machine.
    worker = tune.with_parameters(PackWorker, work=work)
    resources = {"CPU": allocation.cpus, "GPU": allocation.gpus}
    with (
        scratch_folder() as scratch,
        environment({"TUNE_MAX_PENDING_TRIALS_PG": str(allocation.workers)}),
    ):
        tuner = tune.Tuner(
            tune.with_resources(worker, resources),
            tune_config=tune.TuneConfig(search_alg=searcher, num_samples=-1),
            run_config=tune.RunConfig(
                name="dropscout",
                storage_path=str(scratch),
                verbose=0,
                callbacks=[_Listener(searcher, tick)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            tuner.fit()
        except _EndedError:
            return
    raise StudyError("Ray Tune stopped before the study had ended")

"""Our Ray Tune Searcher, and the Tuner around it.

A Tune trial is a worker. Tune places it and tells us when it dies; we hand it one pack after
another, each only once it is free, so that the sampler sees the latest results.
"""

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from ray import tune
from ray.exceptions import OutOfMemoryError
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from dropscout.errors import InputError, StudyError
from dropscout.search.execution.clock import Clock
from dropscout.search.execution.cluster import share
from dropscout.search.execution.feeder import Feeder
from dropscout.search.execution.sealing import environment
from dropscout.search.execution.supervisor import Job, Supervisor
from dropscout.search.resources import Allocation
from dropscout.search.workers import (
    Checkpointed,
    Ended,
    Evaluated,
    Finished,
    Ready,
    Surroundings,
    Update,
)
from dropscout.search.workers.trainable import PackWorker
from dropscout.training.protocol import Failure

MOST_FAILED_STARTS = 4


class WorkerSearcher(Searcher):
    def __init__(self, supervisor: Supervisor, feeder: Feeder, clock: Clock, workers: int) -> None:
        super().__init__()
        self._supervisor, self._feeder, self._workers = supervisor, feeder, workers
        self._clock = clock
        self._open: set[str] = set()
        self._idle: dict[str, Ready] = {}
        self._busy: dict[str, tuple[Ready, Job]] = {}
        self._failed_starts = 0

    @property
    def jobs(self) -> list[Job]:
        return [job for _, job in self._busy.values()]

    @property
    def has_workers(self) -> bool:
        return bool(self._idle or self._busy)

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
        self._feeder.supply(len(self._idle), self._clock.budget_left)
        while self._idle and self._supervisor.queue:
            load = Counter(worker.place for worker, _ in self._busy.values())
            trial_id = min(self._idle, key=lambda idle: load[self._idle[idle].place])
            worker, job = self._idle.pop(trial_id), self._supervisor.queue.popleft()
            job.environment = {**worker.environment, "place": worker.place}
            self._busy[trial_id] = worker, job
            worker.handle.assign.remote(self._supervisor.assignment(job))

    def hear(self, trial_id: str, update: Update) -> None:
        for event in update.events:
            if isinstance(event, Ready):
                self._idle[trial_id], self._failed_starts = event, 0
                continue
            worker, job = self._busy[trial_id]
            match event:
                case Evaluated(evaluations):
                    stopped = self._supervisor.evaluated(job, evaluations)
                    if self._supervisor.is_prunable(job):
                        worker.handle.prune.remote(stopped)
                case Finished(member, outcome):
                    self._supervisor.finished(job, member, outcome)
                case Checkpointed(checkpoint):
                    self._supervisor.checkpointed(job, checkpoint)
                case Ended(failure):
                    del self._busy[trial_id]
                    self._supervisor.ended(job, failure)
        if trial_id in self._busy:
            self._busy[trial_id][1].fraction = update.fraction
        # Now, so that an assignment reaches its worker ahead of Tune's next call of `step`.
        self.dispatch()

    def lose(self, trial_id: str, failure: Failure) -> None:
        self._open.discard(trial_id)
        if trial_id in self._busy:
            self._supervisor.lost(self._busy.pop(trial_id)[1], failure)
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
        error = trial.get_error()
        failure = Failure(
            "out_of_memory" if isinstance(error, OutOfMemoryError) else "worker_died",
            f"its worker died: {type(error).__name__}: {error}",
        )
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
            action()
        except (InputError, StudyError) as error:
            self.failure = self.failure or error

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_tuner(
    searcher: WorkerSearcher,
    tick: Callable[[WorkerSearcher], bool],
    trainer: object,
    allocation: Allocation,
    surroundings: Surroundings,
) -> None:
    """Runs until `tick`, which is called several times a second, returns False."""
    worker = tune.with_parameters(
        PackWorker,
        trainer=[share(trainer)],
        surroundings=surroundings,
        device=allocation.device,
        threads=allocation.threads,
    )
    resources = {"CPU": allocation.cpus, "GPU": allocation.gpus}
    with (
        tempfile.TemporaryDirectory(prefix="dropscout-", ignore_cleanup_errors=True) as scratch,
        environment({"TUNE_MAX_PENDING_TRIALS_PG": str(allocation.workers)}),
    ):
        tuner = tune.Tuner(
            tune.with_resources(worker, resources),
            tune_config=tune.TuneConfig(search_alg=searcher, num_samples=-1),
            run_config=tune.RunConfig(
                name="dropscout",
                storage_path=scratch,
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

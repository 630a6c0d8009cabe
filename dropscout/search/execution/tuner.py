"""The Ray Tune Tuner around our Searcher."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial

from dropscout.errors import InputError, StudyError
from dropscout.search.embedded import environment, scratch_folder
from dropscout.search.execution.searcher import WorkerSearcher
from dropscout.search.resources import Allocation
from dropscout.search.workers import Work
from dropscout.search.workers.trainable import PackWorker
from dropscout.training.protocol import Cause, Failure

# The searcher has its own limit.
MOST_PENDING_WORKERS = "10000"


class _EndedError(Exception):
    """Leaves Tune's loop by way of its clean-up."""


class _Listener(tune.Callback):
    """Unlike a Searcher, a callback hears a trial's last result and may drop its bulk."""

    def __init__(self, searcher: WorkerSearcher, tick: Callable[[], bool]) -> None:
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
        if not self._tick():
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
    tick: Callable[[], bool],
    work: Work,
    allocation: Allocation,
) -> None:
    """Runs until `tick`, which is called several times a second, returns False."""
    # This puts the model and its data in Ray's object store: one copy on each machine.
    worker = tune.with_parameters(PackWorker, work=work)
    resources = {"CPU": allocation.cpus, "GPU": allocation.gpus}
    with (
        scratch_folder() as scratch,
        environment({"TUNE_MAX_PENDING_TRIALS_PG": MOST_PENDING_WORKERS}),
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

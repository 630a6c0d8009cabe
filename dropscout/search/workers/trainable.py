"""The Ray Tune trainable: it passes messages between the driver and its training process."""

import gc
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune

from dropscout.search.workers.gauge import Gauge
from dropscout.search.workers.gpus import gpu_device
from dropscout.search.workers.messages import (
    Assignment,
    Died,
    Ended,
    Event,
    Pruned,
    Ready,
    Started,
    Update,
    Woke,
)
from dropscout.search.workers.serving import Work
from dropscout.search.workers.training_process import TrainingProcess

STEP_SECONDS = 1.0
LONGEST_IDLE_SECONDS = 0.25


class PackWorker(tune.Trainable):
    """The driver calls `assign`, `prune` and `sleep` between Tune's calls of `step`."""

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        # See `dropscout.uncollected`.
        gc.freeze()
        gc.enable()
        context, gpus = ray.get_runtime_context(), list(map(str, ray.get_gpu_ids()))
        self._handle = context.current_actor
        self._place = f"{context.get_node_id()[:8]}/{','.join(gpus) or 'cpu'}"
        self._work: Work = replace(shared["work"], device=gpu_device() if gpus else "cpu")
        self._gauge = Gauge(gpus)
        self._process = None if self._work.asleep else self._new_process()
        self._woken_for: Assignment | None = None
        self._busy_at = time.monotonic()

    def assign(self, assignment: Assignment) -> None:
        if assignment.measure:
            self._gauge.start()
        if self._process:
            self._process.assign(assignment)
        else:
            self._process, self._woken_for = self._new_process(), assignment

    def prune(self, answer: Pruned) -> None:
        if self._process:
            self._process.send(answer)

    def sleep(self) -> None:
        """Gives back all the memory that its training process holds."""
        if self._process:
            self._process.close()
        self._process = None

    def step(self) -> dict[str, Any]:
        # An assignment cannot arrive during a step, so steps are short while one is likely.
        idle_step = min(LONGEST_IDLE_SECONDS, 0.005 + (time.monotonic() - self._busy_at) / 10)
        if self._process is None:
            time.sleep(idle_step)
            return {"update": Update([self._ready({})] * (self.iteration == 0))}
        was_idle = self._process.is_idle
        events, output = self._process.events(idle_step if was_idle else STEP_SECONDS)
        if not was_idle:
            self._busy_at = time.monotonic()
        told: list[Event] = []
        for event in events:
            if isinstance(event, Ended | Died):
                self._woken_for = None
                told += self._gauge.read(last=True)
            if not isinstance(event, Started):
                told.append(event)
            elif self._woken_for:
                self._process.assign(self._woken_for)
                self._woken_for = None
                told.append(Woke(event.environment))
            else:
                told.append(self._ready(event.environment))
        self._gauge.read(last=False)
        return {"update": Update(told, output)}

    def cleanup(self) -> None:
        self.sleep()

    def _new_process(self) -> TrainingProcess:
        return TrainingProcess(self._work, Path(self.logdir))

    def _ready(self, environment: Any) -> Ready:
        return Ready(self._handle, self._place, environment)

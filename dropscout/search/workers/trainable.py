"""The Ray Tune trainable: it passes messages between the driver and its training process."""

import time
from pathlib import Path
from typing import Any

import ray
from ray import tune

from dropscout.search.workers.messages import Assignment, Pruned, Ready, Started, Update
from dropscout.search.workers.training_process import TrainingProcess

STEP_SECONDS = 0.5
LONGEST_IDLE_SECONDS = 0.25


class PackWorker(tune.Trainable):
    """The driver calls `assign` and `prune` between Tune's calls of `step`."""

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        context = ray.get_runtime_context()
        self._handle = context.current_actor
        gpus = ",".join(map(str, ray.get_gpu_ids()))
        self._place = f"{context.get_node_id()[:8]}/{gpus or 'cpu'}"
        self._process = TrainingProcess(shared["work"], Path(self.logdir))
        self._busy_at = time.monotonic()

    def assign(self, assignment: Assignment) -> None:
        self._process.assign(assignment)

    def prune(self, answer: Pruned) -> None:
        self._process.send(answer)

    def step(self) -> dict[str, Any]:
        if self._process.is_idle:
            # An assignment cannot arrive during a step, so steps are short while one is likely.
            idle = time.monotonic() - self._busy_at
            events, output = self._process.events(min(LONGEST_IDLE_SECONDS, 0.005 + idle / 10))
        else:
            events, output = self._process.events(STEP_SECONDS)
            self._busy_at = time.monotonic()
        told = [
            Ready(self._handle, self._place, event.environment)
            if isinstance(event, Started)
            else event
            for event in events
        ]
        return {"update": Update(told, output)}

    def cleanup(self) -> None:
        self._process.close()

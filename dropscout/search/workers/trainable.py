"""The Ray Tune trainable: it trains one pack after another and relays what happens."""

import queue
import sys
import threading
import time
import traceback
from collections.abc import Collection, Mapping
from typing import Any

import ray
from ray import tune

from dropscout.search.workers.environment import software_and_hardware
from dropscout.search.workers.messages import (
    Assignment,
    Checkpointed,
    Ended,
    Evaluated,
    Event,
    Finished,
    Ready,
    Update,
)
from dropscout.search.workers.surroundings import Surroundings
from dropscout.training.protocol import Evaluation, Failure, Outcome, Trainer

PROGRESS_SECONDS = 1.0
LONGEST_IDLE_SECONDS = 0.25
# Checkpoints take at most about this share of a training's time.
CHECKPOINT_SHARE = 0.02


class Relay:
    """The observer of a pack, on its training thread."""

    wants_weights = False

    def __init__(self, assignment: Assignment) -> None:
        self.events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self.pruned: queue.SimpleQueue[Collection[int]] = queue.SimpleQueue()
        self.fraction = 0.0
        self._assignment = assignment
        self._checkpoint_at = time.monotonic() + assignment.checkpoint_seconds
        self._asked_at = 0.0

    def progressed(self, fraction: float) -> None:
        self.fraction = fraction

    def evaluated(self, evaluations: Mapping[int, Evaluation]) -> Collection[int]:
        self.events.put(Evaluated(dict(evaluations)))
        return self.pruned.get() if self._assignment.prunable else ()

    def finished(self, member: int, outcome: Outcome) -> None:
        self.events.put(Finished(member, outcome))
        if outcome.state == "failed":
            _check_gpu()

    def checkpoint_due(self) -> bool:
        self._asked_at = time.monotonic()
        return self._asked_at >= self._checkpoint_at

    def save_checkpoint(self, checkpoint: bytes) -> None:
        self.events.put(Checkpointed(checkpoint))
        now = time.monotonic()
        # The driver's copy and write cost about as much again, twice over.
        affordable = 3 * (now - self._asked_at) / CHECKPOINT_SHARE
        self._checkpoint_at = now + max(self._assignment.checkpoint_seconds, affordable)


class PackWorker(tune.Trainable):
    """The driver calls `assign` and `prune` between Tune's calls of `step`."""

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        surroundings: Surroundings = shared["surroundings"]
        surroundings.adopt()
        # Fetched only now, since unpickling may import the user's modules.
        self._trainer: Trainer = ray.get(shared["trainer"][0])
        self._device: str = shared["device"]
        if torch := sys.modules.get("torch"):
            from dropscout.training.process import keep_freed_memory

            keep_freed_memory()
            torch.set_num_threads(shared["threads"])
        context = ray.get_runtime_context()
        self._ready = Ready(
            handle=context.current_actor,
            place=f"{context.get_node_id()[:8]}/{','.join(map(str, ray.get_gpu_ids())) or 'cpu'}",
            environment=software_and_hardware(self._device, shared["threads"]),
        )
        self._relay: Relay | None = None
        self._idle_since = time.monotonic()
        self._is_ready = False

    def assign(self, assignment: Assignment) -> None:
        self._relay = Relay(assignment)
        threading.Thread(target=self._train, args=(assignment, self._relay), daemon=True).start()

    def prune(self, members: Collection[int]) -> None:
        if self._relay:
            self._relay.pruned.put(members)

    def step(self) -> dict[str, Any]:
        if relay := self._relay:
            events = _drain(relay.events)
            if events and isinstance(events[-1], Ended):
                self._relay, self._idle_since = None, time.monotonic()
                self._is_ready = events[-1].failure is None
                events += [self._ready] * self._is_ready
            return {"update": Update(events, relay.fraction)}
        if not self._is_ready:
            # Tune replaces a worker whose step raises.
            _check_gpu()
            self._is_ready = True
            return {"update": Update([self._ready])}
        time.sleep(min(LONGEST_IDLE_SECONDS, 0.005 + (time.monotonic() - self._idle_since) / 10))
        return {"update": Update([])}

    def _train(self, assignment: Assignment, relay: Relay) -> None:
        try:
            self._trainer.train(assignment.pack, self._device, relay, assignment.checkpoint)
        except MemoryError as error:
            relay.events.put(Ended(Failure("out_of_memory", f"out of memory: {error}")))
        # A user's code may raise anything, and the driver must hear.
        except BaseException as error:
            message = f"{type(error).__name__}: {error}\n{traceback.format_exc()}"
            relay.events.put(Ended(Failure("exception", message)))
        else:
            relay.events.put(Ended())


def _check_gpu() -> None:
    """Raises after an error such as a device-side assert, which fails every later use of CUDA."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda and cuda.is_initialized():
        cuda.synchronize()


def _drain(events: "queue.SimpleQueue[Event]") -> list[Event]:
    try:
        drained = [events.get(timeout=PROGRESS_SECONDS)]
    except queue.Empty:
        return []
    while not events.empty():
        drained.append(events.get())
    return drained

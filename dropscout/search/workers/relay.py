"""The observer of a pack: it tells the driver what happens, without holding the training up."""

import time
from collections.abc import Collection, Mapping
from multiprocessing.connection import Connection

from dropscout.search.workers.messages import (
    Assignment,
    Checkpointed,
    Evaluated,
    Finished,
    Progressed,
)
from dropscout.training.protocol import Evaluation, Failure, Outcome

BATCH_SECONDS = 0.1
PROGRESS_SECONDS = 1.0
# Checkpoints take at most about this share of a training's time.
CHECKPOINT_SHARE = 0.02
# A training waits for the pruner after a point that took this long, since the next one would too.
SLOW_POINT_SECONDS = 0.25
# A faster one waits only after these points, and for so long in all. It hears of its end later.
AWAITED_POINTS = (1, 2, 3, 4, 8, 16)
MOST_EARLY_WAIT_SECONDS = 0.5


class Relay:
    wants_weights = False

    def __init__(self, assignment: Assignment, connection: Connection) -> None:
        self._assignment, self._connection = assignment, connection
        self._unsent: list[Mapping[int, Evaluation]] = []
        self._pruned: set[int] = set()
        self._points = self._unanswered = 0
        self._early_wait_left = MOST_EARLY_WAIT_SECONDS
        self._sent_at = self._asked_at = -float("inf")
        self._evaluated_at = self._progressed_at = time.monotonic()
        self._checkpoint_at = time.monotonic() + assignment.checkpoint_seconds
        self.failures: list[Failure] = []

    def progressed(self, fraction: float) -> None:
        if (now := time.monotonic()) - self._progressed_at >= PROGRESS_SECONDS:
            self._progressed_at = now
            self._connection.send(Progressed(fraction))
            self._send_points()

    def evaluated(self, evaluations: Mapping[int, Evaluation]) -> Collection[int]:
        self._unsent.append(dict(evaluations))
        self._points += 1
        now = time.monotonic()
        prunable = self._assignment.prunable
        # A resumed pack's rounding depends on its members leaving at the same step as before.
        in_step = len(self._assignment.pack.members) > 1
        if prunable and (in_step or now - self._evaluated_at >= SLOW_POINT_SECONDS):
            self._exchange(None)
        elif prunable and self._points in AWAITED_POINTS:
            self._exchange(self._early_wait_left)
            self._early_wait_left = max(0, self._early_wait_left - (time.monotonic() - now))
        elif now - self._sent_at >= BATCH_SECONDS:
            self._exchange(0)
        self._evaluated_at = time.monotonic()
        return self._pruned.intersection(evaluations)

    def finished(self, member: int, outcome: Outcome) -> None:
        self._send_points()
        self._connection.send(Finished(member, outcome))
        if outcome.failure:
            self.failures.append(outcome.failure)

    def checkpoint_due(self) -> bool:
        self._asked_at = time.monotonic()
        return self._asked_at >= self._checkpoint_at

    def save_checkpoint(self, checkpoint: bytes) -> None:
        self._send_points()
        self._connection.send(Checkpointed(checkpoint))
        now = time.monotonic()
        # The driver's copy and write cost about as much again, twice over.
        affordable = 3 * (now - self._asked_at) / CHECKPOINT_SHARE
        self._checkpoint_at = now + max(self._assignment.checkpoint_seconds, affordable)

    def _send_points(self) -> None:
        if self._unsent:
            self._connection.send(Evaluated(self._unsent))
            self._unsent, self._sent_at = [], time.monotonic()
            self._unanswered += self._assignment.prunable

    def _exchange(self, patience: float | None) -> None:
        """Sends the points, and waits up to `patience` seconds for each of the pruner's answers."""
        self._send_points()
        while self._unanswered and self._connection.poll(patience):
            self._pruned.update(self._connection.recv().members)
            self._unanswered -= 1

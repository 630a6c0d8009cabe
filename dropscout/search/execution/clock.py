"""The driver's sense of time: the time budget, the time left and the heartbeat."""

import time
from collections.abc import Callable, Sequence

from dropscout.search.execution.supervisor import Job, Supervisor
from dropscout.search.record import HEARTBEAT_SECONDS, Heartbeat, Status, current_status

DISPLAY_SECONDS = 0.5

Watcher = Callable[[Status], None]


class Clock:
    def __init__(self, supervisor: Supervisor, watcher: Watcher | None) -> None:
        self._supervisor, self._watcher = supervisor, watcher
        self._earlier = supervisor.store.heartbeat.seconds
        self._working_since: float | None = None
        self._shown_at = self._stored_at = -float("inf")

    @property
    def seconds(self) -> float:
        """Spent on the study, over all its runs. Starting Ray does not use up a time budget."""
        since = self._working_since
        return self._earlier + (0.0 if since is None else time.monotonic() - since)

    @property
    def budget_left(self) -> float | None:
        budget = self._supervisor.experiment.study.search.time
        return None if budget is None else budget - self.seconds

    def tick(self, total: int | None, jobs: Sequence[Job] = ()) -> None:
        now = time.monotonic()
        if jobs and self._working_since is None:
            self._working_since = now
        if now - self._shown_at < DISPLAY_SECONDS:
            return
        self._shown_at = now
        store, trainings = self._supervisor.store, self._supervisor.trainings
        partial = sum(self._partly_done(job) for job in jobs)
        persist = now - self._stored_at >= HEARTBEAT_SECONDS
        self._stored_at = now if persist else self._stored_at
        left = self._seconds_left(total, partial)
        beat = Heartbeat(seconds=self.seconds, total=total, partial=partial, seconds_left=left)
        store.beat(beat, persist=persist)
        if self._watcher:
            self._watcher(current_status(store, trainings.values()))

    def _partly_done(self, job: Job) -> float:
        finished = sum(self._supervisor.trainings[n].state != "running" for n in job.numbers)
        return max(0.0, job.fraction * len(job.numbers) - finished)

    def _seconds_left(self, total: int | None, partial: float) -> float | None:
        supervisor = self._supervisor
        estimates = [] if self.budget_left is None else [self.budget_left]
        done_now = supervisor.finished_now + partial
        if total is not None and self._working_since is not None and done_now > 0:
            left = total - len(supervisor.trainings) + len(supervisor.unfinished()) - partial
            estimates.append(left / done_now * (time.monotonic() - self._working_since))
        return max(0.0, min(estimates)) if estimates else None

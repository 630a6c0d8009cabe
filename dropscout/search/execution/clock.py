"""The driver's sense of time: the time budget, the time left and the heartbeat."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from dropscout.search.execution.supervisor import Job, Supervisor
from dropscout.search.record import HEARTBEAT_SECONDS, Heartbeat, Overdue, Status, current_status
from dropscout.search.resources import Forecast

DISPLAY_SECONDS = 0.5
# A training is overdue once it has run for this long, and for so many times the median and the
# longest of those that completed.
OVERDUE_SECONDS, TIMES_THE_MEDIAN, TIMES_THE_LONGEST = 20, 10, 3
LEAST_PEERS = 2

Watcher = Callable[[Status], None]


class Clock:
    def __init__(self, supervisor: Supervisor, watcher: Watcher | None) -> None:
        self._supervisor, self._watcher = supervisor, watcher
        self._earlier = supervisor.store.heartbeat.seconds
        self._forecast = Forecast(supervisor.experiment.space, adaptive=supervisor.adaptive)
        self._finished_before = set(supervisor.trainings) - set(supervisor.unfinished())
        self._working_since: float | None = None
        self._shown_at = self._stored_at = -float("inf")
        self._usual_seconds, self._overdue_seconds = 0.0, float("inf")

    @property
    def seconds(self) -> float:
        """Spent on the study, over all its runs. Starting Ray does not use up a time budget."""
        since = self._working_since
        return self._earlier + (0.0 if since is None else time.monotonic() - since)

    @property
    def budget_left(self) -> float | None:
        budget = self._supervisor.experiment.study.search.time
        return None if budget is None else budget - self.seconds

    @property
    def is_out_of_time(self) -> bool:
        return self.budget_left is not None and self.budget_left <= 0

    def start(self) -> None:
        self._working_since = self._working_since or time.monotonic()

    def is_overdue(self, job: Job) -> bool:
        """A pack's members share its time."""
        return time.monotonic() - job.started_at > self._overdue_seconds * len(job.numbers)

    def tick(self, total: int | None, jobs: Sequence[Job] = ()) -> None:
        now = time.monotonic()
        if now - self._shown_at < DISPLAY_SECONDS:
            return
        self._shown_at = now
        store, trainings = self._supervisor.store, self._supervisor.trainings
        partial = sum(self._partly_done(job) for job in jobs)
        persist = now - self._stored_at >= HEARTBEAT_SECONDS
        self._stored_at = now if persist else self._stored_at
        left = self._seconds_left(total, jobs)
        beat = Heartbeat(seconds=self.seconds, total=total, partial=partial, seconds_left=left)
        store.beat(beat, persist=persist)
        self._supervisor.mark_queued()
        self._measure_peers()
        if self._watcher:
            overdue = [
                Overdue(job.name, now - job.started_at, self._usual_seconds * len(job.numbers))
                for job in filter(self.is_overdue, jobs)
            ]
            status = current_status(store, trainings.values(), self._supervisor.found_labels)
            notices = tuple(self._supervisor.notices)
            self._watcher(replace(status, overdue=tuple(overdue), notices=notices))

    def _measure_peers(self) -> None:
        peers = [t.seconds for t in self._supervisor.trainings.values() if t.state == "complete"]
        if len(peers) >= LEAST_PEERS:
            self._usual_seconds = statistics.median(peers)
            self._overdue_seconds = max(
                OVERDUE_SECONDS,
                TIMES_THE_MEDIAN * self._usual_seconds,
                TIMES_THE_LONGEST * max(peers),
            )

    def _partly_done(self, job: Job) -> float:
        finished = sum(self._supervisor.trainings[n].state != "running" for n in job.numbers)
        return max(0.0, job.fraction * len(job.numbers) - finished)

    def _seconds_left(self, total: int | None, jobs: Sequence[Job]) -> float | None:
        estimates = [] if self.budget_left is None else [self.budget_left]
        if total is not None and self._working_since is not None:
            done, left = self._work(total, jobs)
            if done > 0:
                estimates.append(left / done * (time.monotonic() - self._working_since))
        return max(0.0, min(estimates)) if estimates else None

    def _work(self, total: int, jobs: Sequence[Job]) -> tuple[float, float]:
        """What this run has done and what is left, with each training weighed by its size."""
        trainings, forecast = list(self._supervisor.trainings.values()), self._forecast
        forecast.learn(trainings)
        fractions = {number: job.fraction for job in jobs for number in job.numbers}
        done, left = 0.0, max(0, total - len(trainings)) * forecast.next_size(trainings, total)
        for training in trainings:
            if training.number not in self._finished_before:
                share = fractions.get(training.number, 0) if training.state == "running" else 1
                size = forecast.size(training.configuration)
                done, left = done + share * size, left + (1 - share) * size
        return done, left

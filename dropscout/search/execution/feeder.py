"""Asks the planner for packs on a thread of its own, so that a slow sampler stalls no worker."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from dropscout.search.execution.supervisor import Supervisor
from dropscout.search.proposals import Planner
from dropscout.search.record import Proposal, Training
from dropscout.spaces.configuration import Configuration

# A faster sampler is asked only when a worker is free, so that it knows the latest results.
SLOW_SECONDS = 0.5
BRIEF_WAIT_SECONDS = 0.02


@dataclass(frozen=True)
class Answer:
    proposal: Proposal | None
    total: int | None
    finalists: Sequence[Configuration]
    seconds: float


class Feeder:
    def __init__(self, planner: Planner, supervisor: Supervisor) -> None:
        self.planner, self._supervisor = planner, supervisor
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sampler")
        self._pending: Future[Answer] | None = None
        self._results_when_asked = -1
        self._latest: Answer | None = None
        self.total = planner.total(list(supervisor.trainings.values()))

    @property
    def is_done(self) -> bool:
        return self._is_waiting() and not self._supervisor.unfinished()

    def supply(self, idle_workers: int, seconds_left: float | None) -> None:
        """Keeps a pack queued for each idle worker."""
        while True:
            slow = self._latest is not None and self._latest.seconds > SLOW_SECONDS
            wanted = len(self._supervisor.queue) < idle_workers + slow
            if self._pending is None and wanted and not self._is_waiting():
                self._results_when_asked = self._supervisor.finished_now
                trainings = list(self._supervisor.trainings.values())
                self._pending = self._thread.submit(self._ask, trainings, seconds_left)
                wait([self._pending], BRIEF_WAIT_SECONDS)
            if self._pending is None or not self._pending.done():
                return
            self._accept(self._pending.result())

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _is_waiting(self) -> bool:
        """Whether the planner had nothing to start, and no result has come since."""
        refused = self._pending is None and self._latest is not None and not self._latest.proposal
        return refused and self._results_when_asked == self._supervisor.finished_now

    def _accept(self, answer: Answer) -> None:
        self._pending, self._latest, self.total = None, answer, answer.total
        if answer.finalists:
            self._supervisor.store.update_header(finalists=answer.finalists)
        if answer.proposal:
            self._supervisor.add(answer.proposal)

    def _ask(self, trainings: Sequence[Training], seconds_left: float | None) -> Answer:
        started = time.monotonic()
        proposal = self.planner.propose(trainings, seconds_left)
        confirming = proposal is not None and proposal.stage == "confirm"
        finalists = self.planner.finalists(trainings) if confirming else []
        seconds = time.monotonic() - started
        return Answer(proposal, self.planner.total(trainings), finalists, seconds)

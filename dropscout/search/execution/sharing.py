"""How many trainings may run at once in one place: on a GPU, or on a node's CPUs."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from dropscout.search.execution.supervisor import Job
from dropscout.search.resources import USABLE_SHARE
from dropscout.search.workers import Ready

# Of the trainings that ran together when one of them lacked memory, this share may from then on.
BACK_OFF = 0.75


class Sharing:
    def __init__(self, *, measured: bool) -> None:
        self._measured = measured
        self._largest_share: float | None = None
        self._most_that_fit = math.inf

    @property
    def limit(self) -> float:
        if not self._measured:
            return self._most_that_fit
        if self._largest_share is None:
            return 1
        return max(1, min(self._most_that_fit, USABLE_SHARE // max(self._largest_share, 0.01)))

    def wants_measure(self, job: Job) -> bool:
        return self._measured and (job.alone or self._largest_share is None)

    def measure(self, share: float) -> None:
        self._largest_share = max(share, self._largest_share or 0)

    def back_off(self, together: int) -> None:
        """A training that lacked memory as one of `together` has succeeded alone."""
        self._most_that_fit = min(self._most_that_fit, max(1, int(BACK_OFF * together)))

    def vacancies(self, idle: Iterable[Ready], running: Iterable[tuple[Ready, Job]]) -> int:
        load, places = _load(running), Counter(worker.place for worker in idle)
        return int(sum(max(0, min(n, self._room(load[place]))) for place, n in places.items()))

    def matches(
        self, queue: Sequence[Job], idle: Mapping[str, Ready], running: Iterable[tuple[Ready, Job]]
    ) -> Iterator[tuple[Job, str]]:
        """The jobs that can start now, each with the key of its worker in `idle`."""
        load, idle = _load(running), dict(idle)
        for job in list(queue):
            free = [key for key, worker in idle.items() if self._room(load[worker.place]) > 0]
            if not free:
                return
            key = min(free, key=lambda key: (load[idle[key].place], not idle[key].environment))
            place = idle.pop(key).place
            # Otherwise it waits, and nothing else starts there meanwhile.
            if not (job.alone and load[place]):
                yield job, key
            load[place] += _weight(job)

    def _room(self, load: int) -> float:
        return min(self.limit, _WHOLE_PLACE) - load


_WHOLE_PLACE = 10**6


def _weight(job: Job) -> int:
    return _WHOLE_PLACE if job.alone else 1


def _load(running: Iterable[tuple[Ready, Job]]) -> Counter[str]:
    load: Counter[str] = Counter()
    for worker, job in running:
        load[worker.place] += _weight(job)
    return load

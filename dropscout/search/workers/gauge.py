"""Measures a training's GPU memory from outside, which works for any program."""

import time
from collections.abc import Sequence

from dropscout.search.workers.gpus import free_on
from dropscout.search.workers.messages import Measured

READING_SECONDS = 1.0


class Gauge:
    """It reads the whole card, so the training must be alone there."""

    def __init__(self, gpus: Sequence[str]) -> None:
        self._gpus = gpus
        self._free_before = 0
        self._least_free: int | None = None
        self._read_at = 0.0

    def start(self) -> None:
        self._least_free, self._read_at = free_on(self._gpus), time.monotonic()
        # What an earlier training's process still holds counts as used.
        self._free_before = max(self._free_before, self._least_free or 0)

    def read(self, *, last: bool) -> list[Measured]:
        due = last or time.monotonic() - self._read_at >= READING_SECONDS
        if self._least_free is None or not due:
            return []
        free = free_on(self._gpus)
        least = self._least_free if free is None else min(self._least_free, free)
        self._least_free, self._read_at = None if last else least, time.monotonic()
        return [Measured(1 - least / max(1, self._free_before))] * last

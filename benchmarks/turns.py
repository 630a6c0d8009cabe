"""Times programs that take short turns on the whole machine, so that its drift meets all alike.

A shared machine's speed can change by a third within a minute. Timers run on while a program
waits for its turn, so whatever it does by the clock is overcounted.
"""

import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil


class Contender:
    """A command, which runs only in its turns."""

    def __init__(self, words, turn_seconds=1.0, endless=False, cwd=None):
        self._words, self._cwd = words, cwd
        self._turn_seconds, self.endless = turn_seconds, endless
        self._turns, self._stopped = [], []
        self.output = ""

    def seconds(self, until=float("inf")):
        """How long it had run by a time of `time.time`."""
        return sum(max(0, min(end, until) - start) for start, end in self._turns)

    @contextmanager
    def _started(self):
        with tempfile.TemporaryFile("a+") as log:
            start = time.time()
            self._process = psutil.Popen(self._words, cwd=self._cwd, stdout=log, stderr=log)
            self._stop(start)
            try:
                yield
            finally:
                for process in self._stopped:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                status = self._process.wait()
                log.seek(0)
                self.output = log.read()
        if status and not self.endless:
            sys.exit(f"{self.output}\n{self._words} ended with status {status}")

    def _take_turn(self):
        start = time.time()
        for process in self._stopped:
            with suppress(psutil.NoSuchProcess):
                process.resume()
        with suppress(psutil.TimeoutExpired):
            self._process.wait(self._turn_seconds)
        self._stop(start)

    def _stop(self, start):
        self._stopped = []
        self._stop_others()
        self._turns.append((start, time.time()))
        # A process may have started another just before it was stopped.
        self._stop_others()

    def _stop_others(self):
        if self._is_alive():
            for process in {self._process, *self._process.children(True)} - {*self._stopped}:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    self._stopped.append(process)

    def _is_alive(self):
        return self._process.poll() is None


def take_turns(*contenders):
    """Until all have ended, but those that are endless."""
    with ExitStack() as stack:
        for contender in contenders:
            stack.enter_context(contender._started())
        while any(each._is_alive() and not each.endless for each in contenders):
            for contender in filter(Contender._is_alive, contenders):
                contender._take_turn()

"""A worker's training process, seen from outside.

Trainings run in a child of Ray's worker, since only a parent learns how a process died, and only
another process can end one that hangs.
"""

import multiprocessing
import queue
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dropscout.search.workers.family import kill_family
from dropscout.search.workers.messages import (
    Assignment,
    Died,
    Ended,
    Event,
    Pruned,
    Retired,
    Started,
)
from dropscout.search.workers.serving import Work, serve
from dropscout.search.workers.settings import START_METHOD
from dropscout.training.protocol import Cause, Failure

# Time for a process that has hung to write where it is.
GRACE_SECONDS = 0.5
# Messages that follow each other this closely reach the driver together.
LINGER_SECONDS = 0.002
LAST_BYTES, LAST_LINES, INNERMOST_FRAMES = 4000, 12, 6


class TrainingProcess:
    """Starts another whenever one dies, hangs or retires."""

    def __init__(self, work: Work, folder: Path) -> None:
        self._work = work
        self._output, self._stack = folder / "output", folder / "stack"
        self._output.write_bytes(b"")
        self._bytes_read = 0
        self._assignment: Assignment | None = None
        self._start()

    def assign(self, assignment: Assignment) -> None:
        self.is_idle, self._assignment, self._assigned_at = False, assignment, time.monotonic()
        self._last_output = b""
        self.send(assignment)

    def send(self, message: Assignment | Pruned) -> None:
        # If it has died, `events` says so.
        with suppress(OSError):
            self._connection.send(message)

    def events(self, patience: float) -> tuple[list[Event | Started], bytes]:
        """What has happened and been printed, waiting up to `patience` seconds for an event."""
        dead = not self.is_idle and not self._process.is_alive()
        if dead:
            # The pipe stays open if a process that it started lives on.
            self._reader.join(1)
        events: list[Event | Started] = []
        retired = False
        for message in self._messages(0 if dead else patience):
            if isinstance(message, Retired):
                retired = True
                self._import_first(["torch"] * message.with_torch)
            elif message is None:
                self._process.join(GRACE_SECONDS)
            else:
                events.append(message)
                self.is_idle = isinstance(message, Started)
                if isinstance(message, Ended):
                    self._assignment = None
        output = self._new_output()
        if retired:
            self._restart()
        elif dead and not self.is_idle:
            events.append(Died(self._failure("worker_died", _exit(self._process.exitcode or 0))))
            self._restart()
        elif reason := self._lateness():
            events.append(Ended(self._failure("timeout", reason)))
            self._restart()
        return events, output

    def close(self) -> None:
        kill_family(self._process.pid)
        self._process.kill()
        # One that waits for a dead disk cannot be killed.
        self._process.join(10)

    def _start(self) -> None:
        self.is_idle = False
        self._assignment = None
        self._last_output = b""
        self._stack.write_bytes(b"")
        context = multiprocessing.get_context(START_METHOD)
        self._connection, theirs = context.Pipe()
        arguments = (self._work, theirs, self._output, self._stack)
        self._process = context.Process(target=serve, args=arguments)  # type: ignore[attr-defined]
        self._process.start()
        theirs.close()
        self._inbox: queue.SimpleQueue[Event | Started | Retired | None] = queue.SimpleQueue()
        # On a thread, so that the training never waits for the driver's next call.
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _restart(self) -> None:
        self.close()
        self._start()

    def _import_first(self, modules: list[str]) -> None:
        """A library's settings can be restored only if they were read before any training."""
        imports = list(dict.fromkeys([*self._work.setup.imports, *modules]))
        self._work = replace(self._work, setup=replace(self._work.setup, imports=imports))

    def _read(self) -> None:
        connection, inbox = self._connection, self._inbox
        with suppress(EOFError, OSError):
            while True:
                inbox.put(connection.recv())
        inbox.put(None)

    def _messages(self, patience: float) -> list[Event | Started | Retired | None]:
        """None is the end of the pipe."""
        messages = []
        with suppress(queue.Empty):
            messages.append(self._inbox.get(timeout=patience))
            time.sleep(LINGER_SECONDS)
            while True:
                messages.append(self._inbox.get_nowait())
        return messages

    def _new_output(self) -> bytes:
        with self._output.open("rb") as file:
            file.seek(self._bytes_read)
            output = file.read()
        self._bytes_read += len(output)
        self._last_output = (self._last_output + output)[-LAST_BYTES:]
        return output

    def _lateness(self) -> str | None:
        assignment = self._assignment
        if not (assignment and assignment.seconds_allowed):
            return None
        if time.monotonic() - self._assigned_at < assignment.seconds_allowed + GRACE_SECONDS:
            return None
        return f"it ran longer than training.timeout, {assignment.timeout:g} s"

    def _failure(self, cause: Cause, reason: str) -> Failure:
        text = self._last_output.decode(errors="replace")
        printed = [line for line in text.splitlines() if line.strip()][-LAST_LINES:]
        # The main thread comes last.
        stack = self._stack.read_text(errors="replace").rpartition("call first):\n")[2]
        frames = [line for line in stack.splitlines() if line.startswith("  File")]
        lines = [f"{reason}; last output: {printed[-1][:200]}" if printed else reason]
        if frames:
            lines += ["It was here (most recent call first):", *frames[:INNERMOST_FRAMES]]
        if printed[1:]:
            lines += ["Its last output:", *printed]
        return Failure(cause, "\n".join(lines))


def _exit(status: int) -> str:
    if status >= 0:
        return f"its worker died with exit status {status}"
    name = {number.value: number.name for number in signal.Signals}.get(-status, "unnamed")
    hint = ", which the system sends when memory runs out" if name == "SIGKILL" else ""
    return f"its worker died of signal {-status}, {name} ({signal.strsignal(-status)}){hint}"

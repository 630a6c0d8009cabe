"""Running a program, following its output, and ending it with all that it has started."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

POLL_SECONDS = 0.02
GRACE_SECONDS = 3.0
"""Between asking it to end and killing it."""
CHUNK_BYTES = 2**20


class Process:
    """Its output goes to a file: it never waits for a reader, and no child can hold a pipe open."""

    def __init__(
        self, arguments: Sequence[str], env: Mapping[str, str], directory: Path, log: Path
    ) -> None:
        with log.open("ab") as output:
            self._log, self._start = log, output.tell()
            self._process = subprocess.Popen(
                arguments,
                cwd=directory,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def output(self) -> Iterator[bytes]:
        """As it is written, until the program has ended."""
        with self._log.open("rb", buffering=0) as file:
            file.seek(self._start)
            while self.status is None:
                if chunk := file.read(CHUNK_BYTES):
                    yield chunk
                else:
                    time.sleep(POLL_SECONDS)
            self._end()
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._end()

    def _end(self) -> None:
        # Launchers such as torchrun put their children in groups of their own.
        descendants: list[psutil.Process] = []
        if self.status is None:
            with suppress(psutil.Error):
                descendants = psutil.Process(self._process.pid).children(recursive=True)
        try:
            self._signal(kill=False)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_SECONDS)
        finally:
            self._signal(kill=True)
            for descendant in descendants:
                with suppress(psutil.Error):
                    descendant.kill()
            self._process.wait()

    def _signal(self, *, kill: bool) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if os.name == "posix":
                os.killpg(self._process.pid, signal.SIGKILL if kill else signal.SIGTERM)
            else:
                self._process.kill()

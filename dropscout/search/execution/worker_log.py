"""What the user's code prints in the workers, written to the run's folder as it comes."""

from contextlib import suppress
from pathlib import Path

WORKER_LOG = "workers.log"


class WorkerLog:
    def __init__(self, folder: Path) -> None:
        self._file = folder / WORKER_LOG
        self._source: str | None = None
        self._line_is_open = False

    def write(self, source: str, output: bytes) -> None:
        """A heading names the source whenever it changes."""
        if not output:
            return
        heading = f"{chr(10) * self._line_is_open}==> {source} <==\n" * (source != self._source)
        self._source, self._line_is_open = source, not output.endswith(b"\n")
        # On a full disk, the storage's error is the one to show.
        with suppress(OSError), self._file.open("ab") as file:
            file.write(heading.encode() + output)

"""The runs that a dashboard serves, each under an id that is its own."""

import logging
import os
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dropscout.dashboards.live.snapshot import Snapshot
from dropscout.errors import InputError, StudyError
from dropscout.search.record import POINTER, Store, is_run

_log = logging.getLogger(__name__)

_LEAST_PAUSE_SECONDS, _PAUSE_PER_SECOND_READ = 1, 4
_EDITIONS = 100_000


class Run:
    """Its id has two parts. The first comes from its folder, so that a page finds the same run
    after a restart. The second comes from its snapshot's `edition`: browsers keep finished trials
    for as long as the id stays.
    """

    def __init__(self, folder: Path, storage: str | None) -> None:
        self.folder, self._storage = folder, storage
        self.link_id = zlib.crc32(os.fsencode(folder)) * _EDITIONS
        """Leads to whichever edition is current."""
        self.problem: str | None = None
        """Why the last reading failed."""
        self._snapshot: Snapshot | None = None
        self._next_reading = 0.0
        self._turn = threading.Lock()

    def id_of(self, snapshot: Snapshot) -> int:
        return self.link_id + 1 + zlib.crc32(snapshot.edition.encode()) % (_EDITIONS - 1)

    def snapshot(self) -> Snapshot | None:
        """Up to date, unless there is a `problem`."""
        with self._turn:
            began = time.monotonic()
            if began >= self._next_reading:
                self._read()
                # Reading a large study must leave the machine, and SQLite's lock, to the search.
                took = time.monotonic() - began
                pause = max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_SECOND_READ * took)
                self._next_reading = began + took + pause
            return self._snapshot

    def _read(self) -> None:
        try:
            store = Store.existing(self.folder, self._storage)
            try:
                self._snapshot, self.problem = Snapshot.of(store, self._snapshot), None
            finally:
                store.disconnect()
        # A damaged record can fail in any way, and must not take the other runs with it.
        except Exception as error:
            explained = isinstance(error, InputError | StudyError)
            problem = str(error) if explained else f"{self.folder} cannot be read: {error!r}"
            if problem != self.problem:
                _log.warning("%s", problem)
            self.problem = problem


class Runs:
    """One run, or those that a folder holds at any time."""

    def __init__(self, folder: Path, storage: str | None) -> None:
        self.folder, self._storage = folder.resolve(), storage
        self._known: dict[Path, Run] = {}
        self._alone = False
        if is_run(folder) or not folder.is_dir():
            self._check_alone(folder)
        elif storage and not self._folders():
            # A folder that has lost its pointer is a run if the storage has a study of its name.
            with suppress(InputError):
                self._check_alone(folder)

    @property
    def alone(self) -> bool:
        """Whether the folder is itself a run."""
        return self._alone or is_run(self.folder)

    def __iter__(self) -> Iterator[Run]:
        self._known = {
            folder: self._known.get(folder) or Run(folder, self._storage_of(folder))
            for folder in self._folders()
        }
        return iter(self._known.values())

    def find(self, study_id: int) -> Run | None:
        return next(
            (run for run in self if run.link_id // _EDITIONS == study_id // _EDITIONS), None
        )

    def _check_alone(self, folder: Path) -> None:
        Store.existing(folder, self._storage).disconnect()
        self._alone = True

    def _folders(self) -> list[Path]:
        if self.alone:
            return [self.folder]
        return sorted(filter(_is_open_run, self.folder.glob("*/")))

    def _storage_of(self, folder: Path) -> str | None:
        elsewhere = folder == self.folder or (folder / POINTER).is_file()
        return self._storage if elsewhere else None


def _is_open_run(folder: Path) -> bool:
    try:
        return is_run(folder)
    except PermissionError:
        return False

"""Where a run's Optuna study is kept: SQLite in its folder, a journal file or a database."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from sqlalchemy import URL, NullPool, create_engine, text
from sqlalchemy.exc import SQLAlchemyError

from dropscout.errors import InputError, StudyError
from dropscout.files import write_atomically
from dropscout.search.record.addresses import database_url, is_url, shown, without_password
from dropscout.spaces.paths import moved

DATABASE = "study.db"
POINTER = "storage.json"


def is_run(folder: Path) -> bool:
    return (folder / DATABASE).is_file() or (folder / POINTER).is_file()


def _is_set_up(url: URL, options: dict[str, object]) -> bool:
    """Optuna would finish setting a database up, which fails the run that is doing so."""
    with create_engine(url, poolclass=NullPool, **options).connect() as connection:
        return connection.scalar(text("SELECT version_num FROM alembic_version")) is not None


@dataclass(frozen=True, repr=False)
class Location:
    folder: Path
    external: str | None
    """A database URL, perhaps with a password, or a journal's path. None: the folder's SQLite."""
    name: str
    """Of the study, if it is new or shares its storage."""

    @classmethod
    def of(cls, folder: Path, storage: str | None = None) -> Location:
        """The folder's storage. A folder that has a study keeps it where it is."""
        if storage and database_url(storage) is None:
            storage = str(Path(storage).expanduser().absolute())
        asked = cls(folder, storage or None, folder.resolve().name)
        if (folder / POINTER).is_file():
            pointer = json.loads((folder / POINTER).read_text(encoding="utf-8"))
            place = pointer["storage"]
            place = place if is_url(place) else moved(place, pointer.get("folder"), folder)
            stored = cls(folder, place, pointer["study"])
        elif (folder / DATABASE).is_file():
            stored = cls(folder, None, asked.name)
        else:
            return asked
        if storage and asked._address() != stored._address():
            raise InputError(f"--storage: {folder} keeps its study in {stored}, not in {asked}")
        return cls(folder, storage or stored.external, stored.name)

    def __str__(self) -> str:
        url = self._url() if self.external else None
        return shown(url) if url else self.external or str(self.folder / DATABASE)

    def open(self, *, writing: bool = False) -> BaseStorage:
        url = self._url()
        with self.guarded(InputError):
            storage = self._journal(writing) if url is None else self._database(url, writing)
        if writing and self.external:
            pointer = {"storage": self._address(), "study": self.name}
            pointer["folder"] = os.path.normpath(self.folder.absolute())
            write_atomically(self.folder / POINTER, json.dumps(pointer))
        return storage

    @contextmanager
    def guarded(self, failure: type[Exception] = StudyError) -> Iterator[None]:
        """Turns a storage's errors into one line, whose traceback holds no password."""
        try:
            yield
        except (SQLAlchemyError, StorageInternalError, OSError) as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            reason = str(cause).strip().partition("\n")[0]
            if (url := self._url()) and url.username:
                # With its colon mistyped, a password is read as part of the user's name.
                reason = reason.replace(f'"{url.username}"', '"..."')
            raise failure(f"cannot use the study's storage, {self}: {reason}") from None

    def _address(self) -> str:
        url = self._url() if self.external else None
        return without_password(url) if url else str(self)

    def _url(self) -> URL | None:
        if self.external is None:
            return URL.create("sqlite", database=str((self.folder / DATABASE).absolute()))
        return database_url(self.external)

    def _database(self, url: URL, writing: bool) -> RDBStorage:
        if url.get_backend_name() == "sqlite":
            options: dict[str, object] = {"connect_args": {"timeout": 60}}
        else:
            options = {"pool_pre_ping": True}
        try:
            if not writing and not _is_set_up(url, options):
                raise InputError(f"{self} has no study yet")
            return RDBStorage(
                url.render_as_string(hide_password=False),
                engine_kwargs=options,
                skip_table_creation=not writing,
            )
        except ImportError:
            raise InputError(
                f"--storage: no driver for {url.drivername}; the extra `postgres` has one"
            ) from None

    def _journal(self, writing: bool) -> JournalStorage:
        path = Path(str(self.external))
        if path.is_file():
            content = path.read_bytes()
            if content and not content.startswith(b'{"op_code"'):
                raise InputError(f"--storage: {path} exists and is not an Optuna journal")
            # A kill or a full disk can leave half a line, which appending would make unreadable.
            if writing and not content.endswith(b"\n"):
                os.truncate(path, content.rfind(b"\n") + 1)
        elif not writing:
            raise InputError(f"the journal of {self.folder} is missing: {path}")
        # Optuna's usual lock is a symbolic link, which takes a privilege on Windows.
        lock = JournalFileOpenLock(str(path), grace_period=10)
        return JournalStorage(JournalFileBackend(str(path), lock))

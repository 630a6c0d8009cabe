"""One driver at a time in a run's folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dropscout.errors import InputError
from dropscout.search.record.addresses import refuse_address


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    refuse_address(folder)
    file = folder / ".lock"
    lock = FileLock(file, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by another `dropscout run`") from None
    except OSError as error:
        raise InputError(f"--out {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        # Bad input leaves no folder behind.
        if list(folder.iterdir()) == [file]:
            with suppress(OSError):
                file.unlink()
                folder.rmdir()
        lock.release()

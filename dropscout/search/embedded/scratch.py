"""Temporary folders, and clearing away what a killed run has left."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

PREFIX = "ds"
LOCK, MARK = "dropscout.lock", "dropscout.locked"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Its lock is held for as long as it is in use, which tells it from an abandoned one."""
    with tempfile.TemporaryDirectory(None, PREFIX, _root(), ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with FileLock(folder / LOCK):
            (folder / MARK).touch()
            yield folder


def clear_leftovers(run_folder: Path) -> None:
    """This user's abandoned scratch folders with their Rays, and the run's half-written files."""
    for mark in _root().glob(f"{PREFIX}*/{MARK}"):
        # A lock that is held raises an OSError too.
        with suppress(OSError):
            if _is_own(mark.parent):
                with FileLock(mark.with_name(LOCK), timeout=0):
                    _end_processes(mark.parent)
                shutil.rmtree(mark.parent)
    for file in [*run_folder.glob(".*.partial"), *run_folder.glob("checkpoints/.*.partial")]:
        writer = file.suffixes[-2].lstrip(".") if file.suffixes[1:] else ""
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            file.unlink(missing_ok=True)


def _root() -> Path:
    # Ray puts sockets here, whose paths must be short.
    usual = tempfile.gettempdir()
    return Path("/tmp" if len(usual) > 20 and os.name == "posix" else usual)


def _is_own(folder: Path) -> bool:
    return not folder.is_symlink() and (os.name != "posix" or folder.stat().st_uid == os.getuid())


def _end_processes(home: Path) -> None:
    """The embedded Ray's, which have its scratch folder as their home."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            # Those that rename themselves overwrite their environment, but their logs are open.
            logs = process.open_files() if process.name().startswith("ray::") else []
            if process.environ().get("HOME") == str(home) or any(
                Path(log.path).is_relative_to(home.resolve()) for log in logs
            ):
                process.kill()

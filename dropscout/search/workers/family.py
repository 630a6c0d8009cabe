"""A training process and all that it has started, which end together."""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil


def found_family() -> None:
    """Starts a session, by which its members can be found even once their parent has died."""
    if os.name == "posix":
        os.setsid()
        # Programs that it starts would inherit the signals that Ray and the driver block.
        signal.pthread_sigmask(signal.SIG_SETMASK, [])


def end_with_parent(connection: Connection) -> None:
    """Ends the family when its worker dies. `connection` is the head's, to that worker."""
    head, parent = psutil.Process(), multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        try:
            parent.join()
            kill_family(head.pid)
            head.kill()
        finally:
            os._exit(1)

    # A process, since a dying worker kills the head before any of its threads can act.
    if os.name != "posix":
        threading.Thread(target=watch, daemon=True).start()
    elif os.fork() == 0:
        connection.close()
        watch()


def kill_family(head: int) -> None:
    """All but the caller and `head`, which may be dead already."""
    members = [head, *(pid for pid in psutil.pids() if pid != head and _session(pid) == head)]
    found: set[psutil.Process] = set()
    for pid in members:
        with suppress(psutil.Error):
            # Some launchers, such as torchrun, give their children sessions of their own.
            found.update([member := psutil.Process(pid)], member.children(recursive=True))
    for process in found:
        with suppress(psutil.Error):
            if process.pid not in (head, os.getpid()):
                process.kill()


def _session(pid: int) -> int | None:
    with suppress(OSError):
        return os.getsid(pid) if os.name == "posix" else None
    return None

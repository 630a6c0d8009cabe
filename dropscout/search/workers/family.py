"""A training process and all that it has started, which end together."""

import os
import signal
from contextlib import suppress

import psutil


def found_family() -> None:
    """Starts a session, by which its members can be found even once their parent has died."""
    if os.name == "posix":
        os.setsid()
        # Programs that it starts would inherit the signals that Ray and the driver block.
        signal.pthread_sigmask(signal.SIG_SETMASK, [])


def kill_family(head: int) -> None:
    """All but `head` itself, which may be dead already."""
    members = [head, *(pid for pid in psutil.pids() if pid != head and _session(pid) == head)]
    found: set[psutil.Process] = set()
    for pid in members:
        with suppress(psutil.Error):
            # Some launchers, such as torchrun, give their children sessions of their own.
            found.update([member := psutil.Process(pid)], member.children(recursive=True))
    for process in found:
        with suppress(psutil.Error):
            if process.pid != head:
                process.kill()


def _session(pid: int) -> int | None:
    with suppress(OSError):
        return os.getsid(pid) if os.name == "posix" else None
    return None

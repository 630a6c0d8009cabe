"""The signals on which a study ends in order."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

HANGUP: signal.Signals | None = getattr(signal, "SIGHUP", None)


def ending_signals() -> list[signal.Signals]:
    """Ctrl-C, SIGTERM and a closed terminal's SIGHUP, unless `nohup` has it ignored."""
    heeded = [HANGUP] if HANGUP and signal.getsignal(HANGUP) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]


@contextmanager
def shielded_from_hangup() -> Iterator[None]:
    """Processes started meanwhile outlive the terminal, so that we can end them in order."""
    if HANGUP is None:
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [HANGUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

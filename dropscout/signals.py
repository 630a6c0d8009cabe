"""The signals on which a study ends in order."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

HANGUP: signal.Signals | None = getattr(signal, "SIGHUP", None)


def ending_signals() -> list[signal.Signals]:
    """Ctrl-C, SIGTERM and a closed terminal's SIGHUP, unless `nohup` has it ignored."""
    heeded = [HANGUP] if HANGUP and signal.getsignal(HANGUP) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]


@contextmanager
def shielded() -> Iterator[None]:
    """Processes started meanwhile are deaf to ending signals, so that we can end them in order.

    A terminal, `timeout` and Slurm signal all of a program's processes at once.
    """
    if HANGUP is None:
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [HANGUP, signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def interruptions(interrupted: threading.Event | None = None) -> Iterator[threading.Event]:
    """Turns an ending signal into an event, so that Ray ends in order. A second one raises."""
    event = interrupted or threading.Event()

    def note(number: int, _: object) -> None:
        # A closing terminal and its shell each send a SIGHUP.
        if event.is_set() and number != HANGUP:
            raise KeyboardInterrupt
        event.set()

    in_main_thread = threading.current_thread() is threading.main_thread()
    signals = ending_signals() if in_main_thread else []
    before = {number: signal.signal(number, note) for number in signals}
    try:
        yield event
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

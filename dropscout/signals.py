"""The signals on which a study ends in order."""

import signal


def ending_signals() -> list[signal.Signals]:
    """Ctrl-C, SIGTERM and a closed terminal's SIGHUP, unless `nohup` has it ignored."""
    hangup = getattr(signal, "SIGHUP", None)
    heeded = [hangup] if hangup and signal.getsignal(hangup) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]

"""A running study in the terminal: live where there is one, else a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from dropscout.files import printable

if TYPE_CHECKING:
    from dropscout.search.record import Overdue, Ranked, Status

LINE_SECONDS = 15


def plain_console(*, stderr: bool = False) -> Console:
    """Users' names are never read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


@contextmanager
def show_progress(*, enabled: bool) -> Iterator[Callable[[Status], None] | None]:
    console = plain_console(stderr=True)
    if not enabled:
        yield None
    elif console.is_terminal or console.is_jupyter:
        live = Live(console=console, auto_refresh=False, transient=True)
        live.start()
        try:
            yield _watcher(console, lambda status: live.update(_view(status), refresh=True))
        finally:
            with suppress(OSError):
                live.stop()
    else:
        yield _watcher(console, _Lines(console))


def _watcher(console: Console, show: Callable[[Status], None]) -> Callable[[Status], None]:
    told: set[str] = set()

    def watch(status: Status) -> None:
        # A terminal that has been closed must not end the study with an error.
        with suppress(OSError):
            for notice in status.notices:
                if notice not in told:
                    told.add(notice)
                    console.print(printable(notice), soft_wrap=True)
            show(status)

    return watch


def print_status(status: Status) -> None:
    plain_console().print(_view(status))


class _Lines:
    def __init__(self, console: Console) -> None:
        self._console, self._printed_at = console, -float("inf")
        self._named: set[str] = set()

    def __call__(self, status: Status) -> None:
        for overdue in status.overdue:
            if overdue.name not in self._named:
                self._named.add(overdue.name)
                self._console.print(_warning(overdue), soft_wrap=True)
        if time.monotonic() - self._printed_at >= LINE_SECONDS:
            self._printed_at = time.monotonic()
            leads = [
                f"; leading: {_configuration(leader, status)} ({_score(leader, status)})"
                for leader in status.leaders[:1]
            ]
            self._console.print(_headline(status) + "".join(leads), soft_wrap=True)


def _view(status: Status) -> RenderableType:
    parts: list[RenderableType] = [Text(_headline(status), style="bold")]
    if status.state == "running" and status.total and plain_console(stderr=True).is_terminal:
        parts += [ProgressBar(status.total, status.done, width=60), Text()]
    if status.leaders:
        table = Table(
            "leaders", f"validation {status.metric}", "trainings", box=None, pad_edge=False
        )
        for leader in status.leaders:
            runs = f"{leader.trainings}{' (running)' * leader.running}"
            table.add_row(Text(_configuration(leader, status)), _score(leader, status), runs)
        parts.append(table)
    parts += [Text(_warning(overdue), style="yellow") for overdue in status.overdue]
    if status.ending:
        parts.append(Text(status.ending))
    return Group(*parts)


def _warning(overdue: Overdue) -> str:
    return (
        f"{overdue.name.capitalize()}: still running after {duration(overdue.seconds)}, where "
        f"others took {duration(overdue.usual_seconds)}. training.timeout ends one that hangs."
    )


def _headline(status: Status) -> str:
    finished = sum(count for state, count in status.counts.items() if state != "running")
    of_total = f" of {status.total}" if status.total else ""
    names = {"pruned": "pruned", "failed": "failed"}
    names["running"] = "running" if status.state == "running" else "to resume"
    details = [f"{n} {names[state]}" for state, n in status.counts.items() if n and state in names]
    activity = {"explore": "exploring", "confirm": "confirming"}[status.stage]
    parts = [
        f"{status.name}: {activity if status.state == 'running' else status.state}",
        f"{finished}{of_total} trainings" + (f" ({', '.join(details)})" if details else ""),
        duration(status.seconds),
    ]
    if status.state == "running" and status.seconds_left is not None:
        parts.append(f"about {duration(status.seconds_left)} left")
    return ", ".join(parts)


def _configuration(leader: Ranked, status: Status) -> str:
    configuration = leader.configuration
    sites = [
        f"{status.labels.get(site, site)} at {rate:g} {configuration.kinds.get(site, '')}".rstrip()
        for site, rate in configuration.dropout.items()
    ]
    settings = [f"{key}={configuration.params.get(key)}" for key in status.varied]
    placement = ["; ".join(sites) or "no dropout"] if status.labels else []
    return "  ".join([*placement, *settings])


def _score(leader: Ranked, status: Status) -> str:
    return f"{leader.validation:.2%}" if status.metric == "accuracy" else f"{leader.validation:.5g}"

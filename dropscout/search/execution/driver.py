"""One run of a study: opens or resumes its record, and searches until nothing is left."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from dropscout.errors import InputError, StudyError
from dropscout.search.execution.clock import Clock, Watcher
from dropscout.search.execution.feeder import Feeder
from dropscout.search.execution.scratch import clear_leftovers
from dropscout.search.execution.supervisor import Supervisor
from dropscout.search.prepare import Experiment
from dropscout.search.record import Heartbeat, Location, Store, open_study
from dropscout.search.resources import local_machine, preview, size_for
from dropscout.search.workers import Work
from dropscout.signals import HANGUP, ending_signals

# How long a cluster may be without any worker for the study before that is an error.
PATIENCE_SECONDS = 300


def search(
    experiment: Experiment,
    location: Location,
    *,
    address: str | None,
    command: str | None,
    watcher: Watcher | None,
    accept_changes: bool = False,
) -> None:
    """The caller holds the folder's lock."""
    planner = preview(experiment)
    store = Store(location, writing=True)
    if location.external and store.is_running():
        raise InputError(f"the study {store.name!r} is being run on {store.heartbeat.host}")
    open_study(
        store, experiment, adaptive=planner.adaptive, command=command, accept_changes=accept_changes
    )
    clear_leftovers(location.folder)
    supervisor = Supervisor(experiment, store, adaptive=planner.adaptive)
    clock = Clock(supervisor, watcher)
    trainings = list(supervisor.trainings.values())
    total = planner.total(trainings)
    try:
        in_time = not clock.is_out_of_time
        if in_time and (supervisor.queue or planner.propose(trainings, clock.budget_left)):
            store.update_header(
                look=store.header.look + store.header.finished,
                finished=False,
                stopping=planner.stopping([]),
            )
            clock.tick(total)
            _train(supervisor, clock, address)
        supervisor.close()
        trainings = [t for t in supervisor.trainings.values() if t.state != "running"]
        finalists = planner.finalists(trainings)
        store.update_header(
            finished=True,
            stopping=planner.stopping(trainings),
            finalists=finalists,
            ending=planner.ending(trainings) + _left_undone(supervisor.unfinished()),
        )
    finally:
        # A storage that has failed must not hide why the search ended.
        with suppress(StudyError):
            supervisor.suspend()
            store.beat(Heartbeat(seconds=clock.seconds, total=total), running=False)


def _left_undone(numbers: Sequence[int]) -> str:
    trials = f"trial{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
    return f" Raise search.time to finish {trials}." if numbers else ""


def _train(supervisor: Supervisor, clock: Clock, address: str | None) -> None:
    from dropscout.search.execution.cluster import cluster_nodes, connect
    from dropscout.search.execution.script import package
    from dropscout.search.execution.searcher import WorkerSearcher, run_tuner

    experiment, folder = supervisor.experiment, supervisor.store.location.folder
    setup, pickled = package(experiment, joined=bool(address))
    with (
        _interruptions() as interrupted,
        connect(address, lambda: local_machine(experiment), folder, experiment.code_folder),
        # `ray.init` installs a handler of its own.
        _interruptions(interrupted),
    ):
        sizing = size_for(experiment, cluster_nodes(), joined=bool(address))
        feeder = Feeder(sizing.planner, supervisor)
        seen_worker = time.monotonic()

        def tick(searcher: WorkerSearcher) -> bool:
            nonlocal seen_worker
            if searcher.has_workers:
                seen_worker = time.monotonic()
            elif time.monotonic() - seen_worker > PATIENCE_SECONDS:
                raise StudyError(f"Ray has had no worker for this study for {PATIENCE_SECONDS} s")
            clock.tick(feeder.total, searcher.jobs)
            return not (searcher.is_done or interrupted.is_set())

        try:
            allocation = sizing.allocation
            searcher = WorkerSearcher(supervisor, feeder, clock, allocation.workers)
            work = Work(setup, pickled, allocation.device, allocation.threads)
            run_tuner(searcher, tick, work, allocation)
        finally:
            feeder.close()
    if not searcher.is_done:
        raise KeyboardInterrupt


@contextmanager
def _interruptions(interrupted: threading.Event | None = None) -> Iterator[threading.Event]:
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

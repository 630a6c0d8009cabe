"""One run of a study: takes up its record, and searches until nothing is left."""

from collections.abc import Sequence
from contextlib import suppress

from dropscout.errors import StudyError
from dropscout.search.embedded import clear_leftovers
from dropscout.search.execution.clock import Clock, Watcher
from dropscout.search.execution.supervisor import Supervisor
from dropscout.search.prepare import Experiment
from dropscout.search.record import Heartbeat, Store
from dropscout.search.resources import preview
from dropscout.search.workers import Node


def search(
    experiment: Experiment,
    store: Store,
    *,
    address: str | None,
    watcher: Watcher | None,
    started: Node | None = None,
) -> None:
    """The caller holds the folder's lock, and has opened the study in `store`."""
    planner = preview(experiment)
    clear_leftovers(store.location.folder)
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

            from dropscout.search.execution.workforce import train

            train(supervisor, clock, address, started)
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

"""A real training process, with the test in the place of Ray's worker."""

from contextlib import closing, contextmanager

from dropscout.search.workers import Assignment, Died, Ended, Evaluated, Pruned
from dropscout.search.workers.messages import Started
from dropscout.search.workers.training_process import TrainingProcess
from dropscout.training.protocol import Pack
from tests.commands import wait_until


@contextmanager
def training(work, folder, configuration):
    """Yields a function that trains one seed, and returns the events by their type."""

    def train(seed=0, prunable=False, timeout=None, stop_at=None):
        wait_until(lambda: process.is_idle or Started in map(type, process.events(0.05)[0]))
        process.assign(Assignment(Pack((configuration,), seed), None, 30, prunable, timeout))
        heard = {}
        while not {Ended, Died} & set(heard):
            for event in process.events(0.05)[0]:
                heard.setdefault(type(event), []).append(event)
                if prunable and isinstance(event, Evaluated):
                    stop = stop_at is not None and event.points[-1][0].step >= stop_at
                    process.send(Pruned([0] * stop))
        return heard

    with closing(TrainingProcess(work, folder)) as process:
        yield train

"""Resuming packs, on real storage and real trainings, with this process as the worker."""

from contextlib import suppress

from dropscout.search.execution.supervisor import Supervisor
from dropscout.search.prepare.experiment import prepare
from dropscout.search.record.compatibility import open_study
from dropscout.search.record.location import Location
from dropscout.search.record.store import Store
from dropscout.search.record.training import Proposal
from dropscout.spaces.loading import load_study
from dropscout.training.protocol import Failure, Outcome, Pack

TINY = {
    "data.synthetic": 100,
    "training.epochs": 4,
    "space.hidden_size": 4,
    "dropout.placements": [[], ["embedding"]],
    "dropout.rates": [0.1, 0.2, 0.3],
    "search.sampler": "grid",
    "search.confirm_seeds": 0,
}


class KilledError(Exception):
    pass


class Worker:
    """Saves one checkpoint after the first evaluation, and dies after `evaluations` of them."""

    wants_weights = False

    def __init__(self, supervisor, evaluations=None):
        self.supervisor, self.job = supervisor, supervisor.queue.popleft()
        self.seen, self._evaluations, self._saved = [], evaluations, False
        work = supervisor.assignment(self.job)
        with suppress(KilledError):
            supervisor.experiment.trainer.train(work.pack, "cpu", self, work.checkpoint)
            supervisor.ended(self.job, None)

    def progressed(self, fraction):
        if self._saved and len(self.seen) == self._evaluations:
            raise KilledError

    def evaluated(self, evaluations):
        self.seen.append(evaluations)
        return self.supervisor.evaluated(self.job, evaluations)

    def finished(self, member, outcome):
        self.supervisor.finished(self.job, member, outcome)

    def checkpoint_due(self):
        return bool(self.seen) and not self._saved

    def save_checkpoint(self, checkpoint):
        self._saved = True
        self.supervisor.checkpointed(self.job, checkpoint)


def start(folder, changes=None):
    experiment = prepare(load_study("quickstart", TINY | (changes or {})))
    store = Store(Location.of(folder), writing=True)
    open_study(store, experiment, adaptive=True, command=None)
    supervisor = Supervisor(experiment, store, adaptive=True)
    if not supervisor.trainings:
        supervisor.add(Proposal(Pack(tuple(experiment.space.grid()), seed=0), "explore"))
    return supervisor


def test_a_study_that_starts_afresh_takes_no_checkpoint_from_the_one_it_replaces(tmp_path):
    Worker(start(tmp_path), evaluations=2)
    supervisor = start(tmp_path, {"data.synthetic": 120})
    assert supervisor.assignment(supervisor.queue[0]).checkpoint is None


def test_a_pack_keeps_its_checkpoint_when_a_member_leaves_the_space(tmp_path):
    Worker(start(tmp_path), evaluations=2)
    supervisor = start(tmp_path, {"dropout.rates": [0.1, 0.3]})
    assert len(Worker(supervisor).seen) == 3
    assert [(t.state, len(t.curve)) for t in supervisor.trainings.values()] == [("complete", 4)] * 3


def test_the_unfinished_half_of_a_split_pack_resumes_alone_from_its_checkpoint(tmp_path):
    supervisor = start(tmp_path)
    supervisor.ended(supervisor.queue.popleft(), Failure("out_of_memory", "out of memory"))
    Worker(supervisor)
    unfinished = Worker(supervisor, evaluations=2).job.numbers
    resumed = Worker(start(tmp_path))
    assert (resumed.job.numbers, len(resumed.seen)) == (unfinished, 3)


def test_a_pruned_member_leaves_a_resumed_pack_where_it_left_before_as_in_a_rerun(tmp_path):
    supervisor = start(tmp_path)
    killed = Worker(supervisor, evaluations=3)
    curve = supervisor.trainings[1].curve
    supervisor.finished(killed.job, 1, Outcome("pruned", 1.0, curve, scores={"validation": 0.3}))
    assert [1 in members for members in Worker(start(tmp_path)).seen] == [True, True, False]

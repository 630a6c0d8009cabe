"""Outages, time limits and long curves, on real storage, with the test in the workers' place."""

import re
from dataclasses import replace

import pytest

from dropscout import Study, StudyError
from dropscout.dashboards.terminal import show_progress
from dropscout.search.execution.clock import Clock
from dropscout.search.execution.driver import search
from dropscout.search.execution.feeder import Feeder
from dropscout.search.execution.searcher import WorkerSearcher
from dropscout.search.execution.supervisor import Supervisor
from dropscout.search.prepare import prepare
from dropscout.search.record import Heartbeat, Location, Proposal, Store, open_study
from dropscout.search.resources import Allocation, preview
from dropscout.search.workers import Ready, Update
from dropscout.training.protocol import Evaluation, Failure, Outcome, Pack
from tests.commands import stock_trials

STALE = Failure("exception", "OSError: Stale file handle")
LABELS = {"a": "first", "b": "second"}
ONE_WORKER = Allocation(workers=1, most_workers=1, threads=1, cpus=1, gpus=0, memory=0)


def train(trial):
    return trial.dropout["a"]


def start(folder, **search):
    tables = {
        "dropout": {"sites": ["a", "b"], "labels": LABELS},
        "search": {"confirm_seeds": 0, **search},
    }
    experiment = prepare(Study(model={"objective": train}, **tables))
    store = Store(Location.of(folder), writing=True)
    open_study(store, experiment, adaptive=True, command=None)
    return Supervisor(experiment, store, adaptive=True)


def take(supervisor):
    """The next job, as a worker would get it."""
    if not supervisor.queue:
        configuration = list(supervisor.experiment.space.grid())[len(supervisor.trainings)]
        supervisor.add(Proposal(Pack((configuration,), seed=0), "explore"))
    job = supervisor.queue.popleft()
    supervisor.assignment(job)
    return job


def finish(supervisor, failure=None, job=None, seconds=1.0):
    job = job or take(supervisor)
    scored = Outcome("complete", seconds, scores={"validation": job.numbers[0] + seconds})
    supervisor.finished(job, 0, Outcome("failed", 0.0, failure=failure) if failure else scored)
    supervisor.ended(job, None)
    return job


def states(supervisor):
    return [training.state for training in supervisor.trainings.values()]


def test_an_outage_stops_the_run_and_the_next_one_owes_what_failed(tmp_path):
    supervisor = start(tmp_path)
    finish(supervisor)
    began_before = take(supervisor)
    finish(supervisor, STALE)
    finish(supervisor, STALE)
    # It had read its data already, so it shows nothing about the disk.
    finish(supervisor, job=began_before)
    finish(supervisor, STALE)
    with pytest.raises(StudyError, match=r"(?s)3 trainings failed.*trial 0.*Stale file handle"):
        finish(supervisor, STALE)
    assert states(start(tmp_path)) == ["complete"] * 2
    assert len(stock_trials(tmp_path)) == 5


def test_a_probe_that_succeeds_leaves_no_trace_and_the_failures_stand(tmp_path):
    supervisor = start(tmp_path)
    finish(supervisor, seconds=9)
    finish(supervisor, seconds=2)
    for _ in range(3):
        finish(supervisor, STALE)
    before = stock_trials(tmp_path)
    assert finish(supervisor, seconds=5).numbers == (1,)
    assert stock_trials(tmp_path) == before
    for _ in range(5):
        assert finish(supervisor, STALE).numbers[0] > 4
    supervisor.close()
    assert states(start(tmp_path)).count("failed") == 8


def test_a_probe_whose_worker_keeps_dying_shows_an_outage_at_the_very_end(tmp_path):
    supervisor = start(tmp_path)
    finish(supervisor)
    finish(supervisor, STALE)
    supervisor.probe_if_due(last_chance=True)
    with pytest.raises(StudyError, match="SIGBUS"):
        for _ in range(3):
            supervisor.lost(take(supervisor), Failure("worker_died", "SIGBUS"))
    assert states(start(tmp_path)) == ["complete"]


def test_an_interrupted_run_leaves_its_last_errors_to_be_tried_again(tmp_path):
    supervisor = start(tmp_path)
    finish(supervisor)
    finish(supervisor, Failure("diverged", "nan"))
    finish(supervisor, STALE)
    supervisor.suspend()
    assert states(start(tmp_path)) == ["complete", "failed"]


def test_once_the_time_is_spent_nothing_queued_or_recovered_starts(tmp_path):
    supervisor = start(tmp_path, time="60s")
    finish(supervisor)
    supervisor.queue.append(take(supervisor))
    supervisor.store.beat(Heartbeat(seconds=61), running=False)
    experiment = supervisor.experiment
    feeder = Feeder(preview(experiment), supervisor)
    searcher = WorkerSearcher(supervisor, feeder, Clock(supervisor, None), ONE_WORKER, workers=1)
    searcher.hear("worker", Update([Ready(None, "here", {})]))
    assert (searcher.jobs, searcher.is_done) == ([], True)

    search(experiment, supervisor.store, address=None, watcher=None)
    assert "Raise search.time to finish trial 1" in Store.existing(tmp_path).header.ending
    assert [job.numbers for job in start(tmp_path, time="120s").queue] == [(1,)]


def test_a_training_that_runs_far_longer_than_its_peers_is_named(tmp_path, capsys):
    supervisor = start(tmp_path)
    finish(supervisor, seconds=10)
    finish(supervisor, seconds=10)
    jobs = [take(supervisor), take(supervisor)]
    jobs = [
        replace(j, started_at=j.started_at - ago) for j, ago in zip(jobs, (30, 300), strict=True)
    ]
    with show_progress(enabled=True) as watcher:
        Clock(supervisor, watcher).tick(None, jobs)
    shown = capsys.readouterr().err
    assert "Trial 3: still running after 5 min, where others took 10 s" in shown
    assert "Trial 2" not in shown
    assert re.search(r"leading: (first|second) at 0\.1 \(11\)", shown)


def test_a_long_curve_is_kept_whole_and_costs_few_writes(tmp_path):
    supervisor = start(tmp_path)
    job, curve = take(supervisor), tuple(Evaluation(step, 0.5) for step in range(20_000))
    for first in range(0, len(curve), 5_000):
        supervisor.evaluated(job, *({0: point} for point in curve[first : first + 5_000]))
    supervisor.finished(job, 0, Outcome("complete", 1.0, curve, scores={"validation": 0.5}))
    steps = set(stock_trials(tmp_path)[0].intermediate_values)
    assert {*range(30), 19_999} <= steps
    assert len(steps) < 100
    assert start(tmp_path).trainings[0].curve == curve


def test_a_loop_that_resumes_from_its_folder_keeps_its_earlier_curve(tmp_path):
    killed = start(tmp_path)
    job = take(killed)
    killed.evaluated(job, {0: Evaluation(0, 0.1)}, {0: Evaluation(1, 0.2)})
    supervisor = start(tmp_path)
    job = supervisor.queue.popleft()
    assert supervisor.assignment(job).pack.folder == tmp_path / "trials" / "0"
    rest = (Evaluation(1, 0.25), Evaluation(2, 0.3))
    supervisor.finished(job, 0, Outcome("complete", 1.0, rest, scores={"validation": 0.3}))
    assert start(tmp_path).trainings[0].curve == (Evaluation(0, 0.1), *rest)
    assert supervisor.assignment(replace(job, probe=True)).pack.folder is None


def test_a_queued_training_is_stored_as_waiting_until_a_worker_takes_it(tmp_path):
    supervisor = start(tmp_path)
    supervisor.queue.append(take(supervisor))
    Clock(supervisor, None).tick(None)
    assert stock_trials(tmp_path)[0].state.name == "WAITING"
    take(supervisor)
    assert stock_trials(tmp_path)[0].state.name == "RUNNING"


def test_one_that_is_killed_for_memory_among_others_gets_a_last_try_alone(tmp_path):
    supervisor = start(tmp_path)
    finish(supervisor)
    alone = []
    while not alone or supervisor.queue:
        job = take(supervisor)
        job.together = 8
        alone.append(job.alone)
        supervisor.lost(job, Failure("worker_died", "its worker died of signal 9, SIGKILL"))
    assert alone == [False, False, False, True]
    assert states(supervisor) == ["complete", "failed"]

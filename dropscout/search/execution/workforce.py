"""Takes a study's trainings from the queue to their results, on Ray."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import ray

from dropscout.errors import StudyError
from dropscout.search.execution.clock import Clock
from dropscout.search.execution.cluster import connect
from dropscout.search.execution.feeder import Feeder
from dropscout.search.execution.joining import submitted_job, uploaded_by_job
from dropscout.search.execution.nodes import PATIENCE_SECONDS, Capacity, cluster_nodes
from dropscout.search.execution.script import package
from dropscout.search.execution.searcher import WorkerSearcher
from dropscout.search.execution.supervisor import Supervisor
from dropscout.search.execution.tuner import run_tuner
from dropscout.search.resources import local_machine, size_for
from dropscout.search.workers import Node, Work
from dropscout.signals import interruptions


def train(supervisor: Supervisor, clock: Clock, address: str | None, started: Node | None) -> None:
    """`started` is the machine of the embedded Ray, if that has had a head start."""
    experiment, folder = supervisor.experiment, supervisor.store.location.folder
    if submitted_job() is not None and not ray.is_initialized():
        address = address or "auto"
    if uploaded_by_job(folder):
        supervisor.notify(
            f"The run's folder is {folder.absolute()}, which Ray may delete after the job. "
            "To keep it, give --out a path on a lasting disk of this node."
        )
    setup, pickled = package(experiment, joined=bool(address))
    if experiment.code_folder and (inside := uploaded_by_job(experiment.code_folder)):
        setup = replace(setup, import_path=[str(inside)])
    with (
        interruptions() as interrupted,
        connect(address, lambda: local_machine(experiment), folder, experiment.code_folder) as own,
        # `ray.init` installs a handler of its own.
        interruptions(interrupted),
    ):
        if started:
            # The data has been loaded since.
            own = replace(started, memory=local_machine(experiment).memory)
        while not interrupted.is_set():
            nodes = [own] if own else cluster_nodes(interrupted)
            if _train_on(nodes, not own, Work(setup, pickled), supervisor, clock, interrupted):
                return
    raise KeyboardInterrupt


def _train_on(
    nodes: Sequence[Node],
    changing: bool,
    work: Work,
    supervisor: Supervisor,
    clock: Clock,
    interrupted: threading.Event,
) -> bool:
    """Whether the study is done. If not, it was interrupted, or its first GPU has joined."""
    wanted = supervisor.experiment.study.resources
    sizing = size_for(supervisor.experiment, nodes)
    allocation = sizing.allocation
    for notice in sizing.notices:
        supervisor.notify(notice)
    awaits_gpus = wanted.allows_gpus and not any(node.gpus for node in nodes)
    capacity = Capacity(allocation, changing=changing, awaits_gpus=awaits_gpus)
    planned_for, seen_worker = allocation.workers, time.monotonic()

    def tick() -> bool:
        nonlocal planned_for, seen_worker
        if searcher.placed:
            seen_worker = time.monotonic()
        elif time.monotonic() - seen_worker > PATIENCE_SECONDS:
            raise StudyError(f"Ray has had no worker for this study for {PATIENCE_SECONDS} s")
        capacity.look(searcher.placed)
        searcher.workers = capacity.placeable
        if capacity.workers > planned_for:
            planned_for = capacity.workers
            feeder.planner = sizing.planner_for(planned_for)
        clock.tick(feeder.total, searcher.jobs)
        return not (searcher.is_done or interrupted.is_set() or capacity.gpus_joined)

    with closing(Feeder(sizing.planner, supervisor)) as feeder:
        searcher = WorkerSearcher(supervisor, feeder, clock, allocation, capacity.placeable)
        work = replace(work, threads=allocation.threads, asleep=allocation.measured)
        run_tuner(searcher, tick, work, allocation)
    if searcher.is_done:
        return True
    for job in searcher.jobs:
        supervisor.put_back(job)
    return False

"""Ray's logical GPUs, with a stand-in for `nvidia-smi` that reads what the trainings "allocate"."""

import os
import time
from pathlib import Path

import pytest
import ray

import dropscout
from dropscout.search.execution.cluster import connect
from dropscout.search.execution.sharing import Sharing
from dropscout.search.execution.supervisor import Job
from dropscout.search.workers import Node, Ready

SMI = """#!/bin/sh
free=$((16000 - $(cat {card}/used)))
echo "GPU-a, 0, $free, 16000, Default"; echo "GPU-b, 1, $free, 16000, Default"
"""


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    (folder / "nvidia-smi").write_text(SMI.format(card=folder))
    (folder / "nvidia-smi").chmod(0o755)
    (folder / "used").write_text("0")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        patch.setattr("dropscout.search.resources.allocation.GPU_PROCESS_BYTES", 1)
        with connect(None, lambda: Node(5, 2, 0), folder, None):
            yield folder


def run(objective, folder, **resources):
    tables = {"dropout": {"sites": ["a"]}, "search": {"confirm_seeds": 0}, "resources": resources}
    return dropscout.run(dropscout.Study(model={"objective": objective}, **tables), folder)


def test_a_training_sees_all_its_gpus_and_no_worker_waits_for_a_new_node(card, tmp_path):
    def train(trial):
        assert (trial.device, os.environ["CUDA_VISIBLE_DEVICES"]) == ("cuda", "0,1")
        return trial.dropout["a"]

    before = len(ray.util.placement_group_table())
    assert run(train, tmp_path, gpus_per_trial=2).counts["complete"] == 6
    assert len(ray.util.placement_group_table()) == before + 1


def test_a_small_objective_shares_a_card_and_one_that_is_crowded_out_gets_it_whole(card, tmp_path):
    running, log = tmp_path / "running", tmp_path / "log"
    running.mkdir()

    def train(trial):
        (card / "used").write_text("1000")
        with Path(running, str(trial.number)).open("x") as mark, log.open("a") as file:
            # The two that follow the first wait for each other, which only sharing can satisfy.
            while trial.number in (1, 2) and not (tmp_path / "met").exists():
                if len([*running.iterdir()]) == 2:
                    (tmp_path / "met").touch()
                time.sleep(0.01)
            first_try = f"{trial.number} " not in log.read_text()
            print(trial.number, len([*running.iterdir()]), file=file, flush=True)
            time.sleep(0.2)
            Path(mark.name).unlink()
        if trial.number == 2 and first_try:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return trial.dropout["a"]

    assert run(train, tmp_path / "run", gpus=1, cpus=2).counts["complete"] == 6
    lines = log.read_text().splitlines()
    assert lines[0] == "0 1"
    assert [line for line in lines if line.startswith("2 ")] == ["2 2", "2 1"]


def test_sharing_follows_the_largest_measure_and_drains_one_card_only():
    sharing = Sharing(measured=True)
    limits = [sharing.limit]
    for share in (0.19, 0.35, 0.1):
        sharing.measure(share)
        limits.append(sharing.limit)
    assert limits == [1, 4, 2, 2]

    idle = {place: Ready(None, place, {}) for place in "ab"}
    running = [(worker, Job((0,))) for worker in idle.values()]
    queue = [Job((1,), alone=True), Job((2,)), Job((3,))]
    assert list(sharing.matches(queue, idle, running)) == [(queue[1], "b")]
    assert list(sharing.matches(queue, idle, running[1:])) == [(queue[0], "a"), (queue[1], "b")]

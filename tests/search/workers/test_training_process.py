"""Real training processes, with this process in the place of Ray's worker."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import torch

from dropscout.search.execution.pickling import pickled
from dropscout.search.workers import Died, Ended, Evaluated, Finished, Setup
from dropscout.search.workers.serving import Work
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Evaluation, Failure, Outcome
from tests.commands import alive, wait_until
from tests.search.workers.driving import training


class Calling:
    """A trainer whose outcome holds what its function returns, and its process."""

    def __init__(self, function):
        self.function = function

    def train(self, pack, device, observer, checkpoint):
        found = {"returned": self.function(pack.seed, observer), "process": os.getpid()}
        observer.finished(0, Outcome("complete", 0.0, as_run=found))


def worker(folder, function):
    setup = Setup(directory=str(folder), import_path=[str(folder)], code_folder=str(folder))
    work = Work(setup, pickled(([], Calling(function))), "cpu", 1)

    return training(work, folder, Configuration({}, {}))


def result(heard):
    return heard[Finished][-1].outcome.as_run


@pytest.mark.parametrize(
    ("die", "cause"),
    [
        (lambda: os._exit(3), "exit status 3"),
        (lambda: os.kill(os.getpid(), signal.SIGSEGV), "signal 11, SIGSEGV"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "when memory runs out"),
    ],
)
def test_a_death_has_its_cause_and_last_output_and_the_next_training_runs(tmp_path, die, cause):
    def fragile(seed, _):
        print("loading shard", seed)
        return seed or die()

    with worker(tmp_path, fragile) as train:
        message = train(0)[Died][0].failure.message
        assert result(train(1))["returned"] == 1
    assert cause in message.splitlines()[0]
    assert "loading shard 0" in message.splitlines()[0]
    assert ("in fragile" in message) == ("SIGSEGV" in cause)


def test_a_hang_is_ended_with_what_it_started_even_if_it_holds_the_interpreter(tmp_path):
    def hang(seed, _):
        if not seed:
            print(subprocess.Popen(["sleep", "600"]).pid)
            sum(range(10**15))

    with worker(tmp_path, hang) as train:
        failure = train(0, timeout=1)[Ended][0].failure
        assert train(1, timeout=60)[Ended] == [Ended(None)]
    assert failure.cause == "timeout"
    assert "in hang" in failure.message
    wait_for_the_end_of_the_printed_process(failure)


def test_what_a_crashed_training_had_started_is_ended(tmp_path):
    def crash(*_):
        print(subprocess.Popen(["sleep", "600"], process_group=0).pid)
        os._exit(1)

    with worker(tmp_path, crash) as train:
        wait_for_the_end_of_the_printed_process(train()[Died][0].failure)


def wait_for_the_end_of_the_printed_process(failure):
    child = int(failure.message.splitlines()[0].split()[-1])
    wait_until(lambda: not alive(p for p in psutil.process_iter() if p.pid == child), seconds=10)


def test_one_trainings_settings_do_not_reach_the_next(tmp_path):
    def meddle(seed, _):
        found = [
            torch.get_default_dtype(),
            torch.get_float32_matmul_precision(),
            torch.are_deterministic_algorithms_enabled(),
            torch.is_grad_enabled(),
            torch.backends.cudnn.benchmark,
            np.geterr(),
            os.environ.get("MEDDLED"),
            os.path.realpath("."),
        ]
        torch.set_default_dtype(torch.float64)
        if seed:
            torch.backends.cuda.matmul.fp32_precision = "tf32"
        else:
            torch.set_float32_matmul_precision("medium")
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        np.seterr(all="raise")
        os.environ["MEDDLED"] = "yes"
        os.chdir("..")
        return found

    with worker(tmp_path, meddle) as train:
        assert result(train(0)) == result(train(1)) == result(train(0))


def test_what_an_import_inside_a_training_sets_is_there_for_each_training(tmp_path):
    (tmp_path / "late_setup.py").write_text("import os\nos.environ['LATE'] = 'set'")

    def imports_late(seed, _):
        __import__("late_setup")
        return os.environ.get("LATE")

    with worker(tmp_path, imports_late) as train:
        assert [result(train())["returned"] for _ in range(2)] == ["set", "set"]


@pytest.mark.parametrize(
    ("error", "replaced"),
    [("OutOfMemoryError: CUDA out of memory", True), ("device-side", True), ("KeyError", False)],
)
def test_a_process_is_replaced_after_a_lack_of_memory_or_a_cuda_error(tmp_path, error, replaced):
    def broken():
        raise RuntimeError("CUDA error: device-side assert triggered")

    def fail(seed, observer):
        observer.finished(1, Outcome("failed", 0.0, failure=Failure("exception", error)))
        if error == "device-side":
            # As in CUDA, the error comes back at every later call in the process.
            cuda = sys.modules["torch"].cuda
            cuda.is_initialized, cuda.synchronize = lambda: True, broken

    with worker(tmp_path, fail) as train:
        assert (result(train())["process"] != result(train())["process"]) == replaced


def reporting(points, pause=0.0):
    def report(seed, observer):
        for step in range(points):
            if observer.evaluated({0: Evaluation(step, 0.5)}):
                return step
            time.sleep(pause) if pause else None
        return None

    return report


@pytest.mark.parametrize("prunable", [False, True])
def test_many_points_all_arrive_in_few_messages(tmp_path, prunable):
    with worker(tmp_path, reporting(20_000)) as train:
        batches = train(prunable=prunable)[Evaluated]
    assert [point[0].step for batch in batches for point in batch.points] == list(range(20_000))
    assert len(batches) < 200


def test_a_slow_training_stops_at_the_very_point_and_a_fast_one_soon_after(tmp_path):
    with worker(tmp_path, reporting(10, pause=0.26)) as train:
        assert result(train(prunable=True, stop_at=4))["returned"] == 4
    with worker(tmp_path, reporting(10_000, pause=0.002)) as train:
        assert 50 <= result(train(prunable=True, stop_at=50))["returned"] < 5_000
        # A late answer does not stop the next training.
        assert result(train(prunable=True, stop_at=20))["returned"] >= 20


def test_a_training_that_calls_ray_is_told_so_and_does_not_hang(tmp_path):
    import ray

    with worker(tmp_path, lambda *_: ray.get([])) as train:
        assert train()[Ended][0].failure.cause == "bad_input"

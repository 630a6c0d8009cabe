import multiprocessing
import os
import signal

import pytest
import torch

from dropscout.models.ops import SelfCheck

CPU = torch.device("cpu")


def right():
    return ({"the logits": torch.ones(3)},)


def passes(by_kernels, by_torch=right, check=None):
    return (check or SelfCheck()).passes("variant", CPU, by_kernels, by_torch, (1e-3,))


@pytest.fixture(autouse=True)
def in_a_worker(monkeypatch, tmp_path):
    monkeypatch.setattr(SelfCheck, "note", tmp_path / "note")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def spoil_the_card():
    def fail(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    torch.cpu.synchronize = fail
    fail()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("kernels", [die, spoil_the_card])
def test_kernels_that_end_a_process_are_not_tried_by_the_workers_next(kernels):
    process = multiprocessing.get_context("fork").Process(target=passes, args=[kernels])
    process.start()
    process.join()
    assert process.exitcode
    with pytest.warns(UserWarning, match="ended the process that tried them"):
        assert not passes(right)


def test_a_pass_or_a_lack_of_memory_leaves_no_blame():
    def too_large():
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        passes(too_large)
    assert passes(right)
    assert passes(right)


def test_nan_is_a_fault_of_the_kernels_only_if_torch_has_none():
    def diverged():
        return ({"the logits": torch.full((3,), torch.nan)},)

    check = SelfCheck()
    assert not passes(diverged, diverged, check)
    assert check.fault is None
    with pytest.warns(UserWarning, match="differ from torch"):
        assert not passes(diverged, right, check)

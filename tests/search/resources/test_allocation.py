import pytest

from dropscout import InputError
from dropscout.search.resources.allocation import GIB, Node, allocate, this_machine
from dropscout.spaces.sections import ResourcesSection
from dropscout.training.protocol import Footprint

SMALL = Footprint(shared_bytes=GIB // 4, member_bytes=GIB // 16, largest_useful_pack=8)


def allocation(nodes, footprint=SMALL, trainings=100, gpu_memory=16 * GIB, **wanted):
    return allocate(ResourcesSection(**wanted), nodes, footprint, trainings, gpu_memory)


def test_every_core_gets_a_worker():
    found = allocation([Node(16, 0, 64 * GIB)])
    assert (found.workers, found.threads, found.device) == (16, 1, "cpu")


def test_few_trainings_get_several_threads_each():
    found = allocation([Node(16, 0, 64 * GIB)], trainings=2)
    assert (found.workers, found.threads) == (2, 8)


def test_workers_and_packs_fit_memory():
    large = Footprint(shared_bytes=GIB, member_bytes=2 * GIB, largest_useful_pack=8)
    found = allocation([Node(64, 0, 32 * GIB)], large)
    needed = found.workers * (large.shared_bytes + found.pack_size(large) * large.member_bytes)
    assert found.workers > 1
    assert needed < 32 * GIB


@pytest.mark.parametrize("wanted", [{}, {"gpus_per_trial": 0.25}, {"gpus_per_trial": 1}])
@pytest.mark.parametrize("cpus", [1, 2, 4, 32])
def test_all_gpus_are_claimed_evenly(cpus, wanted):
    found = allocation([Node(cpus, 2, 64 * GIB)], **wanted)
    assert found.workers * found.gpus == pytest.approx(2)
    assert found.workers * found.cpus <= cpus


def test_a_pack_that_needs_most_of_a_gpu_has_it_alone():
    large = Footprint(shared_bytes=GIB, member_bytes=3 * GIB, largest_useful_pack=32)
    found = allocation([Node(16, 1, 64 * GIB)], large)
    assert (found.workers, found.pack_size(large)) == (1, 3)


def test_gpus_can_be_declined():
    assert allocation([Node(4, 2, 64 * GIB)], gpus=0).device == "cpu"


@pytest.mark.parametrize("wanted", [{"gpus": 1}, {"gpus_per_trial": 0.5}, {"cpus": 10_000}])
def test_a_request_that_cannot_be_met_is_refused(wanted):
    with pytest.raises(InputError, match=f"resources.{next(iter(wanted))}:"):
        this_machine(ResourcesSection(**wanted), gpus=0)

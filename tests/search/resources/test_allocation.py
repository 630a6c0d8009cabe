import pytest

from dropscout import InputError
from dropscout.search.prepare import prepare
from dropscout.search.resources.allocation import GIB, allocate, check_request
from dropscout.search.resources.sizing import size_for
from dropscout.search.workers import Node
from dropscout.search.workers.gpus import Gpu
from dropscout.spaces.loading import load_study
from dropscout.spaces.sections import ResourcesSection
from dropscout.training.protocol import Footprint

SMALL = Footprint(shared_bytes=GIB // 4, member_bytes=GIB // 16, largest_useful_pack=8)
UNKNOWN = Footprint(shared_bytes=0, member_bytes=0, largest_useful_pack=1)


def allocation(nodes, footprint=SMALL, trainings=100, **wanted):
    return allocate(ResourcesSection(**wanted), nodes, footprint, trainings)


def with_cards(count, free=16, exclusive=False, maker="NVIDIA"):
    cards = [Gpu(str(index), free * GIB, 80 * GIB, exclusive) for index in range(count)]
    return Node(32, count, 128 * GIB, cards, maker)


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
    found = allocation([with_cards(1, free=16)], large)
    assert (found.workers, found.pack_size(large)) == (1, 3)


def test_gpus_can_be_declined():
    assert allocation([Node(4, 2, 64 * GIB)], gpus=0).device == "cpu"


@pytest.mark.parametrize("wanted", [{"gpus": 1}, {"gpus_per_trial": 0.5}, {"cpus": 10_000}])
def test_a_request_that_cannot_be_met_is_refused(wanted):
    with pytest.raises(InputError, match=f"resources.{next(iter(wanted))}:"):
        check_request(ResourcesSection(**wanted), [Node(2, 0, GIB)], "this machine")


@pytest.mark.parametrize("footprint", [SMALL, UNKNOWN])
@pytest.mark.parametrize("wanted", [{}, {"gpus_per_trial": 0.25}])
def test_an_exclusive_card_gets_one_worker(footprint, wanted):
    assert allocation([with_cards(2, exclusive=True)], footprint, **wanted).workers == 2


def test_a_model_of_unknown_size_shares_a_card_only_where_it_can_be_measured():
    found = allocation([with_cards(2)], UNKNOWN)
    assert (found.workers, found.measured) == (8, True)
    assert allocation([with_cards(2, maker="AMD")], UNKNOWN).workers == 2
    assert not allocation([with_cards(2)], UNKNOWN, gpus_per_trial=0.5).measured


def test_a_training_may_have_several_gpus_of_one_machine():
    nodes = [with_cards(4), with_cards(3)]
    found = allocation(nodes, UNKNOWN, gpus_per_trial=2)
    assert (found.workers, found.gpus, found.threads) == (3, 2, 16)
    with pytest.raises(InputError, match="at most 4 on one machine"):
        allocation(nodes, UNKNOWN, gpus_per_trial=5)
    with pytest.raises(ValueError, match="whole number"):
        ResourcesSection(gpus_per_trial=1.5)


def test_an_apple_gpu_is_used_when_asked_for_and_is_not_called_cuda():
    mac = [with_cards(1, maker="Apple")]
    assert [allocation(mac, **wanted).device for wanted in ({}, {"gpus": 1})] == ["cpu", "mps"]


def test_nodes_that_join_add_workers_up_to_what_was_asked_for():
    found = allocation([Node(4, 0, 64 * GIB, ray_cpus_per_core=16)])
    assert (found.workers, found.fitting(64, 0), found.most_workers) == (4, 4, 100)
    assert allocation([Node(4, 0, 64 * GIB)], cpus=3).most_workers == 3


def test_a_model_is_sized_with_dropout_at_every_site(monkeypatch):
    experiment = prepare(load_study("quickstart", {"data.synthetic": 100}))
    sized = []
    monkeypatch.setattr(
        type(experiment.trainer), "footprint", lambda _, c, *__: sized.append(c) or SMALL
    )
    size_for(experiment, [Node(2, 0, 8 * GIB)])
    assert {tuple(c.dropout) for c in sized} == {experiment.space.dropout.used_sites()}

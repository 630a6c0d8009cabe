"""Fits a study to its machines: the workers, the size of packs, and the planner that fills them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from dropscout.errors import InputError
from dropscout.search.prepare import Experiment
from dropscout.search.proposals import Planner
from dropscout.search.resources.allocation import (
    Allocation,
    Node,
    allocate,
    gpu_count,
    this_machine,
)
from dropscout.search.workers import local_gpus
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Footprint

# Assumed of the GPUs of a cluster, whose memory the driver cannot see. A pack that turns out too
# large is split.
UNSEEN_GPU_BYTES = 12 * 2**30


@dataclass(frozen=True)
class Sizing:
    allocation: Allocation
    planner: Planner


def local_machine(experiment: Experiment) -> Node:
    return this_machine(experiment.study.resources, local_gpus()[0])


def preview(experiment: Experiment) -> Planner:
    """A planner for what holds on any machine: whether the study is valid, and its size."""
    return _planner(experiment, 1, lambda _: 1)


def size_for(experiment: Experiment, nodes: Sequence[Node], *, joined: bool = False) -> Sizing:
    study, trainer = experiment.study, experiment.trainer
    device = "cuda" if gpu_count(study.resources, nodes) else "cpu"
    keys = {"batch_size", *experiment.space.params}
    footprints: dict[Hashable, Footprint] = {}

    def footprint(configuration: Configuration) -> Footprint:
        key = trainer.pack_key(configuration) or configuration
        if key not in footprints:
            try:
                footprints[key] = trainer.footprint(configuration, device)
            except MemoryError:
                sizes = (f"{k} = {v}" for k, v in configuration.params.items() if k in keys)
                raise InputError(
                    f"space: one training does not fit in memory with {', '.join(sizes)}; "
                    "lower batch_size or the model's size"
                ) from None
        return footprints[key]

    largest = max(
        map(footprint, experiment.space.extremes()),
        key=lambda needs: needs.shared_bytes + needs.member_bytes,
    )
    gpu_memory = (None if joined else local_gpus()[1]) or UNSEEN_GPU_BYTES
    total = preview(experiment).total([])
    allocation = allocate(study.resources, nodes, largest, total, gpu_memory)

    def pack_size(configuration: Configuration) -> int:
        return study.resources.pack_size or allocation.pack_size(footprint(configuration))

    return Sizing(allocation, _planner(experiment, allocation.workers, pack_size))


def _planner(
    experiment: Experiment, workers: int, pack_size: Callable[[Configuration], int]
) -> Planner:
    study = experiment.study
    designed = study.search.sampler == "auto" and bool(study.dropout.design)
    return Planner(
        experiment.space,
        study.search,
        metric=experiment.trainer.metric,
        grid=study.search.sampler == "grid" or designed,
        workers=workers,
        pack_key=experiment.trainer.pack_key,
        pack_size=pack_size,
    )

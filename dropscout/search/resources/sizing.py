"""Fits a study to its machines: the workers, the size of packs, and the planner that fills them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from dropscout.errors import InputError
from dropscout.search.prepare import Experiment
from dropscout.search.proposals import Planner
from dropscout.search.resources.allocation import Allocation, allocate, check_request, device_for
from dropscout.search.workers import Node, machine_for
from dropscout.spaces.configuration import Configuration, Placement
from dropscout.spaces.space import Space
from dropscout.training.protocol import Footprint

APPLE_NOTICE = (
    "The study trains on CPUs. To use the Apple GPU instead, which suits large models, "
    "set resources.gpus = 1."
)


@dataclass(frozen=True)
class Sizing:
    allocation: Allocation
    planner: Planner
    planner_for: Callable[[int], Planner]
    """For another number of workers."""
    notices: Sequence[str]


def local_machine(experiment: Experiment) -> Node:
    machine = machine_for(experiment.study.resources)
    check_request(experiment.study.resources, [machine], "this machine")
    return machine


def preview(experiment: Experiment) -> Planner:
    """A planner for what holds on any machine: whether the study is valid, and its size."""
    return _planner(experiment, 1, lambda _: 1)


def size_for(experiment: Experiment, nodes: Sequence[Node]) -> Sizing:
    study, trainer = experiment.study, experiment.trainer
    if (study.resources.gpus_per_trial or 0) > 1 and study.data:
        raise InputError(
            "resources.gpus_per_trial: dropscout's own loop trains a model on one GPU; "
            "only an objective or a command can use more"
        )
    device, everywhere = device_for(study.resources, nodes), _all_sites(experiment.space)
    keys = {"batch_size", *experiment.space.params}
    footprints: dict[Hashable, Footprint] = {}

    def footprint(configuration: Configuration) -> Footprint:
        configuration = everywhere.with_params(configuration.params)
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
    total = 1 if experiment.one_at_a_time else preview(experiment).total([])
    allocation = allocate(study.resources, nodes, largest, total)

    def pack_size(configuration: Configuration) -> int:
        return study.resources.pack_size or allocation.pack_size(footprint(configuration))

    def planner_for(workers: int) -> Planner:
        return _planner(experiment, workers, pack_size, largest.mixes_seeds)

    notices = [notice for node in nodes for notice in node.notices]
    if device == "cpu" and any(node.maker == "Apple" for node in nodes):
        notices += [APPLE_NOTICE] * study.resources.allows_gpus
    return Sizing(allocation, planner_for(allocation.workers), planner_for, notices)


def _all_sites(space: Space) -> Placement:
    """Masks take memory, and a lack of it must not count against the placements with dropout."""
    sites = space.dropout.used_sites()
    return Placement(dict.fromkeys(sites, 0.1), {s: space.dropout.kinds[s][0] for s in sites})


def _planner(
    experiment: Experiment,
    workers: int,
    pack_size: Callable[[Configuration], int],
    mixes_seeds: bool = False,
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
        mixes_seeds=mixes_seeds,
    )

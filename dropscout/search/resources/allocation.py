"""How many workers a study gets, what each one holds, and how large its packs may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dropscout.errors import InputError
from dropscout.search.workers import Node
from dropscout.spaces.sections import ResourcesSection
from dropscout.training.protocol import Footprint

GIB = 2**30
# A worker's interpreter, torch and, on a GPU, the CUDA context.
WORKER_BYTES = GIB // 2
# On the host, for a process that uses a GPU.
GPU_PROCESS_BYTES = 2 * GIB
USABLE_SHARE = 0.8
# Small models leave a GPU idle between kernel launches, which a second process fills.
MOST_WORKERS_PER_GPU = 2
# A user's own loop trains one model at a time, so it takes more processes.
MOST_MEASURED_PER_GPU = 4


@dataclass(frozen=True)
class Allocation:
    workers: int
    """On the nodes that it was made for."""
    most_workers: float
    """However many nodes join."""
    threads: int
    cpus: float
    """With `gpus`, what a worker claims from Ray."""
    gpus: float
    memory: int
    """For one worker's pack, on its device."""
    device: str = "cpu"
    measured: bool = False
    """Whether workers share a GPU only as far as their trainings' measured memory allows."""

    def pack_size(self, footprint: Footprint) -> int:
        fitting = (self.memory - footprint.shared_bytes) // max(1, footprint.member_bytes)
        return max(1, min(footprint.largest_useful_pack, fitting))

    def fitting(self, cpus: float, gpus: float) -> int:
        """The workers that so much of Ray's resources holds."""
        by_gpus = _whole(gpus / self.gpus) if self.gpus else math.inf
        return int(min(_whole(cpus / self.cpus), by_gpus))


def _gpu_count(wanted: ResourcesSection, nodes: Sequence[Node]) -> int:
    check_request(wanted, nodes, "the cluster")
    if not wanted.allows_gpus:
        return 0
    if wanted.gpus is not None:
        return wanted.gpus
    with_gpus = [node for node in nodes if node.cpus and node.gpus]
    # An Apple GPU lacks float64, and would take the place of a worker on every core.
    if not wanted.gpus_per_trial and all(node.maker == "Apple" for node in with_gpus):
        return 0
    return sum(node.gpus for node in with_gpus)


def device_for(wanted: ResourcesSection, nodes: Sequence[Node]) -> str:
    """For sizing and `plan`. Each worker goes by its own machine."""
    if not _gpu_count(wanted, nodes):
        return "cpu"
    return "mps" if all(node.maker == "Apple" for node in nodes if node.gpus) else "cuda"


def allocate(
    wanted: ResourcesSection, nodes: Sequence[Node], largest: Footprint, trainings: int | None
) -> Allocation:
    """`largest` is the footprint of the largest model."""
    gpus = _gpu_count(wanted, nodes)
    nodes = [node for node in nodes if node.cpus]
    if gpus:
        return _on_gpus(wanted, [node for node in nodes if node.gpus], gpus, largest, trainings)
    cpus = wanted.cpus or sum(node.cpus for node in nodes)
    alone = WORKER_BYTES + largest.shared_bytes + largest.member_bytes
    memory_per_cpu = min(USABLE_SHARE * node.memory / node.cpus for node in nodes)
    threads = max(math.ceil(alone / max(1, memory_per_cpu)), cpus // (trainings or cpus), 1)
    threads = min(threads, cpus, *(node.cpus for node in nodes))
    most = min(trainings or math.inf, wanted.cpus // threads if wanted.cpus else math.inf)
    return Allocation(
        workers=int(min(most, sum(node.cpus // threads for node in nodes))),
        most_workers=most,
        threads=threads,
        cpus=_claim(threads * min(node.ray_cpus_per_core for node in nodes)),
        gpus=0,
        memory=int(memory_per_cpu * threads) - WORKER_BYTES,
    )


def _on_gpus(
    wanted: ResourcesSection,
    nodes: Sequence[Node],
    gpus: int,
    largest: Footprint,
    trainings: int | None,
) -> Allocation:
    cpus = wanted.cpus or sum(node.cpus for node in nodes)
    cpus_per_gpu = min(cpus / gpus, *(node.cpus / node.gpus for node in nodes))
    usable = int(USABLE_SHARE * min(node.gpu_memory for node in nodes))
    several = max(1, int(wanted.gpus_per_trial or 1))
    sharing = min(
        _sharing(wanted, nodes, largest, usable),
        int(cpus_per_gpu),
        math.ceil((trainings or cpus) / gpus),
    )
    sharing = max(1, sharing)
    cores = cpus_per_gpu * several / sharing
    limits = (
        trainings,
        wanted.gpus and wanted.gpus * sharing // several,
        wanted.cpus and _whole(wanted.cpus / cores),
    )
    most = min((limit for limit in limits if limit), default=math.inf)
    return Allocation(
        workers=int(min(most, sum(node.gpus * sharing // several for node in nodes))),
        most_workers=most,
        threads=max(1, int(cores)),
        # No more than one, so that a GPU is never idle for want of CPUs that another job holds.
        cpus=_claim(min(1, cores)),
        # Ray fills one GPU before the next, so each worker claims its whole share of one.
        gpus=_claim(several / sharing),
        memory=usable // sharing - WORKER_BYTES,
        device=device_for(wanted, nodes),
        measured=sharing > 1 and not (wanted.gpus_per_trial or largest.member_bytes),
    )


def _sharing(
    wanted: ResourcesSection, nodes: Sequence[Node], largest: Footprint, usable: int
) -> int:
    """The workers on one GPU, as far as its memory and its mode go."""
    if any(card.exclusive for node in nodes for card in node.cards):
        return 1
    if wanted.gpus_per_trial:
        return _whole(1 / wanted.gpus_per_trial)
    if largest.member_bytes:
        pack = largest.shared_bytes + largest.member_bytes * largest.largest_useful_pack
        return min(MOST_WORKERS_PER_GPU, usable // (WORKER_BYTES + pack))
    # A model whose size is unknown shares a GPU only where that can be measured.
    if any(node.maker != "NVIDIA" for node in nodes):
        return 1
    on_host = min(node.memory // node.gpus // GPU_PROCESS_BYTES for node in nodes)
    return min(MOST_MEASURED_PER_GPU, on_host)


def _claim(share: float) -> float:
    """Ray takes whole numbers, or fractions below one to four decimals."""
    return _whole(share) if share >= 1 else math.floor(share * 10_000) / 10_000


def _whole(quotient: float) -> int:
    return math.floor(quotient + 1e-6)


def check_request(wanted: ResourcesSection, nodes: Sequence[Node], where: str) -> None:
    cpus, gpus = sum(node.cpus for node in nodes), [node.gpus for node in nodes if node.cpus]
    if (wanted.cpus or 1) > cpus:
        raise InputError(f"resources.cpus: {wanted.cpus or 1} asked for, and {where} has {cpus}")
    if (wanted.gpus or 0) > sum(gpus):
        raise InputError(f"resources.gpus: {wanted.gpus} asked for, and {where} has {sum(gpus)}")
    most = max(gpus) if wanted.gpus is None else min(wanted.gpus, max(gpus))
    if wanted.gpus_per_trial and not most:
        raise InputError(f"resources.gpus_per_trial: {where} has no GPU for this study")
    if (wanted.gpus_per_trial or 0) > most:
        raise InputError(
            f"resources.gpus_per_trial: {wanted.gpus_per_trial:g} asked for, and this study has "
            f"at most {most} on one machine"
        )

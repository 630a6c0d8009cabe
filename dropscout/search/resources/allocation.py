"""How many workers a study gets, what each one holds, and how large its packs may be."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from dropscout.errors import InputError
from dropscout.spaces.sections import ResourcesSection
from dropscout.training.protocol import Footprint

GIB = 2**30
# A worker's interpreter, torch and, on a GPU, the CUDA context.
WORKER_BYTES = GIB // 2
USABLE_SHARE = 0.8
# Small models leave a GPU idle between kernel launches, which a second process fills.
MOST_WORKERS_PER_GPU = 2


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int
    memory: int


@dataclass(frozen=True)
class Allocation:
    workers: int
    cpus: float
    gpus: float
    memory: int
    """For one worker's pack, on its device."""

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    def pack_size(self, footprint: Footprint) -> int:
        fitting = (self.memory - footprint.shared_bytes) // max(1, footprint.member_bytes)
        return max(1, min(footprint.largest_useful_pack, fitting))


def this_machine(wanted: ResourcesSection, gpus: int) -> Node:
    """What this process may use, within its affinity and its container's limits."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().total
    if quota := _control_group_limit("cpu.max"):
        cpus = min(cpus, max(1, quota[0] // quota[1]))
    if limit := _control_group_limit("memory.max"):
        memory = min(memory, limit[0])
    machine = Node(cpus, gpus, memory)
    _check_request(wanted, [machine], "this machine")
    return Node(wanted.cpus or cpus, gpus, memory)


def _control_group_limit(name: str) -> list[int]:
    file = Path("/sys/fs/cgroup") / name
    fields = file.read_text().split() if file.is_file() else []
    return [int(field) for field in fields] if all(map(str.isdecimal, fields)) else []


def gpu_count(wanted: ResourcesSection, nodes: Sequence[Node]) -> int:
    _check_request(wanted, nodes, "the cluster")
    if wanted.gpus_per_trial == 0:
        return 0
    return sum(node.gpus for node in nodes if node.cpus) if wanted.gpus is None else wanted.gpus


def allocate(
    wanted: ResourcesSection,
    nodes: Sequence[Node],
    largest: Footprint,
    trainings: int | None,
    gpu_memory: int,
) -> Allocation:
    """`largest` is the footprint of the largest model, and `gpu_memory` that of one GPU."""
    gpus = gpu_count(wanted, nodes)
    nodes = [node for node in nodes if node.cpus and (node.gpus or not gpus)]
    cpus = wanted.cpus or sum(node.cpus for node in nodes)
    alone = WORKER_BYTES + largest.shared_bytes + largest.member_bytes
    if gpus:
        usable = int(USABLE_SHARE * gpu_memory)
        if wanted.gpus_per_trial:
            sharing = math.floor(1 / wanted.gpus_per_trial)
        else:
            full = alone + largest.member_bytes * (largest.largest_useful_pack - 1)
            # A model whose size is unknown keeps its GPU to itself.
            sharing = min(MOST_WORKERS_PER_GPU, usable // full) if largest.member_bytes else 1
        cpus_per_gpu = min(cpus / gpus, *(node.cpus / node.gpus for node in nodes))
        sharing = max(1, min(sharing, int(cpus_per_gpu), math.ceil((trainings or cpus) / gpus)))
        # Ray fills one GPU before the next, so each worker claims its whole share of one.
        return Allocation(
            workers=min(gpus * sharing, trainings or gpus * sharing),
            cpus=_claim(cpus_per_gpu / sharing),
            gpus=_claim(1 / sharing),
            memory=usable // sharing - WORKER_BYTES,
        )
    memory_per_cpu = min(USABLE_SHARE * node.memory / node.cpus for node in nodes)
    threads = max(math.ceil(alone / max(1, memory_per_cpu)), cpus // (trainings or cpus), 1)
    threads = min(threads, cpus, *(node.cpus for node in nodes))
    workers = min(cpus // threads, sum(node.cpus // threads for node in nodes), trainings or cpus)
    return Allocation(workers, threads, 0, int(memory_per_cpu * threads) - WORKER_BYTES)


def _claim(share: float) -> float:
    """Ray takes whole numbers, or fractions below one to four decimals."""
    return math.floor(share) if share >= 1 else math.floor(share * 10_000) / 10_000


def _check_request(wanted: ResourcesSection, nodes: Sequence[Node], where: str) -> None:
    cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes if node.cpus)
    if (wanted.cpus or 1) > cpus:
        raise InputError(f"resources.cpus: {wanted.cpus or 1} asked for, and {where} has {cpus}")
    if (wanted.gpus or 0) > gpus:
        raise InputError(f"resources.gpus: {wanted.gpus} asked for, and {where} has {gpus}")
    if wanted.gpus_per_trial and (not gpus or wanted.gpus == 0):
        raise InputError(f"resources.gpus_per_trial: {where} has no GPU for this study")

"""What a machine can give to a study now. `plan`, `run` and a cluster's nodes all ask here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dropscout.search.workers.gpus import Gpu, Maker, local_maker, nvidia_cards, torch_gpus
from dropscout.search.workers.limits import free_memory, usable_cores

if TYPE_CHECKING:
    from dropscout.spaces.sections import ResourcesSection

# Assumed of a GPU that only Ray knows of. A pack that turns out too large is split.
UNSEEN_GPU_BYTES = 12 * 2**30
# Other programs occupy a card that has less than this share of its memory free.
LEAST_FREE_SHARE = 0.25
# An exclusive card that has less is taken.
IDLE_FREE_SHARE = 0.97


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int
    memory: int
    """What is free."""
    cards: Sequence[Gpu] = ()
    """Its GPUs, as far as they could be examined."""
    maker: Maker | None = None
    ray_cpus_per_core: float = 1.0
    """Above 1 where Ray offers a whole host, of which the node may use only a part."""
    notices: Sequence[str] = ()

    @property
    def gpu_memory(self) -> int:
        return min((card.free for card in self.cards), default=UNSEEN_GPU_BYTES)


def this_machine(*, with_gpus: bool = True) -> Node:
    node = Node(usable_cores(), 0, free_memory())
    # Importing torch takes a second, which a machine without a GPU's driver is spared.
    if not with_gpus or (maker := local_maker()) is None:
        return node
    if maker == "Apple":
        # Its GPU has no memory of its own.
        return replace(node, gpus=1, cards=[Gpu("0", node.memory, node.memory)], maker=maker)
    cards, notices = torch_gpus(), []
    if not cards and _has_hidden_gpu(maker):
        build = "CUDA" if maker == "NVIDIA" else "ROCm"
        notices.append(
            f"This machine has an {maker} GPU that the installed torch cannot use, so the study "
            f"trains on CPUs. Install a {build} build of torch that suits its driver."
        )
    return replace(node, gpus=len(cards), cards=cards, maker=maker, notices=notices)


def machine_for(wanted: ResourcesSection) -> Node:
    """The part of this machine that a study takes: less than it asks for, if that is too much."""
    node = with_freest_cards(this_machine(with_gpus=wanted.allows_gpus), wanted.gpus)
    return replace(node, cpus=min(node.cpus, wanted.cpus or node.cpus))


def with_freest_cards(node: Node, count: int | None) -> Node:
    """`count` of its cards or, if None, all but those that other programs occupy."""
    freest = sorted(node.cards, key=lambda card: card.free, reverse=True)
    chosen = freest[:count] if count is not None else [*filter(_has_room, freest)] or freest[:1]
    notices = list(node.notices)
    if count is None and (left_out := [card.id for card in node.cards if card not in chosen]):
        notices.append(f"Other programs occupy GPU {', '.join(left_out)}, which is left to them.")
    cards = [card for card in node.cards if card in chosen]
    return replace(node, gpus=len(cards), cards=cards, notices=notices)


def as_ray_node(cpus: int, gpus: int) -> Node:
    """This machine, as a node on which Ray offers so many CPUs and GPUs."""
    node = this_machine(with_gpus=gpus > 0)
    # Ray overlooks Slurm's limits and a nested cgroup's. Any other number was the user's choice.
    cores = min(cpus, node.cpus) if cpus == os.cpu_count() else cpus
    return replace(node, cpus=cores, gpus=gpus, ray_cpus_per_core=cpus / cores)


def _has_room(card: Gpu) -> bool:
    return card.free >= card.total * (IDLE_FREE_SHARE if card.exclusive else LEAST_FREE_SHARE)


def _has_hidden_gpu(maker: Maker) -> bool:
    """Unless the user has hidden it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return bool(nvidia_cards()) if maker == "NVIDIA" else os.access("/dev/kfd", os.W_OK)

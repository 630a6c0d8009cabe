"""A cluster's nodes: what they have at the start, and how many workers they hold from then on."""

import time
from contextlib import suppress
from threading import Event
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dropscout.errors import StudyError
from dropscout.search.resources import Allocation
from dropscout.search.workers import Node, as_ray_node

# How long a cluster may be without any worker for the study before that is an error.
PATIENCE_SECONDS = 300
EXAMINING_SECONDS = 60
LOOK_SECONDS = 1.0


def cluster_nodes(interrupted: Event) -> list[Node]:
    """Each examines itself, since Ray knows neither its free memory nor its GPUs'."""
    _wait_for_a_cpu(interrupted)
    offers, here = _offers(), ray.get_runtime_context().get_node_id()
    # `max_calls` ends the process, which has loaded CUDA and could not fork a training.
    examine = ray.remote(num_cpus=0, max_calls=1)(as_ray_node)
    asked = {
        key: examine.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(key, soft=False)
        ).remote(offer.cpus, offer.gpus)
        for key, offer in offers.items()
        if key != here
    }
    if here in offers:
        offers[here] = as_ray_node(offers[here].cpus, offers[here].gpus)
    deadline = time.monotonic() + EXAMINING_SECONDS
    for key, answer in asked.items():
        # Ray's figures will do for a node that does not answer.
        with suppress(RayError):
            offers[key] = ray.get(answer, timeout=max(0.1, deadline - time.monotonic()))
    return list(offers.values())


class Capacity:
    """A worker that Ray cannot place would make an autoscaler start a node, so none is asked for.

    The exception is the first, for which any new node is needed.
    """

    def __init__(self, allocation: Allocation, *, changing: bool, awaits_gpus: bool) -> None:
        self._allocation, self._changing, self._awaits_gpus = allocation, changing, awaits_gpus
        self._looked_at = -float("inf")
        self.workers = allocation.workers
        """That the nodes hold."""
        self.placeable = allocation.workers
        """Of those, the ones that other jobs leave room for."""
        self.gpus_joined = False
        self.look(0)

    def look(self, placed: int) -> None:
        if not self._changing or time.monotonic() - self._looked_at < LOOK_SECONDS:
            return
        self._looked_at = time.monotonic()
        offers, allocation = _offers().values(), self._allocation
        held = sum(allocation.fitting(offer.cpus, offer.gpus) for offer in offers)
        self.workers = max(1, int(min(held, allocation.most_workers)))
        free = ray.available_resources()
        room = allocation.fitting(free.get("CPU", 0), free.get("GPU", 0))
        self.placeable = max(1, min(self.workers, placed + room))
        self.gpus_joined = self._awaits_gpus and any(offer.gpus for offer in offers)


def _offers() -> dict[str, Node]:
    """By id, the nodes that can train, in Ray's figures."""
    alive: dict[str, Any] = {n["NodeID"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
    return {
        key: Node(int(node["CPU"]), int(node.get("GPU", 0)), int(node.get("memory", 0)))
        for key, node in alive.items()
        if node.get("CPU", 0) >= 1
    }


def _wait_for_a_cpu(interrupted: Event) -> None:
    """A head often has none, and its nodes may be starting, or waiting to be asked for."""
    if _offers():
        return
    request, began = ray.remote(num_cpus=1)(lambda: None).remote(), time.monotonic()
    while not _offers():
        if interrupted.wait(LOOK_SECONDS):
            raise KeyboardInterrupt
        if time.monotonic() - began > PATIENCE_SECONDS:
            raise StudyError(f"no node with a CPU has joined the cluster in {PATIENCE_SECONDS} s")
    ray.cancel(request)

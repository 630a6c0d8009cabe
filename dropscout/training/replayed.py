"""Steps on a CUDA device: each network's is recorded as a CUDA graph, and then replayed.

A small model's step is mostly Python and kernel launches, which a replay saves. Graphs on
different streams also run side by side. A replay computes what the plain step does, with the same
masks, so a pack can go back to plain steps at any time.
"""

import itertools
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.models.batches import change_tensors
from dropscout.models.python_state import Attributes, host_generators
from dropscout.models.sites.trace import tensors_in
from dropscout.training.member import Network
from dropscout.training.process import default_cuda_generator
from dropscout.training.steps import InTurn

LANES = 8
"""CUDA's usual number of hardware queues."""
PLAIN_STEPS = 2
"""Before a recording. The first fills caches, and the second is watched."""
MOST_SHAPES = 32
"""Batches of any further shapes get plain steps."""
MOST_MEMORY_SHARE = 1 / 8
"""A graph keeps memory of its own, and a model larger than this gains little from one."""
LOSS_TOLERANCE, UPDATE_TOLERANCE = 1e-3, 0.25
"""Where a gradient is only rounding, as for a bias before a norm, Adam still takes a full step."""


class _Lane:
    """Its graphs run one after another, so they can share their memory and their generator."""

    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self.pool = torch.cuda.graph_pool_handle()
        self.generator = torch.Generator(device)


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    loss: Tensor
    l2: Tensor | None
    learning_share: Tensor | None
    """None: that amount is constant, and part of the graph."""


class Replayed(InTurn):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._lanes: dict[Network, _Lane] = {}
        self._batches_read: dict[Hashable, Any] = {}
        """By seed and shapes, the tensors from which graphs read their batch."""
        self._shapes: set[Hashable] = set()
        self._plain_steps: Counter[Hashable] = Counter()
        self._recordings: dict[Hashable, _Recording] = {}
        self._attributes: dict[Network, Attributes] = {}
        self._can_replay = True

    def set_networks(self, networks: Sequence[Network], step: int) -> None:
        super().set_networks(networks, step)
        if self._lanes:
            return
        lanes = [_Lane(self._device) for _ in networks[:LANES]]
        self._lanes = dict(zip(networks, itertools.cycle(lanes)))
        self._can_replay = all(map(_suits_a_graph, networks))

    def train(self, step: int) -> list[Tensor] | Tensor:
        if not self._can_replay:
            self.close()
            return super().train(step)
        indices = {seed: next(batches) for seed, batches in self._batches.items()}
        a_network_of = {network.seed: network for network in self.networks}
        places = {seed: self._load(n, step, indices[seed]) for seed, n in a_network_of.items()}
        losses = []
        with self._side_by_side():
            for network in self.networks:
                torch.cuda.set_stream(self._lanes[network].stream)
                losses.append(
                    self._step(network, step, indices[network.seed], places[network.seed])
                )
        return losses

    def close(self) -> None:
        """All graphs go at once: freeing one may free cuBLAS's workspace for its whole stream."""
        if self._plain_steps:
            torch.cuda.synchronize()
            self._recordings, self._batches_read, self._plain_steps = {}, {}, Counter()
            torch.cuda.empty_cache()

    @contextmanager
    def _side_by_side(self) -> Iterator[None]:
        """The lanes start after all earlier work, and all later work waits for them."""
        main = torch.cuda.current_stream()
        streams = {self._lanes[network].stream for network in self.networks}
        ready = main.record_event()
        for stream in streams:
            stream.wait_event(ready)
        try:
            yield
        finally:
            torch.cuda.set_stream(main)
        for stream in streams:
            main.wait_stream(stream)

    def _load(self, network: Network, step: int, indices: NDArray[np.int64]) -> Hashable | None:
        """Puts a batch where graphs read it. Returns that place's key, if it has one."""
        batch = self._batch(network, step, indices)
        if (shapes := _shapes(batch)) is None:
            self._can_replay = False
            return None
        if shapes not in self._shapes and len(self._shapes) == MOST_SHAPES:
            return None
        self._shapes.add(shapes)
        if (place := (network.seed, shapes)) not in self._batches_read:
            self._batches_read[place] = change_tensors(
                batch, lambda tensor: torch.empty_like(tensor, device=self._device)
            )
        for held, new in zip(tensors_in(self._batches_read[place]), tensors_in(batch), strict=True):
            held.copy_(new, non_blocking=True)
        return place

    def _step(
        self, network: Network, step: int, indices: NDArray[np.int64], place: Hashable | None
    ) -> Tensor:
        was_evaluated = not network.module.training
        network.start_step(step, alone=True)
        if was_evaluated and network in self._attributes:
            self._compare_attributes(network)
        key = network, place, len(network.chain.switches)
        is_new = key not in self._recordings
        if self._can_replay and place is not None and is_new:
            self._plain_steps[key] += 1
            if self._plain_steps[key] > PLAIN_STEPS:
                self._try_to_record(key, network, self._batches_read[place])
        if not self._can_replay or (recording := self._recordings.get(key)) is None:
            take = self._watched_step if self._plain_steps[key] == PLAIN_STEPS else self._plain_step
            loss = take(network, step, self._batch(network, step, indices))
            self._compare_attributes(network)
            return loss
        if is_new:
            return self._checked_step(recording, network, step, indices)
        network.replayed_steps += 1
        return self._replay(recording, network, step)

    def _replay(self, recording: _Recording, network: Network, step: int) -> Tensor:
        if recording.l2 is not None:
            recording.l2.fill_(network.schedule.l2(step))
        if recording.learning_share is not None:
            recording.learning_share.fill_(network.schedule.learning_share(step))
        self._lanes[network].generator.manual_seed(network.step_seed(step))
        recording.graph.replay()
        return recording.loss

    def _checked_step(
        self, recording: _Recording, network: Network, step: int, indices: NDArray[np.int64]
    ) -> Tensor:
        """A new graph's step is compared with the plain one, which is the one that counts."""
        state = network.chain.state
        changing = [*state.weights, *network.module.buffers(), *state.counts]
        changing += itertools.chain(*state.moments)

        @torch.no_grad()
        def weights() -> Tensor:
            return torch.cat([weight.flatten() for weight in state.weights])

        before, saved = weights(), [tensor.detach().clone() for tensor in changing]
        replayed_loss, replayed = self._replay(recording, network, step), weights()
        for tensor, value in zip(changing, saved, strict=True):
            tensor.detach().copy_(value)
        loss = self._plain_step(network, step, self._batch(network, step, indices))
        plain = weights()
        self._can_replay &= bool(
            torch.isclose(replayed_loss, loss.float(), rtol=LOSS_TOLERANCE)
            & ((replayed - plain).norm() <= UPDATE_TOLERANCE * (plain - before).norm())
        )
        return loss

    def _watched_step(self, network: Network, step: int, batch: tuple[Any, Tensor]) -> Tensor:
        """A replay can neither wait for the device, as `item()` does, nor draw on the CPU."""
        generators = host_generators()
        with _warnings_of_waits() as caught:
            loss = self._plain_step(network, step, batch)
        waited = any("called a synchronizing" in str(warning.message) for warning in caught)
        self._can_replay &= not waited and generators == host_generators()
        return loss

    def _compare_attributes(self, network: Network) -> None:
        """A replay runs no Python, so it would not advance a counter or follow a new tensor."""
        if network not in self._attributes:
            self._attributes[network] = Attributes([*network.module.modules(), self._goal.own_loss])
        self._can_replay &= not self._attributes[network].changed()

    def _try_to_record(self, key: Hashable, network: Network, batch: Any) -> None:
        total = torch.cuda.get_device_properties(self._device).total_memory
        if torch.cuda.memory_reserved() <= MOST_MEMORY_SHARE * total:
            # Recording runs no kernel, so a failure leaves the weights as they were.
            with suppress(RuntimeError):
                self._recordings[key] = self._record(network, batch)
                return
        network.module.zero_grad()
        self._can_replay = False

    def _record(self, network: Network, batch: Any) -> _Recording:
        lane, schedule, graph = self._lanes[network], network.schedule, torch.cuda.CUDAGraph()
        # Made outside the graph, since other graphs reuse the memory of what is made inside.
        loss, l2, share = torch.zeros(3, device=self._device)
        recording = _Recording(
            graph,
            loss,
            l2 if schedule.changes_l2 else None,
            share if schedule.changes_learning_rate else None,
        )
        amounts = (
            schedule.l2(0) if recording.l2 is None else l2,
            1.0 if recording.learning_share is None else share,
        )
        default = default_cuda_generator()
        shared_state = default.graphsafe_get_state()
        default.graphsafe_set_state(lane.generator)
        try:
            graph.capture_begin(lane.pool)
            try:
                # Other networks read the same batch, and a model may change its inputs.
                inputs, labels = change_tensors(batch, torch.clone)
                loss.copy_(self._update(network, inputs, labels, *amounts))
            finally:
                graph.capture_end()
        finally:
            default.graphsafe_set_state(shared_state)
        return recording


def _suits_a_graph(network: Network) -> bool:
    """A graph holds its rates as constants. cuDNN keeps one dropout state for all recurrent layers,
    which streams would race for."""
    recurrent = (part for part in network.module.modules() if isinstance(part, nn.RNNBase))
    return not (network.schedule.changes_rates or any(layer.dropout for layer in recurrent))


def _shapes(batch: Any) -> Hashable | None:
    """None if it holds anything but dense tensors."""
    if isinstance(batch, Tensor):
        return (batch.shape, batch.dtype) if batch.layout == torch.strided else None
    if type(batch) not in (list, tuple, dict):
        return None
    names = tuple(batch) if isinstance(batch, dict) else ()
    parts = tuple(map(_shapes, batch.values() if names else batch))
    return None if None in parts else (names, parts)


@contextmanager
def _warnings_of_waits() -> Iterator[list[warnings.WarningMessage]]:
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield caught
        finally:
            torch.cuda.set_sync_debug_mode(before)

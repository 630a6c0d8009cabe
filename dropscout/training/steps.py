"""A step of a pack's networks: each in turn, or all as one computation."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dropscout.models.task import Task, Together
from dropscout.spaces.configuration import Params
from dropscout.training.examples import Examples, Subset
from dropscout.training.member import Network
from dropscout.training.optimizers import Amount
from dropscout.training.process import seed_device_for_step, seed_global_generators
from dropscout.training.scoring import Scored, Scorer
from dropscout.training.stack import Stack


class InTurn:
    """As a plain training loop does it."""

    def __init__(
        self, task: Task, examples: Examples, params: Params, device: torch.device, precision: str
    ) -> None:
        self._task, self._examples, self._params, self._device = task, examples, params, device
        self._goal = task.goal.on(device)
        self._autocast = precision == "bfloat16"
        self.scorer = Scorer(task, self._goal, params, device)
        self.networks: Sequence[Network] = ()
        self._batches: dict[int, Iterator[NDArray[np.int64]]] = {}

    def set_networks(self, networks: Sequence[Network], step: int) -> None:
        self.networks = networks
        self._batches = {n.seed: self._examples.batches(n.seed, step, n.fold) for n in networks}

    def train(self, step: int) -> list[Tensor] | Tensor:
        """Returns each network's loss."""
        indices = {seed: next(batches) for seed, batches in self._batches.items()}
        losses = []
        for network in self.networks:
            network.start_step(step, alone=True)
            batch = self._batch(network, step, indices[network.seed])
            losses.append(self._plain_step(network, step, batch))
        return losses

    def score(self, networks: Sequence[Network], subset: Subset) -> list[Scored]:
        for network in networks:
            network.start_evaluation()
        forwards = [partial(self._task.forward, network.module) for network in networks]
        with self._precision():
            return self.scorer.score(forwards, 0, subset)

    def close(self) -> None:
        """Frees what it holds on the device."""

    def _plain_step(self, network: Network, step: int, batch: tuple[Any, Tensor]) -> Tensor:
        inputs, labels = batch[0], batch[1].to(self._device, non_blocking=True)
        amounts = network.schedule.l2(step), network.schedule.learning_share(step)
        return self._update(network, inputs, labels, *amounts)

    def _update(
        self, network: Network, inputs: Any, labels: Tensor, l2: Amount, learning_share: Amount
    ) -> Tensor:
        with self._precision():
            output = self._task.forward(network.module, inputs)
            loss = self._goal.loss(output, labels, network.schedule.configuration.params)
        loss.backward()  # type: ignore[no-untyped-call]
        network.chain.step(l2, learning_share)
        return loss.detach()

    def _batch(self, network: Network, step: int, indices: NDArray[np.int64]) -> tuple[Any, Tensor]:
        """Seeding the generators at each step leaves no state of theirs to save."""
        if not self._task.draws_globally:
            return self._task.batch("train", indices, self._params, self._device)
        seed = network.step_seed(step)
        seed_global_generators(seed)
        batch = self._task.batch("train", indices, self._params, self._device)
        if torch.initial_seed() != seed:
            # A dataset that seeds its own augmentation must not fix the masks too.
            seed_global_generators(seed, self._device)
        seed_device_for_step(seed, self._device)
        return batch

    def _precision(self) -> AbstractContextManager[Any]:
        return (
            torch.autocast(self._device.type, torch.bfloat16) if self._autocast else nullcontext()
        )


class AsOne(InTurn):
    def __init__(self, together: Together, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._together = together
        self._stack: Stack | None = None

    def set_networks(self, networks: Sequence[Network], step: int) -> None:
        super().set_networks(networks, step)
        # A network alone keeps its own optimizer, which a chain may replace.
        self._stack = Stack(networks) if len(networks) > 1 else None

    def train(self, step: int) -> Tensor:
        networks, batches = self.networks, {}
        for network in networks:
            network.start_step(step, alone=False)
            if network.seed not in batches:
                batches[network.seed] = self._batch(
                    network, step, next(self._batches[network.seed])
                )
        inputs, each = zip(*(batches[network.seed] for network in networks), strict=True)
        if len(batches) == 1:
            labels = each[0].to(self._device, non_blocking=True).expand(len(each), *each[0].shape)
        else:
            labels = torch.stack(each).to(self._device, non_blocking=True)
        with self._precision():
            outputs = self._together(self._weights(networks), [n.module for n in networks], inputs)
            losses = self._goal.stacked_losses(outputs, labels, self._params)
        losses.sum().backward()  # type: ignore[no-untyped-call]
        l2 = [network.schedule.l2(step) for network in networks]
        shares = [network.schedule.learning_share(step) for network in networks]
        if self._stack:
            self._stack.step(l2, shares)
        else:
            networks[0].chain.step(l2[0], shares[0])
        return losses.detach()

    @torch.no_grad()
    def score(self, networks: Sequence[Network], subset: Subset) -> list[Scored]:
        for network in networks:
            network.start_evaluation()
        weights, modules = self._weights(networks), [network.module for network in networks]

        def forward(inputs: Any) -> Any:
            return self._together(weights, modules, [inputs] * len(modules))

        with self._precision():
            return self.scorer.score([forward], len(modules), subset)

    def _weights(self, networks: Sequence[Network]) -> dict[str, Tensor]:
        if self._stack:
            return self._stack.rows(networks)
        module = networks[0].module
        return {name: t[None] for name, t in (*module.named_parameters(), *module.named_buffers())}

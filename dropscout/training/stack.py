"""Networks of one shape, held and updated as one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import torch
from torch import Tensor

from dropscout.training.member import Network
from dropscout.training.optimizers import Amount, Updated, take_gradients


class Stack:
    """Each network's own tensors become views of a row, so it is saved and loaded as ever."""

    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks
        chains = [network.chain for network in networks]
        each = [
            dict(network.module.named_parameters()) | dict(network.module.named_buffers())
            for network in networks
        ]
        self.weights = {name: _share([own[name] for own in each]) for name in each[0]}
        self._trained = [self.weights[name].requires_grad_() for name in chains[0].parameters]
        self._runs: list[tuple[slice, Updated]] = []
        """Adjacent rows that have one optimizer."""
        start = 0
        for _, group in groupby(chains, lambda chain: chain.phase.optimizer):
            run = list(group)
            states, rows = [chain.state for chain in run], slice(start, start + len(run))
            moments = [
                [_share(tensors) for tensors in zip(*moment, strict=True)]
                for moment in zip(*(state.moments for state in states), strict=True)
            ]
            for chain in run:
                chain.state = replace(chain.state, counts=states[0].counts)
            weights = [weight.detach()[rows] for weight in self._trained]
            self._runs.append(
                (rows, replace(states[0], weights=weights, moments=moments, stacked=True))
            )
            start = rows.stop
        self._amounts: dict[tuple[int, int], tuple[list[float], Amount]] = {}

    def rows(self, networks: Sequence[Network]) -> dict[str, Tensor]:
        if networks == self.networks:
            return self.weights
        rows = [self.networks.index(network) for network in networks]
        return {name: weight[rows] for name, weight in self.weights.items()}

    @torch.no_grad()
    def step(self, l2: list[float], learning_shares: list[float]) -> None:
        """Uses up the gradients. The lists have an entry for each row."""
        found = take_gradients(self._trained)
        chains = [network.chain for network in self.networks]
        rates = [c.phase.learning_rate * s for c, s in zip(chains, learning_shares, strict=True)]
        settings = rates, l2, [chain.clip_norm for chain in chains]
        for rows, state in self._runs:
            part = state if len(found) == len(self._trained) else state.part(list(found))
            amounts = [self._amount((rows.start, i), s[rows]) for i, s in enumerate(settings)]
            gradients = [gradient[rows] for gradient in found.values()]
            part.step(chains[rows.start].phase.optimizer, gradients, *amounts)

    def _amount(self, key: tuple[int, int], values: list[float]) -> Amount:
        """Kept from step to step, since a new tensor is a copy to the device."""
        if key not in self._amounts or self._amounts[key][0] != values:
            alike, device = len(set(values)) == 1, self._trained[0].device
            amount = (
                values[0] if alike else torch.tensor(values, dtype=torch.float32, device=device)
            )
            self._amounts[key] = values, amount
        return self._amounts[key][1]


def _share(tensors: Sequence[Tensor]) -> Tensor:
    stacked = torch.stack([tensor.detach() for tensor in tensors]).contiguous()
    for tensor, row in zip(tensors, stacked, strict=True):
        tensor.data = row
    return stacked

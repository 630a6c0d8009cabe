"""A network's updates: penalties, clipping and a chain of optimizers.

These use torch's functional optimizers, which can update a few rows of a table, and which spare
each worker the import of torch's compiler that the classes bring.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, zip_longest
from typing import Any

import torch
from torch import Tensor
from torch.optim.adadelta import adadelta
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from dropscout.models.task import Model
from dropscout.spaces.configuration import Params
from dropscout.spaces.recipe import Phase, optimizer_phases

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
CONSTANTS: dict[str, dict[str, Any]] = {
    "adam": _ADAM,
    "adamw": _ADAM,
    "adadelta": {"rho": 0.95, "eps": 1e-8},
    "adagrad": {"lr_decay": 0, "eps": 1e-10},
    "sgd": {},
}
_MOMENTS = {"adam": 2, "adamw": 2, "adadelta": 2, "adagrad": 1, "sgd": 0}
_FUSED = ("adam", "adamw")

Amount = float | Tensor
"""One for all, which a CUDA graph needs as a tensor if it is to change, or for stacked weights
[K, ...] one for each row, [K]."""


@dataclass(frozen=True)
class Updated:
    """Weights with their optimizer's state."""

    weights: list[Tensor]
    penalised: list[bool]
    counts: list[Tensor]
    moments: list[list[Tensor]]
    """By moment, then by weight."""
    stacked: bool = False

    def part(self, indices: Sequence[int], rows: Sequence[Tensor | None] = ()) -> "Updated":
        """Some of the weights. Of one with `rows`, a copy of those."""

        def of(tensors: list[Tensor]) -> list[Tensor]:
            pairs = zip_longest(indices, rows)
            return [tensors[i] if some is None else tensors[i][some] for i, some in pairs]

        penalised, counts = [self.penalised[i] for i in indices], [self.counts[i] for i in indices]
        return Updated(of(self.weights), penalised, counts, [*map(of, self.moments)], self.stacked)

    def step(
        self, optimizer: str, gradients: list[Tensor], rate: Amount, l2: Amount, clip_norm: Amount
    ) -> None:
        has_l2 = (isinstance(l2, Tensor) or l2) and any(self.penalised)
        is_plain = not any(isinstance(amount, Tensor) for amount in (rate, l2, clip_norm))
        if has_l2 and is_plain and optimizer == "adam" and not clip_norm and gradients[0].is_cuda:
            # Adam's kernel adds it, which saves a pass over the memory.
            for is_penalised, decay in (True, l2), (False, 0.0):
                indices = [i for i, flag in enumerate(self.penalised) if flag == is_penalised]
                part, own = self.part(indices), [gradients[i] for i in indices]
                _update(optimizer, rate, part.weights, own, part.moments, part.counts, decay)
            return
        if has_l2:
            weights = list(compress(self.weights, self.penalised))
            if optimizer == "adamw":
                _scale(weights, 1 - rate * l2)
            else:
                _add(list(compress(gradients, self.penalised)), weights, l2)
        if isinstance(clip_norm, Tensor) or clip_norm:
            self._clip(gradients, clip_norm)
        if not isinstance(rate, Tensor) or (not rate.ndim and optimizer in _FUSED):
            _update(optimizer, rate, self.weights, gradients, self.moments, self.counts)
            return
        # Each optimizer's change is in proportion to its rate, and blind to the weights.
        changes = [torch.zeros_like(weight) for weight in self.weights]
        _update(optimizer, 1.0, changes, gradients, self.moments, self.counts)
        _add(self.weights, changes, rate)

    def _clip(self, gradients: list[Tensor], limit: Amount) -> None:
        if self.stacked:
            norms = [gradient.reshape(len(gradient), -1).norm(dim=1) for gradient in gradients]
            norm = torch.stack(norms).norm(dim=0)
        else:
            norm = torch.nn.utils.get_total_norm(gradients)
        coefficient = (limit / norm).clamp(max=1)
        if isinstance(limit, Tensor):
            coefficient = coefficient.where(limit > 0, 1)
        _scale(gradients, coefficient)


class Chain:
    """Optimizers in turn. Each starts afresh from the current weights when the last has stalled."""

    def __init__(self, model: Model, params: Params) -> None:
        self.phases = optimizer_phases(params)
        self.switches: list[int] = []
        """The steps after which a phase ended."""
        self.clip_norm: float = params["clip_norm"]
        self.add_penalty_gradients = model.add_penalty_gradients
        self.parameters = {n: p for n, p in model.module.named_parameters() if p.requires_grad}
        matrices = [p for p in self.parameters.values() if p.ndim > 1]
        self._penalised = set(matrices if model.penalised is None else model.penalised)
        self._lowest_loss = math.inf
        self._stalled = 0
        self._start_phase()

    @property
    def exhausted(self) -> bool:
        return len(self.switches) == len(self.phases)

    def record_validation_loss(self, loss: float, step: int) -> None:
        """Moves on to the next optimizer if this one has run out of patience."""
        self._stalled = 0 if loss < self._lowest_loss else self._stalled + 1
        self._lowest_loss = min(self._lowest_loss, loss)
        if 0 < self.phase.patience <= self._stalled:
            self.switches.append(step)
            self._stalled = 0
            if not self.exhausted:
                self._start_phase()

    @torch.no_grad()
    def step(self, l2: Amount, learning_share: Amount = 1.0) -> None:
        """Uses up the parameters' gradients."""
        if self.add_penalty_gradients:
            self.add_penalty_gradients()
        whole, settings = (
            self.state,
            (self.phase.learning_rate * learning_share, l2, self.clip_norm),
        )
        found = take_gradients(whole.weights)
        gradients = list(found.values())
        if len(found) == len(whole.weights) and not any(g.is_sparse for g in gradients):
            whole.step(self.phase.optimizer, gradients, *settings)
            return
        gradients = [g.coalesce() if g.is_sparse else g for g in gradients]
        rows = [g.indices()[0] if g.is_sparse else None for g in gradients]
        part = whole.part(list(found), rows)
        part.step(
            self.phase.optimizer, [g.values() if g.is_sparse else g for g in gradients], *settings
        )
        for wholes, parts in zip(
            [whole.weights, *whole.moments], [part.weights, *part.moments], strict=True
        ):
            for index, some, updated in zip(found, rows, parts, strict=True):
                if some is not None:
                    wholes[index][some] = updated

    def as_run(self) -> list[dict[str, Any]]:
        """The phases that were reached, each with the step at which it took over."""
        return [
            {"name": phase.optimizer, "learning_rate": phase.learning_rate, "from_step": step}
            | CONSTANTS[phase.optimizer]
            for phase, step in zip(self.phases, [0, *self.switches], strict=False)
        ]

    def state_dict(self) -> dict[str, Any]:
        return {
            "switches": self.switches,
            "plateau": (self._lowest_loss, self._stalled),
            "state": [self.state.counts, *self.state.moments],
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.switches = saved["switches"]
        self._lowest_loss, self._stalled = saved["plateau"]
        self._start_phase()
        for ours, theirs in zip(
            [self.state.counts, *self.state.moments], saved["state"], strict=True
        ):
            for tensor, value in zip(ours, theirs, strict=True):
                tensor.copy_(value)

    def _start_phase(self) -> None:
        self.phase: Phase = self.phases[len(self.switches)]
        weights: list[Tensor] = list(self.parameters.values())
        # Fused Adam counts on the device; the others read their count on the host.
        is_fused = self.phase.optimizer in _FUSED
        self.state = Updated(
            weights,
            [weight in self._penalised for weight in weights],
            [torch.zeros((), device=weight.device if is_fused else "cpu") for weight in weights],
            [[torch.zeros_like(w) for w in weights] for _ in range(_MOMENTS[self.phase.optimizer])],
        )


def take_gradients(weights: Sequence[Tensor]) -> dict[int, Tensor]:
    """By position, for the weights that the step used. Each can be changed in place."""
    gradients, addresses = {}, set()
    for index, weight in enumerate(weights):
        if (gradient := weight.grad) is None:
            continue
        # Autograd may give two weights that are added up views of one gradient.
        if not gradient.is_sparse:
            if (address := gradient.data_ptr()) in addresses:
                gradient = gradient.clone()
            addresses.add(address)
        gradients[index], weight.grad = gradient, None
    return gradients


def _by_row(amounts: Tensor, like: Tensor) -> Tensor:
    return amounts.view(-1, *[1] * (like.ndim - 1)) if amounts.ndim else amounts


def _scale(tensors: list[Tensor], amount: Amount) -> None:
    if isinstance(amount, Tensor) and amount.ndim:
        for tensor in tensors:
            tensor.mul_(_by_row(amount, tensor))
    else:
        torch._foreach_mul_(tensors, amount)


def _add(totals: list[Tensor], values: list[Tensor], amount: Amount) -> None:
    if isinstance(amount, Tensor):
        for total, value in zip(totals, values, strict=True):
            total.addcmul_(value, _by_row(amount, value))
    else:
        torch._foreach_add_(totals, values, alpha=amount)


def _update(
    optimizer: str,
    rate: Amount,
    weights: list[Tensor],
    gradients: list[Tensor],
    moments: list[list[Tensor]],
    counts: list[Tensor],
    l2: Amount = 0.0,
) -> None:
    options: dict[str, Any] = CONSTANTS[optimizer] | {
        "lr": rate,
        "weight_decay": l2,
        "maximize": False,
    }
    match optimizer:
        case "adam" | "adamw":
            first, second = moments
            adam(
                weights, gradients, first, second, [], counts, fused=True, amsgrad=False, **options
            )
        case "adadelta":
            adadelta(weights, gradients, moments[0], moments[1], counts, **options)
        case "adagrad":
            adagrad(weights, gradients, moments[0], counts, **options)
        case "sgd":
            buffers: list[Tensor | None] = [None] * len(weights)
            sgd(weights, gradients, buffers, momentum=0, dampening=0, nesterov=False, **options)

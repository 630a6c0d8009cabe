"""One member's updates: penalties, clipping and a chain of optimizers.

These use torch's functional optimizers, which can update a few rows of a table, and which spare
each worker the import of torch's compiler that the classes bring.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.optim.adadelta import adadelta
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam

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


@dataclass
class _Part:
    """The part of a parameter that a step updates: all of it, or some rows."""

    index: int
    rows: Tensor | None
    gradient: Tensor

    def of(self, whole: Tensor) -> Tensor:
        return whole if self.rows is None else whole[self.rows]


class Chain:
    """Optimizers in turn. Each starts afresh from the current weights when the last has stalled."""

    def __init__(self, model: Model, params: Params) -> None:
        self.phases = optimizer_phases(params)
        self.switches: list[int] = []
        """The steps after which a phase ended."""
        self._parameters = [p for p in model.module.parameters() if p.requires_grad]
        matrices = [p for p in self._parameters if p.ndim > 1]
        self._penalised = set(matrices if model.penalised is None else model.penalised)
        self._add_penalty_gradients = model.add_penalty_gradients
        self._params = params
        self._lowest_loss = math.inf
        self._stalled = 0
        self._state: dict[int, list[Tensor]] = {}
        """By parameter: its count of updates, then its moments."""

    @property
    def exhausted(self) -> bool:
        return len(self.switches) == len(self.phases)

    def record_validation_loss(self, loss: float, step: int) -> None:
        """Moves on to the next optimizer if this one has run out of patience."""
        self._stalled = 0 if loss < self._lowest_loss else self._stalled + 1
        self._lowest_loss = min(self._lowest_loss, loss)
        if 0 < self.phases[len(self.switches)].patience <= self._stalled:
            self.switches.append(step)
            self._stalled, self._state = 0, {}

    @torch.no_grad()
    def step(self, l2: float) -> None:
        """Uses up the parameters' gradients."""
        phase = self.phases[len(self.switches)]
        if self._add_penalty_gradients:
            self._add_penalty_gradients()
        parts = self._take_gradients()
        weights = [part.of(self._parameters[part.index]) for part in parts]
        gradients = [part.gradient for part in parts]
        for part, weight in zip(parts, weights, strict=True):
            if l2 and self._parameters[part.index] in self._penalised:
                if phase.optimizer == "adamw":
                    weight.mul_(1 - phase.learning_rate * l2)
                else:
                    part.gradient.add_(weight, alpha=l2)
        if limit := self._params["clip_norm"]:
            clip_coefficient = (limit / torch.nn.utils.get_total_norm(gradients)).clamp(max=1)
            for gradient in gradients:
                gradient.mul_(clip_coefficient)

        states = [self._state_of(part.index, phase) for part in parts]
        moments = [
            [part.of(state[1 + moment]) for part, state in zip(parts, states, strict=True)]
            for moment in range(_MOMENTS[phase.optimizer])
        ]
        _update(phase, weights, gradients, moments, [state[0] for state in states])
        for part, state, *updated in zip(parts, states, weights, *moments, strict=True):
            if part.rows is not None:
                wholes = self._parameters[part.index], *state[1:]
                for whole, rows in zip(wholes, updated, strict=True):
                    whole[part.rows] = rows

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
            "state": self._state,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.switches = saved["switches"]
        self._lowest_loss, self._stalled = saved["plateau"]
        for index, tensors in saved["state"].items():
            state = self._state_of(index, self.phases[len(self.switches)])
            for ours, theirs in zip(state, tensors, strict=True):
                ours.copy_(theirs)

    def _take_gradients(self) -> list[_Part]:
        parts = []
        for index, parameter in enumerate(self._parameters):
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            if gradient.is_sparse:
                gradient = gradient.coalesce()
                parts.append(_Part(index, gradient.indices()[0], gradient.values()))
            else:
                parts.append(_Part(index, None, gradient))
        return parts

    def _state_of(self, index: int, phase: Phase) -> list[Tensor]:
        if index not in self._state:
            parameter = self._parameters[index]
            # Fused Adam counts on the device; the others read their count on the host.
            counter = parameter.device if phase.optimizer in ("adam", "adamw") else "cpu"
            moments = (torch.zeros_like(parameter) for _ in range(_MOMENTS[phase.optimizer]))
            self._state[index] = [torch.zeros((), device=counter), *moments]
        return self._state[index]


def _update(
    phase: Phase,
    weights: list[Tensor],
    gradients: list[Tensor],
    moments: list[list[Tensor]],
    counts: list[Tensor],
) -> None:
    options: dict[str, Any] = CONSTANTS[phase.optimizer] | {
        "lr": phase.learning_rate,
        "weight_decay": 0,
        "maximize": False,
    }
    match phase.optimizer:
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
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.sub_(gradient, alpha=phase.learning_rate)

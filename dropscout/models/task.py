"""What the training loop needs to know about a model and its data.

An ordinary model implements `sizes`, `batch` and `build`. One that trains several members as a
single computation also overrides `pack_key` and `together`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.models.dropout import Masks
from dropscout.models.goal import Goal
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.own_dropout import OwnDropout

Together = Callable[[Mapping[str, Tensor], Sequence[nn.Module], Sequence[Any]], Any]
"""The outputs [K, B, ...] of K networks, from their stacked weights, modules and inputs.

Weights are [K, ...], by the name of each parameter and buffer. Networks that share a batch are
adjacent, and their inputs are the same object.
"""


@dataclass(frozen=True)
class Model:
    """One training's network. The loop moves it to its device and saves its `state_dict`."""

    module: nn.Module
    penalised: Sequence[nn.Parameter] | None = None
    """The weights under L2. None: every trainable parameter with two axes or more."""
    add_penalty_gradients: Callable[[], None] | None = None
    """For a penalty of the model's own. Called after each backward pass, before clipping."""
    set_rates: Callable[[Mapping[str, float]], None] | None = None
    """For dropout that is not drawn from `Masks`: called whenever a schedule changes the rates."""
    own_dropout: OwnDropout | None = None
    """For a model that keeps the dropout which the study does not list."""


class Task(ABC):
    """A model with its data. It is pickled once and shared by the workers.

    The loop seeds the global generators (torch, numpy, random) before `build`, and restores them
    when it returns.
    """

    goal: Goal = Goal()
    draws_globally: bool = True
    """Whether its batches or its model may use those generators. They are then seeded each step."""
    train_score_share: float = 1
    """The share of the training examples that the training curve may be scored on."""
    can_replay: bool = False
    """Whether its step is torch's operations on the batch alone, which a CUDA graph may repeat."""
    device_bytes: int = 0
    """Of the data that it keeps on an accelerator."""
    mixes_kinds: bool = True
    """Whether the members of a pack may have different kinds of dropout at one site."""

    @property
    @abstractmethod
    def sizes(self) -> Mapping[str, int]:
        """Examples in `train`, `validation` and, if there is one, `test`."""

    @abstractmethod
    def batch(
        self, split: str, indices: NDArray[np.int64], params: Params, device: torch.device
    ) -> tuple[Any, Tensor]:
        """The inputs for `forward` and the labels. The loop moves the labels to the device."""

    @abstractmethod
    def build(self, configuration: Configuration, masks: Masks) -> Model:
        """A fresh model on the CPU. Sparse gradients update only the rows that they touch."""

    def forward(self, module: nn.Module, inputs: Any) -> Any:
        """Logits or predictions, [examples, ...]."""
        return module(inputs)

    def together(
        self, models: Sequence[Model], masks: Sequence[Masks], device: torch.device
    ) -> Together | None:
        """None: each model goes through `forward` in turn."""
        return None

    def pack_key(self, params: Params) -> Hashable | None:
        """Models with one key can run together. None: each trains alone."""
        return None

    def mixes_seeds(self, device: torch.device) -> bool:
        """Whether models also gain from running together when each has a batch of its own."""
        return False

    def largest_useful_pack(self, params: Params, device: torch.device) -> int | None:
        """None: only timing can tell."""
        return 1

    def evaluation_batch_size(self, params: Params, members: int, device: torch.device) -> int:
        # Without gradients an example takes a fraction of the memory.
        return (2 if device.type == "cpu" else 4) * int(params["batch_size"])

    def classes(self, split: str) -> NDArray[np.int64] | None:
        """Each example's class, so that folds can have the same shares of them."""
        return None

    def weights(self, module: nn.Module) -> Mapping[str, Tensor]:
        """Of a finished training, for the user to load."""
        return module.state_dict()

    def as_run(self, module: nn.Module) -> dict[str, Any]:
        """JSON for a training's record."""
        return {}

    def evaluation_order(self, split: str, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """The permutation of `indices` in which they are scored fastest."""
        return np.arange(len(indices))

    def describe(self, params: Params, module: nn.Module) -> dict[str, Any]:
        """JSON for the record: `parameters` (component -> count), `initializers`, `notices`."""
        counts: dict[str, int] = {}
        for name, parameter in module.named_parameters():
            component = name.partition(".")[0]
            counts[component] = counts.get(component, 0) + parameter.numel()
        return {"parameters": counts, "initializers": {"all": "the model's own"}, "notices": []}

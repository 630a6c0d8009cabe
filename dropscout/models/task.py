"""What the training loop needs to know about a model and its data.

An ordinary model implements `sizes`, `batch` and `build`. One that trains several members as a
single computation also overrides `pack_key` and `forward`.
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
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.own_dropout import OwnDropout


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

    The loop seeds the global generators (torch, numpy, random) before `build` and before each
    training step, and restores them when it returns.
    """

    regression: bool = False
    """Mean squared error, in place of cross-entropy and accuracy."""

    @property
    @abstractmethod
    def sizes(self) -> Mapping[str, int]:
        """Examples in `train`, `validation` and, if there is one, `test`."""

    @abstractmethod
    def batch(
        self, split: str, indices: NDArray[np.int64], params: Params, device: torch.device
    ) -> tuple[Any, Tensor]:
        """The inputs for `forward` and a target per example, on the device."""

    @abstractmethod
    def build(self, configuration: Configuration, masks: Masks) -> Model:
        """A fresh model on the CPU. Sparse gradients update only the rows that they touch."""

    def forward(self, modules: Sequence[nn.Module], inputs: Any) -> Tensor:
        """Logits or predictions, [members, examples, ...]."""
        return torch.stack([module(inputs) for module in modules])

    def pack_key(self, params: Params) -> Hashable | None:
        """Models with one key can go through `forward` together. None: each trains alone."""
        return None

    def largest_useful_pack(self, params: Params, device: torch.device) -> int:
        return 1

    def evaluation_batch_size(self, params: Params, members: int) -> int:
        return 2 * int(params["batch_size"])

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

"""Dropping a module's output, whatever it is wrapped in."""

import copy
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from dropscout.errors import InputError
from dropscout.spaces.configuration import STANDARD

Features = Tensor | PackedSequence


@dataclass(frozen=True)
class Dropper:
    """A forward hook. It holds no module, so a copy of the model follows its own mode."""

    site: str
    rate: float
    kind: str
    batch_first: bool
    channels_first: bool

    def __call__(self, module: nn.Module, inputs: object, output: Any) -> Any:
        if not module.training:
            return output
        if isinstance(module, nn.RNNBase):
            sequence, state = output
            # An LSTM's cell state is its memory, not an output. The final state has no time axis.
            return self._drop(sequence), map_features(state, self._drop_state)
        dropped = map_features(output, self._drop)
        if dropped is None:
            raise InputError(f"site {self.site!r} gives no floating-point tensor to drop")
        return dropped

    def _drop(self, features: Features) -> Features:
        if isinstance(features, PackedSequence):
            return features._replace(data=self._drop_packed(features))
        if self.kind == STANDARD:
            return F.dropout(features, self.rate)
        return features * self._mask(features, self._mask_shape(list(features.shape)))

    def _drop_state(self, state: Any) -> Tensor:
        if self.kind == "word":
            dropped: Tensor = state * self._mask(state, [*state.shape[:-1], 1])
            return dropped
        return F.dropout(state, self.rate)

    def _drop_packed(self, packed: PackedSequence) -> Tensor:
        data = packed.data  # (tokens, features), one time step after another
        if self.kind == STANDARD:
            return F.dropout(data, self.rate)
        if self.kind == "word":
            return data * self._mask(data, [len(data), 1])
        sizes = packed.batch_sizes
        sequence_of_token = (torch.arange(int(sizes[0])) < sizes[:, None]).nonzero()[:, 1]
        return data * self._mask(data, [int(sizes[0]), data.shape[1]])[sequence_of_token]

    def _mask_shape(self, shape: list[int]) -> list[int]:
        if self.kind == "word":
            return [*shape[:-1], 1]
        if len(shape) < 3:
            return shape
        if self.kind == "channel" and self.channels_first:
            return shape[:2] + [1] * (len(shape) - 2)
        shape[1 if self.batch_first else 0] = 1
        return shape

    def _mask(self, like: Tensor, shape: list[int]) -> Tensor:
        return F.dropout(like.new_ones(shape), self.rate)


def map_features(output: Any, change: Callable[[Features], Features]) -> Any:
    """`output` with its first floating-point tensor changed, or None if it has none.

    What follows the first is by convention attention weights, masks and caches.
    """
    if isinstance(output, PackedSequence):
        return change(output)
    if isinstance(output, Tensor):
        return change(output) if output.is_floating_point() and output.ndim else None
    if isinstance(output, MutableMapping):
        for key, value in output.items():
            if (changed := map_features(value, change)) is not None:
                mapping = copy.copy(output)
                mapping[key] = changed
                return mapping
    if isinstance(output, tuple | list):
        for index, value in enumerate(output):
            if (changed := map_features(value, change)) is not None:
                items = [*output[:index], changed, *output[index + 1 :]]
                return getattr(output, "_make", type(output))(items)
    return None

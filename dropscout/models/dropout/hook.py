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
from dropscout.models.dropout.kinds import DROP, Axes
from dropscout.spaces.configuration import ALPHA, PATH, STANDARD

Features = Tensor | PackedSequence


@dataclass(eq=False)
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
            return self._drop_features(sequence), map_features(state, self._drop_state)
        dropped = map_features(output, self._drop_features)
        if dropped is None:
            raise InputError(f"site {self.site!r} gives no floating-point tensor to drop")
        return dropped

    def _drop_features(self, features: Features) -> Features:
        if isinstance(features, PackedSequence):
            data, sizes = features.data, features.batch_sizes  # one time step after another
            sequence_of_token = (torch.arange(int(sizes[0])) < sizes[:, None]).nonzero()[:, 1]
            packed = int(sizes[0]), sequence_of_token.to(data.device, non_blocking=True)
            return features._replace(data=self._drop(data, Axes(data.shape, packed=packed)))
        time = None if features.ndim < 3 else 1 if self.batch_first else 0
        return self._drop(features, Axes(features.shape, time, self.channels_first))

    def _drop_state(self, state: Any) -> Any:
        # It is no part of a residual branch.
        return state if self.kind == PATH else self._drop(state, Axes(state.shape))

    def _drop(self, values: Tensor, axes: Axes) -> Tensor:
        if self.kind == STANDARD:
            # Torch's own operator, which a GPU runs as one kernel.
            return F.dropout(values, self.rate)
        if self.kind == ALPHA:
            return F.alpha_dropout(values, self.rate, training=True)
        return DROP[self.kind](values, axes, lambda s: F.dropout(values.new_ones(s), self.rate))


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

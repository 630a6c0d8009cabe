"""What each kind of dropout does to a tensor, whatever the source of its random numbers.

A new kind that multiplies by a mask is a function in `DROP`. A study file can use it once
`spaces.configuration.KINDS`, which must not import torch, lists its name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

Draw = Callable[[Sequence[int]], Tensor]
"""From a shape to a fresh mask: 0 where dropped, 1 / (1 - rate) elsewhere."""


@dataclass(frozen=True)
class Axes:
    """How one model's tensor is laid out. In a pack, it and its masks follow an axis of members."""

    shape: Sequence[int]
    time: int | None = None
    channels_first: bool = False
    packed: tuple[int, Tensor] | None = None
    """For [tokens, features] without padding: the number of sequences, and each token's."""


def _standard(values: Tensor, axes: Axes, draw: Draw) -> Tensor:
    return values * draw(axes.shape)


def _locked(values: Tensor, axes: Axes, draw: Draw) -> Tensor:
    """The same features at every time step of a sequence."""
    if axes.packed:
        sequences, sequence_of_token = axes.packed
        return values * draw((sequences, axes.shape[1])).index_select(-2, sequence_of_token)
    return values * draw([1 if axis == axes.time else n for axis, n in enumerate(axes.shape)])


def _channel(values: Tensor, axes: Axes, draw: Draw) -> Tensor:
    """Whole feature maps. A sequence's channels are its features."""
    if not axes.channels_first:
        return _locked(values, axes, draw)
    return values * draw([n if axis < 2 else 1 for axis, n in enumerate(axes.shape)])


def _word(values: Tensor, axes: Axes, draw: Draw) -> Tensor:
    """Whole vectors along the last axis."""
    return values * draw((*axes.shape[:-1], 1))


def _path(values: Tensor, axes: Axes, draw: Draw) -> Tensor:
    """All of an example. On a residual branch, this is stochastic depth."""
    if axes.packed:
        sequences, sequence_of_token = axes.packed
        return values * draw((sequences, 1)).index_select(-2, sequence_of_token)
    batch = 1 if axes.time == 0 and len(axes.shape) == 3 else 0
    return values * draw([n if axis == batch else 1 for axis, n in enumerate(axes.shape)])


DROP: Mapping[str, Callable[[Tensor, Axes, Draw], Tensor]] = {
    "standard": _standard,
    "locked": _locked,
    "channel": _channel,
    "word": _word,
    "path": _path,
}

"""Making a batch from the items of a user's dataset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence
from torch.utils.data import default_collate

from dropscout.errors import InputError
from dropscout.models.outputs import IGNORED

LABEL_KEYS = ("labels", "label")

Batch = tuple[Any, Tensor]


@dataclass(frozen=True)
class Collator:
    own: Callable[[list[Any]], Any] | None = None
    """The user's `data.collate`."""

    def __call__(self, items: list[Any]) -> Batch:
        if self.own:
            inputs, labels = inputs_and_label(self.own(items), "data.collate: a batch")
            return change_tensors(inputs, usual), usual(torch.as_tensor(labels))
        inputs, labels = zip(*(inputs_and_label(item) for item in items), strict=True)
        if isinstance(labels[0], int | float):
            return _collate(inputs), usual(torch.tensor(labels))
        return _collate(inputs), padded([torch.as_tensor(label) for label in labels], IGNORED)


class DeviceCopies:
    """Of arrays that outlive it. They belong to one process, so none is pickled."""

    def __init__(self) -> None:
        self._copies: dict[tuple[int, torch.device], Tensor] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return DeviceCopies, ()

    def of(self, array: NDArray[Any], device: torch.device) -> Tensor:
        if (key := (id(array), device)) not in self._copies:
            self._copies[key] = torch.tensor(array, device=device)
        return self._copies[key]


def moved(inputs: Any, device: torch.device) -> Any:
    def move(part: Any) -> Any:
        # Other backends may still be reading a tensor that has been freed.
        is_staged = isinstance(part, Tensor) and device.type == "cuda"
        return part.to(device, non_blocking=True) if is_staged else part.to(device)

    return change_tensors(inputs, move, also="to")


def inputs_and_label(item: object, what: str = "data.factory: an item") -> tuple[Any, Any]:
    """All but the last entry are inputs. In a dict, all but `labels` or `label`."""
    if isinstance(item, tuple | list) and len(item) > 1:
        return (item[0] if len(item) == 2 else item[:-1]), item[-1]
    if isinstance(item, Mapping) and (keys := [key for key in LABEL_KEYS if key in item]):
        return {key: value for key, value in item.items() if key not in keys}, item[keys[0]]
    found = f"a dict of {list(item)}" if isinstance(item, Mapping) else type(item).__name__
    hint = "; wrap tensors as TensorDataset(inputs, labels)" * hasattr(item, "shape")
    raise InputError(f'{what} must be (input, label) or a dict with "labels", not {found}{hint}')


def padded(tensors: Sequence[Tensor], value: float = 0) -> Tensor:
    """Stacked, after the shorter ones have been filled up at the end of their first axis."""
    if len({tensor.shape for tensor in tensors}) > 1:
        longest, rest = max(map(len, tensors)), [0, 0] * (tensors[0].ndim - 1)
        tensors = [F.pad(t, [*rest, 0, longest - len(t)], value=value) for t in tensors]
    return usual(torch.stack(list(tensors)))


def usual(tensor: Tensor) -> Tensor:
    """numpy's float64 is seldom what a model takes."""
    tensor = tensor.detach().cpu()
    return tensor.to(torch.get_default_dtype()) if tensor.is_floating_point() else tensor


def change_tensors(inputs: Any, change: Callable[[Any], Any], also: str = "") -> Any:
    """`also` names a method: objects that have it, such as graphs, are changed too."""
    if isinstance(inputs, Tensor) or (also and hasattr(inputs, also)):
        return change(inputs)
    if isinstance(inputs, Mapping):
        return {key: change_tensors(value, change, also) for key, value in inputs.items()}
    if isinstance(inputs, tuple | list) and not isinstance(inputs, PackedSequence):
        return [change_tensors(value, change, also) for value in inputs]
    return inputs


def _collate(values: Sequence[Any]) -> Any:
    first = values[0]
    if isinstance(first, Tensor):
        return padded(values)
    if isinstance(first, Mapping):
        return {key: _collate([value[key] for value in values]) for key in first}
    # A list of numbers is a sequence, such as a text's tokens. A tuple holds arguments.
    is_numbers = isinstance(first, list) and all(isinstance(v, int | float) for v in first[:1])
    if is_numbers or (isinstance(first, np.ndarray) and first.dtype.kind in "biuf"):
        return padded([torch.tensor(value) for value in values])
    if isinstance(first, tuple | list):
        return [_collate(field) for field in zip(*values, strict=True)]
    return change_tensors(default_collate(list(values)), usual)

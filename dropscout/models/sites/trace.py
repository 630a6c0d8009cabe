"""One forward pass, recorded: which modules ran, and how their tensors flow into each other."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.overrides import TorchFunctionMode

from dropscout.models.dropout import Features, map_features

_ACTIVATIONS = frozenset(
    "relu relu6 leaky_relu prelu rrelu elu selu celu gelu silu mish tanh sigmoid softplus "  # noqa: SIM905
    "softsign hardtanh hardswish hardsigmoid".split()
)
_COPIES = frozenset(
    "clone contiguous reshape flatten to float index_select pad_packed_sequence".split()  # noqa: SIM905
)
_SUMS = ("add", "iadd", "radd")


@dataclass(frozen=True)
class Call:
    """What one call of a module gave."""

    value: int
    """The same for a tensor, its views, its copies and its pointwise activations."""
    shape: tuple[int, ...]
    channels_first: bool
    sequences: int | None
    """How many, if the output is packed."""
    state: int | None
    """The value of a recurrent layer's final state."""


def tensors_in(structure: object) -> Iterator[Tensor]:
    if isinstance(structure, Tensor):
        yield structure
    elif isinstance(structure, Mapping):
        yield from tensors_in(list(structure.values()))
    elif isinstance(structure, tuple | list):
        for item in structure:
            yield from tensors_in(item)
    elif hasattr(structure, "__dataclass_fields__") or hasattr(structure, "log_prob"):
        yield from tensors_in(getattr(structure, "__dict__", None))


def is_activation(module: nn.Module) -> bool:
    name = type(module).__name__
    return next(module.children(), None) is None and (
        name.lower().replace("leaky", "leaky_") in _ACTIVATIONS
        or name.endswith("Activation")
        or "GELU" in name
    )


class Trace(TorchFunctionMode):
    def __init__(
        self, model: nn.Module, forward: Callable[[], object], drop_paths: Iterable[nn.Module]
    ) -> None:
        super().__init__()
        self.calls: dict[nn.Module, list[Call]] = defaultdict(list)
        self.finished: dict[nn.Module, int] = {}
        """When each module first returned."""
        self.activated: set[int] = set()
        self.normalised: set[int] = set()
        self.self_normalised: set[int] = set()
        """Values that pass through SELU."""
        self.dropped: set[int] = set()
        """Values that pass through dropout which is switched off."""
        self._counter = itertools.count()
        self._values: dict[int, int] = {}
        self._sources: dict[int, set[int]] = defaultdict(set)
        self._channels: dict[int, int] = {}
        self._weighted: set[int] = set()
        self._sums: list[tuple[int, int]] = []
        # Holding every tensor keeps its address from being used again.
        self._alive: list[Tensor] = []
        self._weights = {self._value(p) for p in model.parameters() if p.ndim > 1}
        hooks = [
            module.register_forward_hook(self._record_call)
            for module in model.modules()
            if not isinstance(module, torch.jit.ScriptModule)
        ]
        with self:
            output = forward()
        for hook in hooks:
            hook.remove()
        self.outputs = {self._value(tensor) for tensor in tensors_in(output)}
        self.hidden = self._upstream(self._weighted)
        """Values with weights still ahead of them, which the logits have not."""
        self.dropped_paths = {c.value for m in drop_paths for c in self.calls.get(m, ())}
        """Values that pass through the model's own stochastic depth."""
        self._alive.clear()

    @cached_property
    def branches(self) -> set[int]:
        """Of two values with one origin that are added, that which passed more weights."""
        found = set()
        for terms in self._sums:
            first, second = (self._upstream({term}) for term in terms)
            lead = len((first - second) & self._weighted) - len((second - first) & self._weighted)
            if lead and (first & second) - self._weights:
                found.add(terms[lead < 0])
        return found

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        inputs = [self._value(tensor) for tensor in tensors_in((args, kwargs))]
        outputs = [tensor for tensor in tensors_in(result) if tensor.is_floating_point()]
        if inputs and outputs:
            if "dropout" in name and kwargs.get("p") == 0:
                self.dropped.add(inputs[0])
            terms = [tensor.shape for tensor in tensors_in((args, kwargs))]
            if name.strip("_") in _SUMS and terms == [outputs[0].shape] * 2:
                self._sums.append((inputs[0], inputs[1]))
            self._record_operation(name, inputs, outputs)
        return result

    def _record_operation(self, name: str, inputs: list[int], outputs: list[Tensor]) -> None:
        operation = name.strip("_")
        if operation in _ACTIVATIONS:
            self.activated.add(inputs[0])
        if operation == "selu":
            self.self_normalised.add(inputs[0])
        if operation in _ACTIVATIONS or operation in _COPIES:
            self._assign(outputs[0], inputs[0])
            return
        if operation.endswith("_norm"):
            self.normalised.add(inputs[0])
        weighted = operation.startswith(("linear", "conv")) or not self._weights.isdisjoint(inputs)
        if weighted:
            self._weighted.update(inputs)
        for output in outputs:
            if name == f"{operation}_" or operation in ("iadd", "isub", "imul"):
                self._assign(output, next(self._counter))
            value = self._value(output)
            self._sources[value].update(inputs)
            if output.ndim > 2 and (
                operation.startswith(("conv", "batch_norm", "group_norm"))
                or (not weighted and output.shape[1] in map(self._channels.get, inputs))
            ):
                self._channels[value] = output.shape[1]

    def _record_call(self, module: nn.Module, inputs: object, output: Any) -> None:
        self.finished.setdefault(module, len(self.finished))
        state = next(tensors_in(output[1])) if isinstance(module, nn.RNNBase) else None

        def record(features: Features) -> Features:
            tensor = features.data if isinstance(features, PackedSequence) else features
            if is_activation(module) and (source := next(tensors_in(inputs), None)) is not None:
                self._assign(tensor, self._value(source))
                self.activated.add(self._value(source))
            value = self._value(tensor)
            call = Call(
                value,
                tuple(tensor.shape),
                tensor.ndim > 2 and self._channels.get(value) == tensor.shape[1],
                int(features.batch_sizes[0]) if isinstance(features, PackedSequence) else None,
                None if state is None else self._value(state),
            )
            self.calls[module].append(call)
            return features

        map_features(output, record)

    def _value(self, tensor: Tensor) -> int:
        if _address(tensor) not in self._values:
            self._assign(tensor, next(self._counter))
        return self._values[_address(tensor)]

    def _assign(self, tensor: Tensor, value: int) -> None:
        self._alive.append(tensor)
        self._values[_address(tensor)] = value

    def _upstream(self, values: set[int]) -> set[int]:
        found, frontier = set(values), list(values)
        while frontier:
            new = self._sources[frontier.pop()] - found
            found |= new
            frontier.extend(new)
        return found


def _address(tensor: Tensor) -> int:
    strided = tensor.layout == torch.strided
    return (tensor.untyped_storage().data_ptr() if strided else 0) or id(tensor)

"""Telling whether code draws random numbers, and whether they are dropout's masks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_ATTENTION_RATE = 4
"""The position of `dropout_p` among the arguments of `scaled_dot_product_attention`."""


def generator_state(accelerators: Sequence[torch.device] = ()) -> bytes:
    """It changes whenever torch's global generators are drawn from."""
    states = [torch.get_device_module(device).get_rng_state(device) for device in accelerators]
    return b"".join(state.numpy().tobytes() for state in (torch.get_rng_state(), *states))


def calls_dropout(forward: Callable[[], object]) -> bool:
    """False for other noise, such as the sampling of a variational autoencoder."""
    with _DropoutCalls() as calls:
        forward()
    return bool(calls.found)


class _DropoutCalls(TorchFunctionMode):
    found = False

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name == "scaled_dot_product_attention":
            given = args[_ATTENTION_RATE] if len(args) > _ATTENTION_RATE else 0
            self.found |= bool(kwargs.get("dropout_p", given))
        elif "dropout" in name:
            # Besides the tensor, each of these takes a rate and whether it is training.
            options = [*args[1:3], *(kwargs[k] for k in ("p", "train", "training") if k in kwargs)]
            self.found |= all(options)
        return func(*args, **kwargs)

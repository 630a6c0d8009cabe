"""Matrix products of G independent groups, by the faster of torch's two CPU libraries.

The choice rests on the processor and the shapes, never on timing, so that a training repeats.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function

from dropscout.models.ops import onednn

LEAST_MULTIPLICATIONS = 1_000_000
"""Over all groups. A smaller product does not repay the cost of calling oneDNN."""


def padded(rows: int, device: torch.device) -> int:
    """What to round a varying number of rows up to: one of at most 16 sizes for each doubling.

    oneDNN compiles a kernel for each shape, which takes 0.2 ms and keeps half a megabyte.
    """
    if device.type != "cpu" or not onednn.is_faster():
        return rows
    block = 1 << max(rows.bit_length() - 5, 1)
    return -(-rows // block) * block


def product(left: Tensor, right: Tensor) -> Tensor:
    """`torch.bmm`. Sizes that vary from call to call should be `padded`."""
    return onednn.multiply(left, right) if _suits_onednn(left, right) else torch.bmm(left, right)


def summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """[G, A, B] summed over the rows of [G, N, A] and [G, N, B]: the gradient of a weight."""
    # CPU libraries copy the left factor to transpose it, so that should be the narrower.
    if left.shape[2] > right.shape[2] and left.is_cpu:
        return product(right.mT, left).mT
    return product(left.mT, right)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[G, N, in] by [G, out, in], plus [G, out], in the precision of `inputs`."""
    result: Tensor = _Linear.apply(inputs, weight, bias)
    return result


def dense(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    rows = inputs.reshape(1, -1, inputs.shape[-1])
    if not _suits_onednn(rows, weight.T[None]):
        return nn.functional.linear(inputs, weight, bias)
    result = linear(rows, weight[None], None if bias is None else bias[None])
    return result.view(*inputs.shape[:-1], -1)


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return dense(input, self.weight, self.bias)


class _Linear(Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.dtype, weight = weight.dtype, weight.to(inputs.dtype)
        ctx.save_for_backward(inputs, weight)
        result = product(inputs, weight.mT)
        return result if bias is None else result.add_(bias[:, None])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        needs_inputs, needs_weight, needs_bias = ctx.needs_input_grad
        d_inputs = product(gradient, weight) if needs_inputs else None
        if not needs_weight:
            d_weight = None
        elif inputs.is_cuda and inputs.dtype == gradient.dtype != ctx.dtype:
            d_weight = torch.bmm(gradient.mT, inputs, ctx.dtype)
        else:
            d_weight = summed_outer_products(gradient, inputs)
        return d_inputs, d_weight, gradient.sum(1) if needs_bias else None


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    return (
        left.numel() * right.shape[2] >= LEAST_MULTIPLICATIONS
        and left.is_cpu
        and left.dtype == torch.float32
        and onednn.is_faster()
        and onednn.is_exact()
    )

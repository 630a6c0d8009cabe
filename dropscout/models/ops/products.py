"""Matrix products of G independent groups, by the faster of torch's two CPU libraries.

The choice rests on the processor and the shapes, never on timing, so that a training repeats.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function

from dropscout.models.ops import onednn

LEAST_MULTIPLICATIONS = 2_500_000
"""In one group. A smaller product does not repay the cost of calling oneDNN."""
ROW_BLOCK = 32
MOST_UNBLOCKED_ROWS = 256
"""oneDNN compiles a kernel for each shape, so it gets whole blocks of a longer, varying axis."""


def product(rows: Tensor, matrix: Tensor, addend: Tensor | None = None) -> Tensor:
    """[G, N, in] by [G, in, out], plus [G, N or 1, out]. It records no gradient."""
    if not _suits_onednn(rows, matrix):
        return torch.bmm(rows, matrix) if addend is None else torch.baddbmm(addend, rows, matrix)
    blocked = _blocked(rows.shape[1])
    if rows.shape[:2] == (1, blocked):
        # Detached, since autograd forbids later changes in place to a function's view.
        whole = onednn.multiply(rows[0], matrix[0])[None].detach()
        return whole if addend is None else whole.add_(addend)
    result = rows.new_empty(*rows.shape[:2], matrix.shape[2])
    if addend is not None:
        addend = addend.expand_as(result)
    for group in range(len(rows)):
        part = onednn.multiply(rows[group, :blocked], matrix[group])
        if addend is None:
            result[group, :blocked] = part
        else:
            torch.add(part, addend[group, :blocked], out=result[group, :blocked])
    if blocked < rows.shape[1]:
        rest = torch.bmm(rows[:, blocked:], matrix)
        result[:, blocked:] = rest if addend is None else rest.add_(addend[:, blocked:])
    return result


def summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """[G, A, B] from [G, N, A] and [G, N, B]: the gradient of a weight."""
    if not _suits_onednn(left.mT, right):
        return torch.bmm(left.mT, right)
    # The left factor is copied to transpose it, so it should be the narrower.
    if left.shape[2] > right.shape[2]:
        return summed_outer_products(right, left).mT
    blocked = _blocked(left.shape[1])
    result = torch.bmm(left[:, blocked:].mT, right[:, blocked:])
    for group, total in enumerate(result):
        total += onednn.multiply(left[group, :blocked].T, right[group, :blocked])
    return result


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[G, N, in] by [G, out, in], plus [G, out]."""
    result: Tensor = _Linear.apply(inputs, weight, bias)  # type: ignore[no-untyped-call]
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
        ctx.save_for_backward(inputs, weight)
        return product(inputs, weight.mT, None if bias is None else bias[:, None])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        needs_inputs, needs_weight, needs_bias = ctx.needs_input_grad
        return (
            product(gradient, weight) if needs_inputs else None,
            summed_outer_products(gradient, inputs) if needs_weight else None,
            gradient.sum(1) if needs_bias else None,
        )


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    _, rows, inner = left.shape
    return (
        rows * inner * right.shape[2] >= LEAST_MULTIPLICATIONS
        and left.is_cpu
        and left.dtype == torch.float32
        and onednn.is_faster()
        and onednn.is_available()
    )


def _blocked(rows: int) -> int:
    return rows if rows <= MOST_UNBLOCKED_ROWS else rows - rows % ROW_BLOCK

"""Operations over G independent groups (members, or members' directions) at once.

Their gradients are written by hand where autograd's would copy more or run more operations.
`d_x` is the gradient of the loss with respect to `x`.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

_MINUS_ONE = torch.tensor(-1.0, device="cpu")


def tanh(values: Tensor, out: Tensor) -> Tensor:
    """It records no gradient. On CPUs, torch's own takes several times as long as its sigmoid."""
    return sigmoid_to_tanh(torch.add(values, values, out=out).sigmoid_())


def sigmoid_to_tanh(values: Tensor) -> Tensor:
    """In place, from sigmoid(2x) to tanh(x)."""
    return torch.add(_MINUS_ONE, values, alpha=2, out=values)


class _Score(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor) -> Tensor:
        squashed = tanh(values.detach(), torch.empty_like(values))
        ctx.save_for_backward(squashed, weight)
        return torch.bmm(weight, squashed.mT)[:, 0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        squashed, weight = ctx.saved_tensors
        d_squashed = gradient[..., None] * weight
        d_values = torch.ops.aten.tanh_backward(d_squashed, squashed, grad_input=d_squashed)
        return d_values, torch.bmm(gradient[:, None], squashed)


def score(values: Tensor, weight: Tensor) -> Tensor:
    """w . tanh(values): [G, N, W] and [G, 1, W] give [G, N]."""
    result: Tensor = _Score.apply(values, weight)
    return result


def take(values: Tensor, rows: Tensor) -> Tensor:
    """`values[:, rows]` for [G, N, W], as one gather of whole rows."""
    groups, count, width = values.shape
    taken = values.reshape(-1, width).index_select(0, _in_every_group(rows, groups, count))
    return taken.view(groups, *rows.shape, width)


def add_rows(sums: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """`sums[:, rows] += values` for [G, N, W], with repeated rows adding up."""
    groups, count, width = sums.shape
    everywhere = _in_every_group(rows, groups, count)
    return sums.view(-1, width).index_add_(0, everywhere, values.reshape(-1, width)).view_as(sums)


def _in_every_group(rows: Tensor, groups: int, count: int) -> Tensor:
    starts = torch.arange(0, groups * count, count, device=rows.device)
    return (starts[:, None] + rows.reshape(-1)).view(-1)

"""Standard dropout for all members in one launch, without writing out a mask."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd import Function

from dropscout.models.ops.triton_kernels.places import OPTIONS, kernel

BLOCK = 2048


def drop(values: Tensor, levels: tuple[Tensor, Tensor, Tensor, Tensor]) -> Tensor:
    """`values` is [K, N, W], and `levels` is a `dropout.Levels` of N x W units."""
    dropped: Tensor = _Drop.apply(values, levels)
    return dropped


class _Drop(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, levels: tuple[Tensor, ...]) -> Tensor:
        ctx.levels = levels
        return _dropped(values.contiguous(), levels)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _dropped(gradient.contiguous(), ctx.levels), None


def _dropped(values: Tensor, levels: tuple[Tensor, ...]) -> Tensor:
    result, (members, tokens, width) = torch.empty_like(values), values.shape
    grid = triton.cdiv(tokens * width, BLOCK), members
    _drop[grid](values, result, *levels, tokens, width, BLOCK, **OPTIONS)
    return result


@kernel
def _drop(
    values: tl.tensor,
    result: tl.tensor,
    drawn: tl.tensor,
    row: tl.tensor,
    lowest_kept: tl.tensor,
    scale: tl.tensor,
    tokens: tl.tensor,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    member, units = tl.program_id(1).to(tl.int64), tokens.to(tl.int64) * width
    unit = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    inside = unit < units
    level = tl.load(drawn + tl.load(row + member) * units + unit, inside, 0).to(tl.float32)
    factor = tl.where(level >= tl.load(lowest_kept + member), tl.load(scale + member), 0)
    at = member * units + unit
    tl.store(result + at, tl.load(values + at, inside, 0) * factor, inside)

"""The LSTM's weights, padded with zeros: the matrix units are slow on rows of odd lengths."""

from collections.abc import Sequence
from typing import Any

import torch
import triton.language as tl
from torch import Tensor
from torch.autograd import Function

from dropscout.models.ops.triton_kernels.places import OPTIONS, kernel, load_float

MULTIPLE = 64
ROWS = 32


def padded_size(size: int) -> int:
    return -(-size // MULTIPLE) * MULTIPLE


def pad_gates(ways: Sequence[Tensor], bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    """[K, 2, 4 x H padded, E padded] from two of [K, 4H, E]. A bias [K, 2, 4H] is column E."""
    padded: Tensor = _Padded.apply(*(weight.contiguous() for weight in ways), bias, dtype)
    return padded


class _Padded(Function):
    @staticmethod
    def forward(
        ctx: Any, forwards: Tensor, backwards: Tensor, bias: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        members, gates, width = ctx.shape = forwards.shape
        shape = members, 2, 4 * padded_size(gates // 4), padded_size(width + (bias is not None))
        padded = forwards.new_empty(shape, dtype=dtype)
        _launch(forwards, backwards, padded, backward=False)
        if bias is not None:
            _column(padded, ctx.shape).copy_(torch.unflatten(bias, 2, (4, -1)))
        return padded

    @staticmethod
    def backward(ctx: Any, d_padded: Tensor) -> tuple[Tensor | None, ...]:
        d_padded = d_padded.contiguous()
        d_ways = [d_padded.new_empty(ctx.shape, dtype=torch.float32) for _ in range(2)]
        _launch(d_ways[0], d_ways[1], d_padded, backward=True)
        d_bias = _column(d_padded, ctx.shape).flatten(2) if ctx.needs_input_grad[2] else None
        return *d_ways, d_bias, None


def _column(padded: Tensor, shape: torch.Size) -> Tensor:
    return torch.unflatten(padded, 2, (4, -1))[..., : shape[1] // 4, shape[2]]


def _launch(forwards: Tensor, backwards: Tensor, padded: Tensor, *, backward: bool) -> None:
    (members, gates, width), (rows, columns) = forwards.shape, padded.shape[2:]
    sizes = gates // 4, width, rows // 4, columns
    _copy[rows // ROWS, columns // MULTIPLE, 2 * members](
        forwards, backwards, padded, *sizes, backward, ROWS, MULTIPLE, **OPTIONS
    )


@kernel
def _copy(
    forwards: tl.tensor,
    backwards: tl.tensor,
    padded: tl.tensor,
    hidden: tl.constexpr,
    width: tl.constexpr,
    padded_hidden: tl.constexpr,
    padded_width: tl.constexpr,
    backward: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    """Backwards, it copies out of `padded`."""
    group = tl.program_id(2).to(tl.int64)
    row = tl.program_id(0) * rows + tl.arange(0, rows)[:, None]
    column = tl.program_id(1) * columns + tl.arange(0, columns)[None, :]
    gate, unit = row // padded_hidden, row % padded_hidden
    weight = forwards if group % 2 == 0 else backwards
    weight += ((group // 2 * 4 + gate) * hidden + unit) * width + column
    padded += (group * 4 * padded_hidden + row) * padded_width + column
    inside = (unit < hidden) & (column < width)
    if backward:
        tl.store(weight, tl.load(padded), inside)
    else:
        tl.store(padded, load_float(weight, inside))

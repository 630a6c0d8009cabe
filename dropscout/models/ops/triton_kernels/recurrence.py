"""The LSTM's recurrence in one launch, and its gradient in another.

Sentences are independent, so one program takes a tile of them, in one direction, through all their
words. Its threads pass each state on through memory, with a barrier after each word.
P is H padded. Gates are [K, N, 2, 4P] in torch's order, cells [K, N, 2, P] and states [K, N, 2, H].
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd import Function

from dropscout.models.ops.triton_kernels.places import (
    OPTIONS,
    Places,
    dot_precision,
    kernel,
    load_float,
    tanh,
    word_rows,
)

FORWARD_TILES = {"rows": 64, "units": 32, "depth": 32, "num_warps": 8, "num_stages": 3} | OPTIONS
BACKWARD_TILES = {"rows": 64, "units": 64, "depth": 32, "num_warps": 8, "num_stages": 3} | OPTIONS
"""Sentences, hidden units and summed terms at a time. The last two must divide P.
With 4 warps, registers spill to memory."""


def recur(projected: Tensor, weight: Tensor, hidden: int, places: Places) -> Tensor:
    """States [K, N, 2H] from the inputs' share of the gates, [K, N, 8P], and [K, 2, 4P, P]."""
    states: Tensor = _Recurrence.apply(projected.contiguous(), weight.contiguous(), hidden, places)
    return states


class _Recurrence(Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, weight: Tensor, hidden: int, places: Places) -> Tensor:
        padded, keeps_gates = weight.shape[3], any(ctx.needs_input_grad)
        gates = places.blank(projected, 8 * padded) if keeps_gates else projected
        states, earlier_states = (places.blank(projected, 2 * width) for width in (hidden, padded))
        cells = torch.empty_like(earlier_states, dtype=torch.float32)
        buffers = projected, weight, gates, cells, states, earlier_states
        ctx.arguments = *places.arguments, hidden, padded, dot_precision()
        _forward[_grid(places, FORWARD_TILES)](
            *buffers, int(keeps_gates), *ctx.arguments, **FORWARD_TILES
        )
        ctx.save_for_backward(weight, gates, cells, earlier_states)
        ctx.places = places
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor, None, None]:
        weight, gates, cells, earlier_states = ctx.saved_tensors
        d_cells = cells.new_empty(*ctx.places.lengths.shape, 2, weight.shape[3])
        _backward[_grid(ctx.places, BACKWARD_TILES)](
            d_states.contiguous(), weight, cells, gates, d_cells, *ctx.arguments, **BACKWARD_TILES
        )
        d_weight = torch.empty_like(weight)
        ways = gates.chunk(2, 2), earlier_states.chunk(2, 2), d_weight.unbind(1)
        for d_gates, earlier, d_way in zip(*ways, strict=True):
            torch.bmm(d_gates.mT, earlier, out=d_way)
        return gates, d_weight, None, None


def _grid(places: Places, tiles: dict[str, int]) -> tuple[int, int]:
    """The tiles of long sentences start first, and the short ones fill in behind them."""
    members, sentences = places.lengths.shape
    return 2 * members, triton.cdiv(sentences, tiles["rows"])


@triton.jit
def _tile(
    lengths: tl.tensor, sentences: tl.tensor, rows: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    member = tl.program_id(0).to(tl.int64) // 2
    sentence = tl.program_id(1) * rows + tl.arange(0, rows)
    length = tl.load(lengths + member * sentences + sentence, sentence < sentences, 0)
    return member, sentence, length.to(tl.int32)


@triton.jit
def _read_at(
    step: tl.tensor,
    first: tl.tensor,
    tokens: tl.tensor,
    longest: tl.tensor,
    member: tl.tensor,
    sentence: tl.tensor,
    length: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    """Where this direction is at a step, among K x N x 2 rows, and whether there is a word."""
    way = tl.program_id(0) % 2
    position = step + way * (length - 1 - 2 * step)
    row, real = word_rows(first, tokens, longest, member, sentence, position, length)
    return (2 * row + way)[:, None], real[:, None]


@kernel
def _forward(
    projected: tl.tensor,
    weight: tl.tensor,
    gates: tl.tensor,
    cells: tl.tensor,
    states: tl.tensor,
    earlier_states: tl.tensor,
    keeps_gates: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    hidden: tl.constexpr,
    padded: tl.constexpr,
    precision: tl.constexpr,
    rows: tl.constexpr,
    units: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """`earlier_states` gets the state before each word, padded."""
    member, sentence, length = _tile(lengths, sentences, rows)
    square = padded * padded
    weight += tl.program_id(0).to(tl.int64) * 4 * square
    for step in range(tl.max(length)):
        now, live = _read_at(step, first, tokens, longest, member, sentence, length)
        earlier, has_earlier = _read_at(step - 1, first, tokens, longest, member, sentence, length)
        later, has_later = _read_at(step + 1, first, tokens, longest, member, sentence, length)
        for first_unit in range(0, padded, units):
            unit = first_unit + tl.arange(0, units)[None, :]
            # Torch's names for the input, forget, candidate and output gates.
            i, f = tl.zeros([rows, units], tl.float32), tl.zeros([rows, units], tl.float32)
            g, o = tl.zeros([rows, units], tl.float32), tl.zeros([rows, units], tl.float32)
            gate = now * 4 * padded + unit
            from_input_i = tl.load(projected + gate, live, 0)
            from_input_f = tl.load(projected + gate + padded, live, 0)
            from_input_g = tl.load(projected + gate + 2 * padded, live, 0)
            from_input_o = tl.load(projected + gate + 3 * padded, live, 0)
            earlier_cell = tl.load(cells + earlier * padded + unit, live & has_earlier, 0)
            for first_term in range(0, padded * tl.minimum(step, 1), depth):
                term = first_term + tl.arange(0, depth)
                h = tl.load(earlier_states + now * padded + term[None, :], live, 0)
                w = weight + unit * padded + term[:, None]
                i = tl.dot(h, tl.load(w), i, input_precision=precision)
                f = tl.dot(h, tl.load(w + square), f, input_precision=precision)
                g = tl.dot(h, tl.load(w + 2 * square), g, input_precision=precision)
                o = tl.dot(h, tl.load(w + 3 * square), o, input_precision=precision)
            i, f = tl.sigmoid(i + from_input_i), tl.sigmoid(f + from_input_f)
            g, o = tanh(g + from_input_g), tl.sigmoid(o + from_input_o)
            cell = f * earlier_cell + i * g
            state = o * tanh(cell)
            tl.store(cells + now * padded + unit, cell, live)
            tl.store(states + now * hidden + unit, state, live & (unit < hidden))
            tl.store(earlier_states + later * padded + unit, state, has_later)
            if step == 0:
                tl.store(earlier_states + now * padded + unit, 0, live)
            if keeps_gates != 0:
                tl.store(gates + gate, i, live)
                tl.store(gates + gate + padded, f, live)
                tl.store(gates + gate + 2 * padded, g, live)
                tl.store(gates + gate + 3 * padded, o, live)
        tl.debug_barrier()


@kernel
def _backward(
    d_states: tl.tensor,
    weight: tl.tensor,
    cells: tl.tensor,
    gates: tl.tensor,
    d_cells: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    hidden: tl.constexpr,
    padded: tl.constexpr,
    precision: tl.constexpr,
    rows: tl.constexpr,
    units: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """Overwrites the gates with their gradients."""
    member, sentence, length = _tile(lengths, sentences, rows)
    width = 4 * padded
    weight += tl.program_id(0).to(tl.int64) * width * padded
    carried = (
        d_cells + ((member * sentences + sentence[:, None]) * 2 + tl.program_id(0) % 2) * padded
    )
    steps = tl.max(length)
    for done in range(steps):
        step = steps - 1 - done
        now, live = _read_at(step, first, tokens, longest, member, sentence, length)
        earlier, has_earlier = _read_at(step - 1, first, tokens, longest, member, sentence, length)
        later, has_later = _read_at(step + 1, first, tokens, longest, member, sentence, length)
        for first_unit in range(0, padded, units):
            unit = first_unit + tl.arange(0, units)[None, :]
            gate, d_state = gates + now * width + unit, tl.zeros([rows, units], tl.float32)
            for first_term in range(0, width * tl.minimum(done, 1), depth):
                term = first_term + tl.arange(0, depth)
                d_later = tl.load(gates + later * width + term[None, :], has_later, 0)
                w = tl.load(weight + term[:, None] * padded + unit)
                d_state = tl.dot(d_later, w, d_state, input_precision=precision)
            d_state += load_float(d_states + now * hidden + unit, live & (unit < hidden))
            i, f = load_float(gate, live), load_float(gate + padded, live)
            g, o = load_float(gate + 2 * padded, live), load_float(gate + 3 * padded, live)
            tanh_cell = tanh(tl.load(cells + now * padded + unit, live, 0))
            earlier_cell = tl.load(cells + earlier * padded + unit, live & has_earlier, 0)
            d_cell = d_state * o * (1 - tanh_cell * tanh_cell)
            d_cell += tl.load(carried + unit, has_later, 0)
            # The thread that overwrites a value need not be the one that has read it.
            tl.debug_barrier()
            tl.store(carried + unit, d_cell * f, live)
            tl.store(gate, d_cell * g * i * (1 - i), live)
            tl.store(gate + padded, d_cell * earlier_cell * f * (1 - f), live)
            tl.store(gate + 2 * padded, d_cell * i * (1 - g * g), live)
            tl.store(gate + 3 * padded, d_state * tanh_cell * o * (1 - o), live)
        tl.debug_barrier()

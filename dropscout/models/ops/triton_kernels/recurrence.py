"""The LSTM's recurrence in one launch, and its gradient in another.

Sentences are independent, so one program takes a tile of them, in one direction, through all their
words. Its threads pass each state on through memory, with a barrier after each word.
Gates are [K, N, 2, 4H] in torch's order, and states and cells [K, N, 2, H].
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

TILES = {"rows": 64, "units": 32, "depth": 32, "num_warps": 8, "num_stages": 3} | OPTIONS
"""Sentences, hidden units and summed terms at a time."""


def recur(projected: Tensor, weight: Tensor, places: Places) -> Tensor:
    """States [K, N, 2H] from the inputs' share of the gates, [K, N, 8H], and [K, 2, 4H, H]."""
    states: Tensor = _Recurrence.apply(projected.contiguous(), weight.contiguous(), places)
    return states


class _Recurrence(Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, weight: Tensor, places: Places) -> Tensor:
        hidden, keeps_gates = weight.shape[3], any(ctx.needs_input_grad)
        gates = places.blank(projected, 8 * hidden) if keeps_gates else projected
        states = places.blank(projected, 2 * hidden)
        cells = torch.empty_like(states, dtype=torch.float32)
        buffers = projected, weight, gates, cells, states
        _forward[_grid(places)](
            *buffers, int(keeps_gates), *places.arguments, hidden, dot_precision(), **TILES
        )
        ctx.save_for_backward(weight, gates, cells, states)
        ctx.places = places
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor, None]:
        weight, gates, cells, states = ctx.saved_tensors
        places, hidden = ctx.places, weight.shape[3]
        earlier_states = places.blank(states, 2 * hidden)
        d_cells = cells.new_empty(*places.lengths.shape, 2, hidden)
        inputs = d_states.contiguous(), weight.mT.contiguous(), cells, states
        outputs = gates, d_cells, earlier_states
        _backward[_grid(places)](
            *inputs, *outputs, *places.arguments, hidden, dot_precision(), **TILES
        )
        ways = zip(gates.chunk(2, 2), earlier_states.chunk(2, 2), strict=True)
        return gates, torch.stack([d_gates.mT @ earlier for d_gates, earlier in ways], 1), None


def _grid(places: Places) -> tuple[int, int]:
    """The tiles of long sentences start first, and the short ones fill in behind them."""
    members, sentences = places.lengths.shape
    return 2 * members, triton.cdiv(sentences, TILES["rows"])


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
    keeps_gates: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    hidden: tl.constexpr,
    precision: tl.constexpr,
    rows: tl.constexpr,
    units: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    member, sentence, length = _tile(lengths, sentences, rows)
    square = hidden * hidden
    weight += tl.program_id(0).to(tl.int64) * 4 * square
    for step in range(tl.max(length)):
        now, live = _read_at(step, first, tokens, longest, member, sentence, length)
        earlier, has_earlier = _read_at(step - 1, first, tokens, longest, member, sentence, length)
        for first_unit in range(0, hidden, units):
            unit = first_unit + tl.arange(0, units)[None, :]
            mask, gate = live & (unit < hidden), now * 4 * hidden + unit
            # Torch's names for the input, forget, candidate and output gates.
            i = load_float(projected + gate, mask)
            f = load_float(projected + gate + hidden, mask)
            g = load_float(projected + gate + 2 * hidden, mask)
            o = load_float(projected + gate + 3 * hidden, mask)
            for first_term in range(0, hidden * tl.minimum(step, 1), depth):
                term = first_term + tl.arange(0, depth)
                across, down = term[None, :], term[:, None]
                h = tl.load(states + earlier * hidden + across, has_earlier & (across < hidden), 0)
                w, inside = weight + unit * hidden + down, (unit < hidden) & (down < hidden)
                i = tl.dot(h, tl.load(w, inside, 0), i, input_precision=precision)
                f = tl.dot(h, tl.load(w + square, inside, 0), f, input_precision=precision)
                g = tl.dot(h, tl.load(w + 2 * square, inside, 0), g, input_precision=precision)
                o = tl.dot(h, tl.load(w + 3 * square, inside, 0), o, input_precision=precision)
            i, f, g, o = tl.sigmoid(i), tl.sigmoid(f), tanh(g), tl.sigmoid(o)
            cell = f * tl.load(cells + earlier * hidden + unit, mask & has_earlier, 0) + i * g
            tl.store(cells + now * hidden + unit, cell, mask)
            tl.store(states + now * hidden + unit, o * tanh(cell), mask)
            if keeps_gates != 0:
                tl.store(gates + gate, i, mask)
                tl.store(gates + gate + hidden, f, mask)
                tl.store(gates + gate + 2 * hidden, g, mask)
                tl.store(gates + gate + 3 * hidden, o, mask)
        tl.debug_barrier()


@kernel
def _backward(
    d_states: tl.tensor,
    transposed_weight: tl.tensor,
    cells: tl.tensor,
    states: tl.tensor,
    gates: tl.tensor,
    d_cells: tl.tensor,
    earlier_states: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    hidden: tl.constexpr,
    precision: tl.constexpr,
    rows: tl.constexpr,
    units: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """Overwrites the gates with their gradients, and sets the state before each word beside it."""
    member, sentence, length = _tile(lengths, sentences, rows)
    width = 4 * hidden
    transposed_weight += tl.program_id(0).to(tl.int64) * hidden * width
    carried = (
        d_cells + ((member * sentences + sentence[:, None]) * 2 + tl.program_id(0) % 2) * hidden
    )
    steps = tl.max(length)
    for done in range(steps):
        step = steps - 1 - done
        now, live = _read_at(step, first, tokens, longest, member, sentence, length)
        earlier, has_earlier = _read_at(step - 1, first, tokens, longest, member, sentence, length)
        later, has_later = _read_at(step + 1, first, tokens, longest, member, sentence, length)
        for first_unit in range(0, hidden, units):
            unit = first_unit + tl.arange(0, units)[None, :]
            mask, gate = live & (unit < hidden), gates + now * width + unit
            d_state = load_float(d_states + now * hidden + unit, mask)
            for first_term in range(0, width * tl.minimum(done, 1), depth):
                term = first_term + tl.arange(0, depth)
                across, down = term[None, :], term[:, None]
                d_later = tl.load(gates + later * width + across, has_later & (across < width), 0)
                inside = (unit < hidden) & (down < width)
                w = tl.load(transposed_weight + unit * width + down, inside, 0)
                d_state = tl.dot(d_later, w, d_state, input_precision=precision)
            i, f = load_float(gate, mask), load_float(gate + hidden, mask)
            g, o = load_float(gate + 2 * hidden, mask), load_float(gate + 3 * hidden, mask)
            tanh_cell = tanh(tl.load(cells + now * hidden + unit, mask, 0))
            earlier_cell = tl.load(cells + earlier * hidden + unit, mask & has_earlier, 0)
            d_cell = d_state * o * (1 - tanh_cell * tanh_cell)
            d_cell += tl.load(carried + unit, mask & has_later, 0)
            # The thread that overwrites a value need not be the one that has read it.
            tl.debug_barrier()
            tl.store(carried + unit, d_cell * f, mask)
            tl.store(gate, d_cell * g * i * (1 - i), mask)
            tl.store(gate + hidden, d_cell * earlier_cell * f * (1 - f), mask)
            tl.store(gate + 2 * hidden, d_cell * i * (1 - g * g), mask)
            tl.store(gate + 3 * hidden, d_state * tanh_cell * o * (1 - o), mask)
            state = tl.load(states + earlier * hidden + unit, mask & has_earlier, 0)
            tl.store(earlier_states + now * hidden + unit, state, mask)
        tl.debug_barrier()

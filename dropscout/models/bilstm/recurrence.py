"""The LSTM's recurrence in torch's operations, with a gradient written by hand.

The two directions of K members run side by side, as G = 2K groups. States and each gate are
[places, G, H], so that those of one step are contiguous: elementwise operations take twice as long
on rows of H. `d_x` is the gradient of the loss with respect to `x`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from dropscout.models.bilstm.kernels import tanh
from dropscout.models.bilstm.layout import Layout
from dropscout.models.ops import padded, product, summed_outer_products


def recur(inputs: Tensor, weight: Tensor, projected: Tensor | None, layout: Layout) -> Tensor:
    """States [K, N, 2H]. The gates are `weight` x (`inputs`, the state before) + `projected`.

    `inputs` [G, N, E] and `projected` [G, N, 4H] are in reading order. `weight` is [G, 4H, E + H].
    """
    states: Tensor = _Recurrence.apply(inputs, weight, projected, layout)
    return states


class _Recurrence(Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, projected: Tensor | None, layout: Layout
    ) -> Tensor:
        (groups, count, _), hidden, widths = inputs.shape, weight.shape[1] // 4, layout.widths
        device, starts = inputs.device, [0, *accumulate(widths)]
        # The places from N on stay zero: they come before the first words.
        states, cells = inputs.new_empty(2, count + padded(widths[0], device), groups, hidden)
        states[starts[-1] :], cells[starts[-1] :] = 0, 0
        if any(ctx.needs_input_grad):
            all_gates = inputs.new_empty(4, starts[-1], groups, hidden)
            gate_steps = _steps(all_gates, widths, 1)
        else:
            all_gates = inputs.new_empty(4, widths[0], groups, hidden)
            gate_steps = [all_gates.narrow(1, 0, width) for width in widths]
        transposed, states_by_group = weight.mT.contiguous(), states.transpose(0, 1)
        earlier = count
        steps = starts, widths, gate_steps, _steps(cells, widths), _steps(states, widths)
        for start, width, gates, cell, state in zip(*steps, strict=False):
            # Rows past the width are multiplied too, and then left out.
            rows = min(padded(width, device), count - start)
            factors = inputs.narrow(1, start, rows), states_by_group.narrow(1, earlier, rows)
            sums = product(torch.cat(factors, 2), transposed)
            if projected is not None:
                sums.add_(projected.narrow(1, start, rows))
            input_gate, forget_gate, candidate, output_gate = gates.copy_(
                _by_gate(sums, width)
            ).unbind()
            torch.mul(forget_gate.sigmoid_(), cells.narrow(0, earlier, width), out=cell)
            cell.addcmul_(input_gate.sigmoid_(), tanh(candidate, candidate))
            tanh(cell, state).mul_(output_gate.sigmoid_())
            earlier = start
        ctx.layout = layout
        ctx.save_for_backward(inputs, weight, states, cells, all_gates)
        group = torch.arange(groups, device=device).view(-1, 1, 2)
        return _rows(states, layout.reading_order.T * groups + group).flatten(2).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, states, cells, gates = ctx.saved_tensors
        layout, widths, device = ctx.layout, ctx.layout.widths, inputs.device
        (groups, count, input_width), hidden = inputs.shape, states.shape[2]
        input_weight, state_weight = weight.split_with_sizes([input_width, hidden], 2)
        state_weight, starts = state_weight.contiguous(), [0, *accumulate(widths)]
        group = torch.arange(groups, device=device)
        tokens = layout.reading_order.T[:, group % 2] + group // 2 * count
        d_states = _rows(gradient.reshape(-1, hidden), 2 * tokens + group % 2)
        d_sums = states.new_empty(groups, count, 4 * hidden)
        d_sums[:, starts[-1] :] = 0
        cell_per_state, forget_gates = _to_derivatives(gates, states, cells, layout.previous)
        by_step = [_steps(t, widths, 1) for t in (d_sums, gates, gates[:3], gates[3:])]
        by_step += [_steps(t, widths) for t in (d_states, cell_per_state, forget_gates)]
        steps = zip(widths, *by_step, strict=True)
        # From the next step: the gradients of this state and of its own cell, and its forget gate.
        later: tuple[Tensor, Tensor, Tensor] | None = None
        for step, views in reversed(list(enumerate(steps))):
            width, d_sum, d_gates, from_cell, from_state, d_state, to_cell, forget_gate = views
            if later:
                d_state.narrow(0, 0, widths[step + 1]).add_(later[0])
            d_cell = to_cell.mul_(d_state)
            if later:
                d_cell.narrow(0, 0, widths[step + 1]).addcmul_(later[1], later[2])
            from_cell.mul_(d_cell)
            from_state.mul_(d_state)
            # This copy goes a row of H at a time, which is fast only in the cache.
            d_rows = states.new_empty(groups, padded(width, device), 4 * hidden)
            _by_gate(d_rows, width).copy_(d_gates)
            d_sum.copy_(d_rows.narrow(1, 0, width))
            if step:
                d_earlier = product(d_rows, state_weight).transpose(0, 1).narrow(0, 0, width)
                later = d_earlier, d_cell, forget_gate
        earlier_states = _rows(states, layout.previous * groups + group[:, None])
        needs_inputs, _, needs_projected, _ = ctx.needs_input_grad
        return (
            product(d_sums, input_weight) if needs_inputs else None,
            summed_outer_products(d_sums, torch.cat([inputs, earlier_states], 2)),
            d_sums if needs_projected else None,
            None,
        )


def _to_derivatives(
    gates: Tensor, states: Tensor, cells: Tensor, previous: Tensor
) -> tuple[Tensor, Tensor]:
    """The part of the gradient that needs no loop, which costs a third as much outside it.

    The first three gates become the cell's derivatives by their sums, and the output gate the
    state's. Returns the state's derivative by the cell, and the forget gate.
    A sigmoid s has the derivative s - s * s, and a tanh t has 1 - t * t.
    """
    input_gate, forget_gate, candidate, output_gate = gates.unbind()
    count = len(input_gate)
    state, forget_gates = states[:count], forget_gate.clone()
    kept = cells.index_select(0, previous[:count]).mul_(forget_gate)
    torch.addcmul(kept, kept, forget_gate, value=-1, out=forget_gate)
    added = torch.mul(input_gate, candidate, out=kept)
    torch.addcmul(input_gate, added, candidate, value=-1, out=candidate)
    torch.addcmul(added, added, input_gate, value=-1, out=input_gate)
    tanh_cell = tanh(cells[:count], added)
    cell_per_state = torch.addcmul(output_gate, state, tanh_cell, value=-1, out=tanh_cell)
    torch.addcmul(state, state, output_gate, value=-1, out=output_gate)
    return cell_per_state, forget_gates


def _steps(values: Tensor, widths: list[int], axis: int = 0) -> Sequence[Tensor]:
    return values.narrow(axis, 0, sum(widths)).split_with_sizes(widths, axis)


def _by_gate(sums: Tensor, width: int) -> Tensor:
    """A view [4, width, G, H] of the first rows of a contiguous [G, rows, 4H]."""
    groups, rows, row = sums.shape
    return sums.as_strided((4, width, groups, row // 4), (row // 4, row, rows * row, 1))


def _rows(values: Tensor, rows: Tensor) -> Tensor:
    width = values.shape[-1]
    return values.view(-1, width).index_select(0, rows.reshape(-1)).view(*rows.shape, width)

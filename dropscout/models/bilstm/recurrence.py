"""The LSTM's recurrence in torch's operations, with a gradient written by hand.

The two directions of K members run side by side, as G = 2K groups. States and each gate are
[places, G, H], so that those of one step are contiguous: elementwise operations take twice as long
on rows of H. `d_x` is the gradient of the loss with respect to `x`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import Function

from dropscout.models.bilstm.kernels import sigmoid_to_tanh, tanh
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
        (groups, count, input_width), widths = inputs.shape, layout.widths
        hidden, words = weight.shape[1] // 4, sum(widths)
        # Each step writes its state beside the next step's inputs.
        factors = F.pad(inputs, (0, hidden))
        states = inputs.new_empty(count, groups, hidden)
        states[words:] = 0
        # The four gates, the cell's tanh, and what the forget gate kept of the cell before.
        if any(ctx.needs_input_grad):
            saved = inputs.new_empty(6, words, groups, hidden)
            saved_steps = _steps(saved, widths, 1)
        else:
            saved = inputs.new_empty(6, widths[0], groups, hidden)
            saved_steps = [saved.narrow(1, 0, width) for width in widths]
        transposed = weight.mT.contiguous()
        cell = inputs.new_zeros(widths[0], groups, hidden)
        earlier_states = _steps(factors[..., input_width:].transpose(0, 1), widths)
        state = None
        steps = _spans(layout, inputs), saved_steps, earlier_states, _steps(states, widths)
        for (start, width, rows), own, earlier_state, new_state in zip(*steps, strict=True):
            if state is not None:
                earlier_state.copy_(state[:width])
            sums = product(factors.narrow(1, start, rows), transposed)
            if projected is not None:
                sums.add_(projected.narrow(1, start, rows))
            gates, cell = own[:4].copy_(_by_gate(sums, width)), cell[:width]
            input_gate, forget_gate, candidate, output_gate, tanh_cell, kept = own.unbind()
            # Doubled, so that one sigmoid serves all four gates.
            candidate.add_(candidate)
            gates.sigmoid_()
            torch.mul(forget_gate, cell, out=kept)
            torch.addcmul(kept, input_gate, sigmoid_to_tanh(candidate), out=cell)
            state = torch.mul(output_gate, tanh(cell, tanh_cell), out=new_state)
        ctx.layout = layout
        ctx.save_for_backward(factors, weight, saved)
        group = torch.arange(groups, device=inputs.device).view(-1, 1, 2)
        return _rows(states, layout.reading_order.T * groups + group).flatten(2).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factors, weight, saved = ctx.saved_tensors
        layout, widths = ctx.layout, ctx.layout.widths
        (groups, count, row), hidden = factors.shape, saved.shape[3]
        input_weight, state_weight = weight.split_with_sizes([row - hidden, hidden], 2)
        state_weight = state_weight.contiguous()
        group = torch.arange(groups, device=factors.device)
        tokens = layout.reading_order.T[:, group % 2] + group // 2 * count
        d_states = _rows(gradient.reshape(-1, hidden), 2 * tokens + group % 2)
        d_sums = factors.new_empty(groups, count, 4 * hidden)
        d_sums[:, sum(widths) :] = 0
        d_gates, derivatives = _by_gate(d_sums, count), _derivatives(saved)
        by_step = [_steps(t, widths, 1) for t in (d_gates[:3], derivatives[0])]
        by_step += [_steps(t, widths) for t in (d_gates[3], *derivatives[1:], saved[1], d_states)]
        steps = zip(_spans(layout, factors), *by_step, strict=True)
        # From the next step: the gradients of this state and of its own cell, and its forget gate.
        later: tuple[Tensor, Tensor, Tensor] | None = None
        for (start, width, rows), *views in reversed(list(steps)):
            d_first, by_first, d_output, by_output, by_cell, forget_gate, d_state = views
            if later:
                d_state[: later[0].shape[0]].add_(later[0])
            d_cell = by_cell.mul_(d_state)
            if later:
                d_cell[: later[0].shape[0]].addcmul_(later[1], later[2])
            torch.mul(by_first, d_cell, out=d_first)
            torch.mul(by_output, d_state, out=d_output)
            if start:
                d_earlier = product(d_sums.narrow(1, start, rows), state_weight)
                later = d_earlier.transpose(0, 1)[:width], d_cell, forget_gate
        needs_inputs, _, needs_projected, _ = ctx.needs_input_grad
        return (
            product(d_sums, input_weight) if needs_inputs else None,
            summed_outer_products(d_sums, factors),
            d_sums if needs_projected else None,
            None,
        )


def _derivatives(saved: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The part of the gradient that needs no loop, which costs a third as much outside it.

    The cell's derivatives by the sums of the first three gates, and the state's by the output
    gate's sum and by the cell.
    """
    input_gate, forget_gate, candidate, output_gate, tanh_cell, kept = saved.unbind()
    by_first, aten = torch.empty_like(saved[:3]), torch.ops.aten
    aten.sigmoid_backward(candidate, input_gate, grad_input=by_first[0])
    torch.addcmul(kept, kept, forget_gate, value=-1, out=by_first[1])
    aten.tanh_backward(input_gate, candidate, grad_input=by_first[2])
    return (
        by_first,
        aten.sigmoid_backward(tanh_cell, output_gate, grad_input=kept),
        aten.tanh_backward(output_gate, tanh_cell, grad_input=tanh_cell),
    )


def _spans(layout: Layout, values: Tensor) -> list[tuple[int, int, int]]:
    """Each step's start, its width, and the rows to multiply, of which the last may be spare."""
    starts = accumulate(layout.widths, initial=0)
    return [
        (start, width, min(padded(width, values.device), values.shape[1] - start))
        for start, width in zip(starts, layout.widths, strict=False)
    ]


def _steps(values: Tensor, widths: list[int], axis: int = 0) -> Sequence[Tensor]:
    return values.narrow(axis, 0, sum(widths)).split_with_sizes(widths, axis)


def _by_gate(sums: Tensor, width: int) -> Tensor:
    """A view [4, width, G, H] of the first rows of a contiguous [G, rows, 4H]."""
    groups, rows, row = sums.shape
    return sums.as_strided((4, width, groups, row // 4), (row // 4, row, rows * row, 1))


def _rows(values: Tensor, rows: Tensor) -> Tensor:
    width = values.shape[-1]
    return values.view(-1, width).index_select(0, rows.reshape(-1)).view(*rows.shape, width)

"""Operations over G independent groups (members, or members' directions) at once.

Their gradients are written by hand where autograd's would copy more or run more operations.
`d_x` is the gradient of the loss with respect to `x`.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from dropscout.models.ops import product, summed_outer_products


def _tanh(values: Tensor, minus_one: Tensor) -> Tensor:
    if values.is_cuda:
        return values.tanh()
    # tanh x = 2 sigmoid(2x) - 1, and torch's sigmoid is up to three times faster on a CPU.
    result = (values + values).sigmoid_()
    return torch.add(minus_one, result, alpha=2, out=result)


class _Score(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor) -> Tensor:
        tanh = _tanh(values, values.new_full((), -1))
        ctx.save_for_backward(tanh, weight)
        return torch.bmm(weight, tanh.mT)[:, 0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        tanh, weight = ctx.saved_tensors
        derivative = tanh * tanh
        torch.addcmul(weight, derivative, weight, value=-1, out=derivative)
        return derivative.mul_(gradient[..., None]), torch.bmm(gradient[:, None], tanh)


class _Recurrence(Function):
    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, weight: Tensor, widths: list[int], previous: Tensor
    ) -> Tensor:
        size = weight.shape[2]
        states = projected.new_empty(*projected.shape[:2], size)
        transposed, minus_one = weight.mT, weight.new_full((), -1)
        state = cell = states.new_empty(len(states), 0, size)
        saved: list[Tensor] = []
        steps = zip(
            widths, torch.split(projected, widths, 1), torch.split(states, widths, 1), strict=True
        )
        for step, (width, inputs, output) in enumerate(steps):
            if step:
                gates = product(state.narrow(1, 0, width), transposed, inputs)
            else:
                gates = inputs.clone(memory_format=torch.contiguous_format)
            input_gate, forget_gate, candidate, output_gate = gates.chunk(4, 2)
            # One sigmoid serves all four gates; see `_tanh`.
            candidate.add_(candidate)
            gates.sigmoid_()
            candidate = torch.add(minus_one, candidate, alpha=2)
            previous_cell = cell.narrow(1, 0, width if step else 0)
            cell = input_gate * candidate
            if step:
                cell.addcmul_(forget_gate, previous_cell)
            tanh_cell = _tanh(cell, minus_one)
            state = torch.mul(output_gate, tanh_cell, out=output)
            if ctx.needs_input_grad[0]:
                saved += gates, candidate, previous_cell, tanh_cell
        ctx.widths = widths
        ctx.save_for_backward(weight, previous, states, *saved)
        return states

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weight, previous, states, *saved = ctx.saved_tensors
        widths = ctx.widths
        d_projected = states.new_empty(*states.shape[:2], weight.shape[1])
        zero = states.new_zeros(())
        d_steps = torch.split(d_projected, widths, 1)
        d_outputs, outputs = torch.split(gradient, widths, 1), torch.split(states, widths, 1)
        # From the next step: the gradients of this hidden state and this cell state.
        d_recurrent: tuple[Tensor, Tensor] | None = None
        for step in reversed(range(len(widths))):
            gates, candidate, previous_cell, tanh_cell = saved[4 * step : 4 * step + 4]
            input_gate, forget_gate, _, output_gate = gates.chunk(4, 2)
            d_state = d_outputs[step].clone(memory_format=torch.contiguous_format)
            if d_recurrent:
                d_state.narrow(1, 0, widths[step + 1]).add_(d_recurrent[0])
            d_cell = torch.addcmul(output_gate, outputs[step], tanh_cell, value=-1).mul_(d_state)
            if d_recurrent:
                d_cell.narrow(1, 0, widths[step + 1]).add_(d_recurrent[1])

            d_gates = torch.empty_like(gates)
            d_input_gate, d_forget_gate, d_candidate, d_output_gate = d_gates.chunk(4, 2)
            torch.mul(d_cell, candidate, out=d_input_gate)
            torch.mul(d_cell, previous_cell if step else zero, out=d_forget_gate)
            torch.addcmul(zero, d_cell, input_gate, value=4, out=d_candidate)
            torch.mul(d_state, tanh_cell, out=d_output_gate)
            torch.mul(d_gates, torch.addcmul(gates, gates, gates, value=-1), out=d_steps[step])
            if step:
                d_recurrent = product(d_steps[step], weight), d_cell.mul_(forget_gate)
        d_weight = summed_outer_products(d_projected[:, widths[0] :], take(states, previous))
        return d_projected, d_weight, None, None


def score(values: Tensor, weight: Tensor) -> Tensor:
    """w . tanh(values): [G, N, W] and [G, 1, W] give [G, N]."""
    result: Tensor = _Score.apply(values, weight)  # type: ignore[no-untyped-call]
    return result


def recur(projected: Tensor, weight: Tensor, widths: list[int], previous: Tensor) -> Tensor:
    """LSTM states [G, N, H] from the inputs' share of the gates, [G, N, 4H], in `Layout` order."""
    result: Tensor = _Recurrence.apply(projected, weight, widths, previous)  # type: ignore[no-untyped-call]
    return result


def stack(tensors: Sequence[Tensor]) -> Tensor:
    """`torch.stack` that does not copy a lone tensor."""
    return tensors[0].unsqueeze(0) if len(tensors) == 1 else torch.stack(list(tensors))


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

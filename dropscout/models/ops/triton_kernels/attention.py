"""Intra-attention (equations 1-3). A program takes one sentence, a word at a time. W is 2H."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd import Function

from dropscout.models.ops.triton_kernels.places import (
    OPTIONS,
    Places,
    kernel,
    load_float,
    tanh,
    word_rows,
)


def means(states: Tensor, places: Places) -> Tensor:
    """Each sentence's mean, [K, S, W]."""
    result: Tensor = _Means.apply(states.contiguous(), places)
    return result


def attend(
    states: Tensor, of_words: Tensor, of_means: Tensor, weight: Tensor, places: Places
) -> Tensor:
    """length x softmax(weight . tanh(of_words + of_means)) x states, with `weight` [K, 1, W]."""
    inputs = (tensor.contiguous() for tensor in (states, of_words, of_means, weight))
    result: Tensor = _Attend.apply(*inputs, places)
    return result


class _Means(Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, places: Places) -> Tensor:
        width, ctx.places = states.shape[2], places
        result = states.new_empty(*places.lengths.shape, width)
        _launch(_means, places, width, states, result, backward=False)
        return result

    @staticmethod
    def backward(ctx: Any, d_means: Tensor) -> tuple[Tensor, None]:
        width = d_means.shape[2]
        d_states = ctx.places.blank(d_means, width)
        _launch(_means, ctx.places, width, d_states, d_means.contiguous(), backward=True)
        return d_states, None


class _Attend(Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, of_words: Tensor, of_means: Tensor, weight: Tensor, places: Places
    ) -> Tensor:
        width, ctx.places = states.shape[2], places
        words = places.blank(states, width)
        scores = states.new_empty(states.shape[:2], dtype=torch.float32)
        inputs = states, of_words, of_means, weight, torch.empty_like(scores)
        _launch(_forward, places, width, *inputs, scores, words)
        ctx.save_for_backward(*inputs)
        return words

    @staticmethod
    def backward(ctx: Any, d_words: Tensor) -> tuple[Tensor | None, ...]:
        states, _, of_means, _, attention = inputs = ctx.saved_tensors
        places, width = ctx.places, states.shape[2]
        d_states, d_of_words = places.blank(states, width), places.blank(states, width)
        d_of_means, d_weights = torch.empty_like(of_means), torch.empty_like(of_means)
        outputs = torch.empty_like(attention), d_states, d_of_words, d_of_means, d_weights
        _launch(_backward, places, width, *inputs, d_words.contiguous(), *outputs)
        return d_states, d_of_words, d_of_means, d_weights.sum(1, keepdim=True), None


def _launch(program: Any, places: Places, width: int, *tensors: Tensor, **flags: bool) -> None:
    members, sentences = places.lengths.shape
    block = triton.next_power_of_2(width)
    warps = min(max(block // 256, 1), 16)
    program[sentences, members](
        *tensors, *places.arguments, width, block, num_warps=warps, **flags, **OPTIONS
    )


@triton.jit
def _sentence(
    lengths: tl.tensor, sentences: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """The member, the sentence, its index among all K x S, and its length."""
    sentence, member = tl.program_id(0), tl.program_id(1).to(tl.int64)
    index = member * sentences + sentence
    return member, sentence, index, tl.load(lengths + index).to(tl.int32)


@kernel
def _means(
    states: tl.tensor,
    result: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    width: tl.constexpr,
    block: tl.constexpr,
    backward: tl.constexpr,
) -> None:
    """Backwards, it reads the gradient of `result` and writes that of `states`."""
    member, sentence, index, length = _sentence(lengths, sentences)
    column = tl.arange(0, block)
    inside = column < width
    if backward:
        d_mean = load_float(result + index * width + column, inside)
        for position in range(length):
            row, _ = word_rows(first, tokens, longest, member, sentence, position, length)
            tl.store(states + row * width + column, d_mean / length, inside)
    else:
        total = tl.zeros([block], tl.float32)
        for position in range(length):
            row, _ = word_rows(first, tokens, longest, member, sentence, position, length)
            total += load_float(states + row * width + column, inside)
        tl.store(result + index * width + column, total / length, inside)


@kernel
def _forward(
    states: tl.tensor,
    of_words: tl.tensor,
    of_means: tl.tensor,
    weight: tl.tensor,
    attention: tl.tensor,
    scores: tl.tensor,
    words: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    member, sentence, index, length = _sentence(lengths, sentences)
    column = tl.arange(0, block)
    inside = column < width
    of_mean = load_float(of_means + index * width + column, inside)
    w = load_float(weight + member * width + column, inside)
    # The softmax's denominator is kept relative to the highest score so far.
    highest, denominator = tl.full([], -float("inf"), tl.float32), tl.zeros([], tl.float32)
    for position in range(length):
        row, _ = word_rows(first, tokens, longest, member, sentence, position, length)
        score = tl.sum(w * tanh(load_float(of_words + row * width + column, inside) + of_mean))
        tl.store(scores + row, score)
        higher = tl.maximum(highest, score)
        denominator = denominator * tl.exp(highest - higher) + tl.exp(score - higher)
        highest = higher
    tl.debug_barrier()
    for position in range(length):
        row, _ = word_rows(first, tokens, longest, member, sentence, position, length)
        share = tl.exp(tl.load(scores + row) - highest) / denominator
        tl.store(attention + row, share)
        at = row * width + column
        tl.store(words + at, length * share * load_float(states + at, inside), inside)


@kernel
def _backward(
    states: tl.tensor,
    of_words: tl.tensor,
    of_means: tl.tensor,
    weight: tl.tensor,
    attention: tl.tensor,
    d_words: tl.tensor,
    d_attention: tl.tensor,
    d_states: tl.tensor,
    d_of_words: tl.tensor,
    d_of_means: tl.tensor,
    d_weights: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """`d_weights` gets each sentence's part of the weight's gradient."""
    member, sentence, index, length = _sentence(lengths, sentences)
    column = tl.arange(0, block)
    inside = column < width
    mean_d_share = tl.zeros([], tl.float32)
    for position in range(length):
        row, _ = word_rows(first, tokens, longest, member, sentence, position, length)
        at, share = row * width + column, tl.load(attention + row)
        d_word = length * load_float(d_words + at, inside)
        tl.store(d_states + at, share * d_word, inside)
        d_share = tl.sum(d_word * load_float(states + at, inside))
        tl.store(d_attention + row, d_share)
        mean_d_share += share * d_share
    tl.debug_barrier()
    of_mean = load_float(of_means + index * width + column, inside)
    w = load_float(weight + member * width + column, inside)
    d_of_mean, d_w = tl.zeros([block], tl.float32), tl.zeros([block], tl.float32)
    for position in range(length):
        row, _ = word_rows(first, tokens, longest, member, sentence, position, length)
        at = row * width + column
        d_score = tl.load(attention + row) * (tl.load(d_attention + row) - mean_d_share)
        mixed = tanh(load_float(of_words + at, inside) + of_mean)
        d_of_word = d_score * w * (1 - mixed * mixed)
        tl.store(d_of_words + at, d_of_word, inside)
        d_of_mean += d_of_word
        d_w += d_score * mixed
    tl.store(d_of_means + index * width + column, d_of_mean, inside)
    tl.store(d_weights + index * width + column, d_w, inside)

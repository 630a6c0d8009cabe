"""Inter-attention, fusion and pooling (equations 4-11), without storing an aligned word.

A pair has two sides, the premise's and the hypothesis's. A program takes one side, whose `own`
sentence attends over the `other`, in tiles of words. Affinities are [K, B, 2, longest, longest].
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
    word_rows,
)

TILES = {"rows": 16, "columns": 64, "num_warps": 4, "num_stages": 2} | OPTIONS


def align(words: Tensor, slots: Tensor, places: Places) -> Tensor:
    """Features [K, B, 4W] from words [K, N, W]. `slots` is [K, B, 2], each pair's sentences.

    The gradient needs each sentence to be in exactly one pair.
    """
    features: Tensor = _Align.apply(words.contiguous(), slots, places)
    return features


class _Align(Function):
    @staticmethod
    def forward(ctx: Any, words: Tensor, slots: Tensor, places: Places) -> Tensor:
        (members, pairs, _), width, longest = slots.shape, words.shape[2], places.first.shape[1]
        features = words.new_empty(members, pairs, 4 * width)
        where = words.new_empty(members, pairs, 2 * width, dtype=torch.int32)
        lowest = torch.finfo(torch.float32).min
        affinity = words.new_full((*slots.shape, longest, longest), lowest, dtype=torch.float32)
        shared = words, features, where, slots, *places.arguments, width, dot_precision()
        _dots[2 * pairs, members](affinity, *shared, backward=False, **TILES)
        attention = affinity.softmax(4)
        _fuse[_grid(slots, width)](attention, *shared, **TILES)
        ctx.save_for_backward(words, slots, attention, where)
        ctx.places = places
        return features

    @staticmethod
    def backward(ctx: Any, d_features: Tensor) -> tuple[Tensor, None, None]:
        words, slots, attention, where = ctx.saved_tensors
        (members, pairs, _), width, places = slots.shape, words.shape[2], ctx.places
        d_features, d_attention = d_features.contiguous(), torch.zeros_like(attention)
        shared = words, d_features, where, slots, *places.arguments, width, dot_precision()
        _dots[2 * pairs, members](d_attention, *shared, backward=True, **TILES)
        d_affinity = d_attention.mul_(attention)
        d_affinity.addcmul_(attention, d_affinity.sum(4, keepdim=True), value=-1)
        d_words = places.blank(words, width)
        _fuse_backward[_grid(slots, width)](attention, d_affinity, d_words, *shared, **TILES)
        return d_words, None, None


def _grid(slots: Tensor, width: int) -> tuple[int, int, int]:
    return 2 * slots.shape[1], len(slots), triton.cdiv(width, TILES["columns"])


@triton.jit
def _side(
    slots: tl.tensor, lengths: tl.tensor, sentences: tl.tensor, opposite: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Its index among all K x B x 2, its sentence and that sentence's length."""
    member = tl.program_id(1).to(tl.int64)
    side = member * tl.num_programs(0) + (tl.program_id(0) ^ opposite)
    sentence = tl.load(slots + side)
    return side, sentence, tl.load(lengths + member * sentences + sentence).to(tl.int32)


@triton.jit
def _words(
    first: tl.tensor,
    tokens: tl.tensor,
    longest: tl.tensor,
    sentence: tl.tensor,
    position: tl.tensor,
    length: tl.tensor,
    column: tl.tensor,
    width: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """A tile's offsets in [K, N, W], and which of them exist."""
    member = tl.program_id(1).to(tl.int64)
    row, real = word_rows(first, tokens, longest, member, sentence, position, length)
    return row[:, None] * width + column[None, :], real[:, None] & (column < width)[None, :]


@triton.jit
def _d_fused(
    d_features: tl.tensor,
    where: tl.tensor,
    side: tl.tensor,
    position: tl.tensor,
    length: tl.tensor,
    column: tl.tensor,
    width: tl.constexpr,
) -> tl.tensor:
    """The pooling's gradient: the mean's spread evenly, and the maximum's where it was found."""
    inside, d_pooled = column < width, d_features + side * 2 * width + column
    is_largest = position[:, None] == tl.load(where + side * width + column, inside, 0)[None, :]
    d_largest = tl.where(is_largest, load_float(d_pooled + width, inside)[None, :], 0)
    return load_float(d_pooled, inside)[None, :] / length + d_largest


@kernel
def _dots(
    result: tl.tensor,
    words: tl.tensor,
    d_features: tl.tensor,
    where: tl.tensor,
    slots: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    width: tl.constexpr,
    precision: tl.constexpr,
    backward: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    """Each own word times each other word: the affinities or, backwards, attention's gradient."""
    side, own, own_length = _side(slots, lengths, sentences, 0)
    _, other, other_length = _side(slots, lengths, sentences, 1)
    for first_own in range(0, own_length, rows):
        for first_other in range(0, other_length, rows):
            i, j = first_own + tl.arange(0, rows), first_other + tl.arange(0, rows)
            dots = tl.zeros([rows, rows], tl.float32)
            for first_column in range(0, width, columns):
                column = first_column + tl.arange(0, columns)
                at, real = _words(first, tokens, longest, own, i, own_length, column, width)
                left = tl.load(words + at, real, 0)
                if backward:
                    d_fused = _d_fused(d_features, where, side, i, own_length, column, width)
                    left = (left * d_fused).to(left.dtype)
                at, real = _words(first, tokens, longest, other, j, other_length, column, width)
                right = tl.trans(tl.load(words + at, real, 0))
                dots = tl.dot(left, right, dots, input_precision=precision)
            both = (i < own_length)[:, None] & (j < other_length)[None, :]
            tl.store(result + (side * longest + i[:, None]) * longest + j[None, :], dots, both)


@kernel
def _fuse(
    attention: tl.tensor,
    words: tl.tensor,
    features: tl.tensor,
    where: tl.tensor,
    slots: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    width: tl.constexpr,
    precision: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    """The mean and the maximum of own x (attention @ other), and where the maximum is."""
    side, own, own_length = _side(slots, lengths, sentences, 0)
    _, other, other_length = _side(slots, lengths, sentences, 1)
    column = tl.program_id(2) * columns + tl.arange(0, columns)
    total, largest = tl.zeros([columns], tl.float32), tl.full([columns], -float("inf"), tl.float32)
    largest_at = tl.zeros([columns], tl.int32)
    for first_own in range(0, own_length, rows):
        i, aligned = first_own + tl.arange(0, rows), tl.zeros([rows, columns], tl.float32)
        for first_other in range(0, other_length, rows):
            j = first_other + tl.arange(0, rows)
            at, real = _words(first, tokens, longest, other, j, other_length, column, width)
            others = tl.load(words + at, real, 0)
            both = (i < own_length)[:, None] & (j < other_length)[None, :]
            ours = (side * longest + i[:, None]) * longest + j[None, :]
            shares = tl.load(attention + ours, both, 0).to(others.dtype)
            aligned = tl.dot(shares, others, aligned, input_precision=precision)
        at, real = _words(first, tokens, longest, own, i, own_length, column, width)
        fused = aligned * load_float(words + at, real)
        total += tl.sum(fused, 0)
        best, best_at = tl.max(tl.where(real, fused, -float("inf")), 0, return_indices=True)
        largest_at = tl.where(best > largest, first_own + best_at, largest_at)
        largest = tl.maximum(largest, best)
    inside, pooled = column < width, features + side * 2 * width + column
    tl.store(pooled, total / own_length, inside)
    tl.store(pooled + width, largest, inside)
    tl.store(where + side * width + column, largest_at, inside)


@kernel
def _fuse_backward(
    attention: tl.tensor,
    d_affinity: tl.tensor,
    d_words: tl.tensor,
    words: tl.tensor,
    d_features: tl.tensor,
    where: tl.tensor,
    slots: tl.tensor,
    first: tl.tensor,
    lengths: tl.tensor,
    tokens: tl.tensor,
    sentences: tl.tensor,
    longest: tl.tensor,
    width: tl.constexpr,
    precision: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    """An own word counts in its fusion, in both sides' affinities, and in what the other aligns."""
    side, own, own_length = _side(slots, lengths, sentences, 0)
    opposite, other, other_length = _side(slots, lengths, sentences, 1)
    column = tl.program_id(2) * columns + tl.arange(0, columns)
    for first_own in range(0, own_length, rows):
        i = first_own + tl.arange(0, rows)
        aligned = tl.zeros([rows, columns], tl.float32)
        d_own = tl.zeros([rows, columns], tl.float32)
        for first_other in range(0, other_length, rows):
            j = first_other + tl.arange(0, rows)
            at, real = _words(first, tokens, longest, other, j, other_length, column, width)
            others = tl.load(words + at, real, 0)
            both = (i < own_length)[:, None] & (j < other_length)[None, :]
            ours = (side * longest + i[:, None]) * longest + j[None, :]
            theirs = (opposite * longest + j[None, :]) * longest + i[:, None]
            shares = tl.load(attention + ours, both, 0).to(others.dtype)
            aligned = tl.dot(shares, others, aligned, input_precision=precision)
            d_dots = tl.load(d_affinity + ours, both, 0) + tl.load(d_affinity + theirs, both, 0)
            d_own = tl.dot(d_dots.to(others.dtype), others, d_own, input_precision=precision)
            d_fused = _d_fused(d_features, where, opposite, j, other_length, column, width)
            d_aligned = (d_fused * others).to(others.dtype)
            shares = tl.load(attention + theirs, both, 0).to(others.dtype)
            d_own = tl.dot(shares, d_aligned, d_own, input_precision=precision)
        d_own += aligned * _d_fused(d_features, where, side, i, own_length, column, width)
        at, real = _words(first, tokens, longest, own, i, own_length, column, width)
        tl.store(d_words + at, d_own, real)

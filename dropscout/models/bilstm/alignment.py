"""Inter-attention, fusion and pooling (equations 4-11), with a gradient written by hand.

Aligning takes a small matrix product per pair, so sentences of like length stand side by side.
Sentences are [M, L, W] here: M = members x pairs, L = the longest of them, W = 2H.
`d_x` is the gradient of the loss with respect to `x`.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import Function

from dropscout.models.bilstm.kernels import add_rows, take
from dropscout.models.bilstm.layout import Bucket, Grid

VECTOR_WIDTH = 16
"""On shorter rows, torch's softmax for CPUs takes four times as long as its steps one by one."""


def align(words: Tensor, buckets: list[Bucket]) -> Tensor:
    """[K, B, 4W] features, the buckets' pairs in turn, from [K, N, W] words."""
    features: Tensor = _Align.apply(words, buckets)
    return features


class _Align(Function):
    @staticmethod
    def forward(ctx: Any, words: Tensor, buckets: list[Bucket]) -> Tensor:
        features = []
        saved: list[Tensor] = []
        for bucket in buckets:
            premises, hypotheses = (take(words, grid.tokens).flatten(0, 1) for grid in bucket)
            affinity = torch.bmm(premises, hypotheses.mT)
            sides = [
                (premises, bucket.premises, hypotheses, _attention(affinity, bucket.hypotheses)),
                (hypotheses, bucket.hypotheses, premises, _attention(affinity.mT, bucket.premises)),
            ]
            pooled = []
            for own, grid, other, attention in sides:
                aligned = torch.bmm(attention, other)
                fused = aligned * own
                pooled.append(
                    torch.bmm(grid.mean_weights.repeat(len(words), 1)[:, None], fused)[:, 0]
                )
                if ctx.needs_input_grad[0]:
                    largest, where = _largest(fused)
                    saved += own, attention, aligned, where
                else:
                    largest = fused.amax(1)
                pooled.append(largest)
            features.append(torch.cat(pooled, 1).view(len(words), -1, 4 * words.shape[2]))
        ctx.buckets, ctx.shape = buckets, words.shape
        ctx.save_for_backward(*saved)
        return torch.cat(features, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        members, _, width = ctx.shape
        d_words = gradient.new_zeros(ctx.shape)
        saved = iter(ctx.saved_tensors)
        sizes = [len(bucket.premises.tokens) for bucket in ctx.buckets]
        for bucket, d_features in zip(ctx.buckets, torch.split(gradient, sizes, 1), strict=True):
            sides = []
            d_sides = d_features.reshape(-1, 2, 2, 1, width).unbind(1)
            for grid, d_pooled in zip(bucket, d_sides, strict=True):
                own, attention, aligned, where = (next(saved) for _ in range(4))
                d_fused = grid.mean_weights.repeat(members, 1)[..., None] * d_pooled[:, 0]
                d_fused.scatter_add_(1, where[:, None], d_pooled[:, 1])
                sides.append((own, attention, d_fused * own, d_fused.mul_(aligned)))
            premises, over_hypothesis, d_aligned_premises, d_premises = sides[0]
            hypotheses, over_premise, d_aligned_hypotheses, d_hypotheses = sides[1]

            d_affinity = _score_gradient(over_hypothesis, d_aligned_premises, hypotheses)
            d_affinity += _score_gradient(over_premise, d_aligned_hypotheses, premises).mT
            d_premises.baddbmm_(over_premise.mT, d_aligned_hypotheses)
            d_premises.baddbmm_(d_affinity, hypotheses)
            d_hypotheses.baddbmm_(over_hypothesis.mT, d_aligned_premises)
            d_hypotheses.baddbmm_(d_affinity.mT, premises)
            add_rows(d_words, bucket.premises.tokens, d_premises)
            add_rows(d_words, bucket.hypotheses.tokens, d_hypotheses)
        return d_words, None


def _attention(affinity: Tensor, over: Grid) -> Tensor:
    by_member = torch.unflatten(affinity, 0, (-1, len(over.padding_bias)))
    scores = (by_member + over.padding_bias[:, None]).flatten(0, 1)
    if scores.is_cpu and scores.shape[2] < VECTOR_WIDTH:
        weights = scores.sub_(scores.amax(2, keepdim=True)).exp_()
        return weights.div_(weights.sum(2, keepdim=True))
    return scores.softmax(2)


def _score_gradient(attention: Tensor, d_aligned: Tensor, other: Tensor) -> Tensor:
    """The gradient of `softmax(scores) @ other`."""
    weighted = torch.bmm(d_aligned, other.mT).mul_(attention)
    return weighted.addcmul_(attention, weighted.sum(2, keepdim=True), value=-1)


def _largest(fused: Tensor) -> tuple[Tensor, Tensor]:
    """`fused.max(1)`. As the pooling of an image with its channels last, it is vectorised."""
    image = fused[:, None].permute(0, 3, 1, 2)
    largest, where = F.max_pool2d(image, (1, fused.shape[1]), return_indices=True)
    return largest.flatten(1), where.flatten(1)

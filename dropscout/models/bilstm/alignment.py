"""Inter-attention, fusion and pooling (equations 4-11), with a gradient written by hand.

Aligning takes a small matrix product per pair, so sentences of like length stand side by side.
Sentences are [M, L, W] here: M = members x pairs, L = the longest of them, W = 2H.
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
    features: Tensor = _Align.apply(words, buckets)  # type: ignore[no-untyped-call]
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
                pooled.append(torch.bmm(grid.shares.repeat(len(words), 1)[:, None], fused)[:, 0])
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
        to_words = gradient.new_zeros(ctx.shape)
        saved = iter(ctx.saved_tensors)
        sizes = [len(bucket.premises.tokens) for bucket in ctx.buckets]
        for bucket, to_features in zip(ctx.buckets, torch.split(gradient, sizes, 1), strict=True):
            sides = []
            to_sides = to_features.reshape(-1, 2, 2, 1, width).unbind(1)
            for grid, to_pooled in zip(bucket, to_sides, strict=True):
                own, attention, aligned, where = (next(saved) for _ in range(4))
                to_fused = grid.shares.repeat(members, 1)[..., None] * to_pooled[:, 0]
                to_fused.scatter_add_(1, where[:, None], to_pooled[:, 1])
                sides.append((own, attention, to_fused * own, to_fused.mul_(aligned)))
            premises, over_hypothesis, to_aligned_premises, to_premises = sides[0]
            hypotheses, over_premise, to_aligned_hypotheses, to_hypotheses = sides[1]

            to_affinity = _to_scores(over_hypothesis, to_aligned_premises, hypotheses)
            to_affinity += _to_scores(over_premise, to_aligned_hypotheses, premises).mT
            to_premises.baddbmm_(over_premise.mT, to_aligned_hypotheses)
            to_premises.baddbmm_(to_affinity, hypotheses)
            to_hypotheses.baddbmm_(over_hypothesis.mT, to_aligned_premises)
            to_hypotheses.baddbmm_(to_affinity.mT, premises)
            add_rows(to_words, bucket.premises.tokens, to_premises)
            add_rows(to_words, bucket.hypotheses.tokens, to_hypotheses)
        return to_words, None


def _attention(affinity: Tensor, over: Grid) -> Tensor:
    by_member = torch.unflatten(affinity, 0, (-1, len(over.barrier)))
    scores = (by_member + over.barrier[:, None]).flatten(0, 1)
    if scores.is_cpu and scores.shape[2] < VECTOR_WIDTH:
        weights = scores.sub_(scores.amax(2, keepdim=True)).exp_()
        return weights.div_(weights.sum(2, keepdim=True))
    return scores.softmax(2)


def _to_scores(attention: Tensor, to_aligned: Tensor, other: Tensor) -> Tensor:
    """The gradient of `softmax(scores) @ other`."""
    weighted = torch.bmm(to_aligned, other.mT).mul_(attention)
    return weighted.addcmul_(attention, weighted.sum(2, keepdim=True), value=-1)


def _largest(fused: Tensor) -> tuple[Tensor, Tensor]:
    """`fused.max(1)`. As the pooling of an image with its channels last, it is vectorised."""
    image = fused[:, None].permute(0, 3, 1, 2)
    largest, where = F.max_pool2d(image, (1, fused.shape[1]), return_indices=True)
    return largest.flatten(1), where.flatten(1)

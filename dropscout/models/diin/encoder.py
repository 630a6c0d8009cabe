"""A highway network for both sentences, then self-attention and a fuse gate for each."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from dropscout.models.dropout import Masks
from dropscout.models.ops import Dense
from dropscout.spaces.configuration import Params

# Finite and added, as in the original: rounding then gives a padding token equal scores, so it
# takes the mean of all positions, and gradients still flow through those scores.
PADDING_SCORE = -1e30


class Highway(nn.Module):
    def __init__(self, width: int, masks: Masks) -> None:
        super().__init__()
        self.masks = masks
        self.gate = Dense(width, width)
        self.transform = Dense(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        gate = self.gate(self.masks.apply("highway", tokens)).sigmoid()
        return torch.lerp(tokens, self.transform(self.masks.apply("highway", tokens)).relu(), gate)


class SelfAttention(nn.Module):
    """Scores w . [u_i; u_j; u_i * u_j] + b, as three terms that need no L x L x 3d input."""

    def __init__(self, width: int, masks: Masks) -> None:
        super().__init__()
        self.masks = masks
        self.score = nn.Linear(3 * width, 1)

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        """`tokens` is [pairs, L, d] and `real` is [pairs, L]."""
        own, other, product = (tokens * part for part in self.score.weight[0].chunk(3))
        if self.masks.active("attention"):
            pairs, length, width = tokens.shape
            own_mask, other_mask, product_mask = (
                self.masks.draw("attention", (pairs, length, length, width)) for _ in range(3)
            )
            scores = (
                torch.einsum("bijd,bid->bij", own_mask, own)
                + torch.einsum("bijd,bjd->bij", other_mask, other)
                + torch.einsum("bijd,bid->bij", product_mask * tokens[:, None], product)
            )
        else:
            scores = own.sum(-1)[:, :, None] + other.sum(-1)[:, None] + product @ tokens.mT
        padding = ~(real[:, :, None] & real[:, None])
        return (scores + self.score.bias + PADDING_SCORE * padding).softmax(-1) @ tokens


class FuseGate(nn.Module):
    def __init__(self, width: int, masks: Masks) -> None:
        super().__init__()
        self.masks = masks
        self.from_tokens = nn.ModuleList(Dense(width, width) for _ in range(3))
        self.from_attended = nn.ModuleList(Dense(width, width) for _ in range(3))

    def forward(self, tokens: Tensor, attended: Tensor) -> Tensor:
        drop = self.masks.apply
        candidate, carry_gate, transform_gate = (
            from_tokens(drop("fuse", tokens)) + from_attended(drop("fuse", attended))
            for from_tokens, from_attended in zip(self.from_tokens, self.from_attended, strict=True)
        )
        carried = carry_gate.sigmoid() * tokens
        return torch.addcmul(carried, transform_gate.sigmoid(), candidate.tanh())


class Encoder(nn.Module):
    def __init__(self, feature_width: int, params: Params, masks: Masks) -> None:
        super().__init__()
        self.width = width = params["hidden_size"] or feature_width
        self.projection = Dense(feature_width, width) if params["hidden_size"] else nn.Identity()
        self.highway = nn.Sequential(
            *(Highway(width, masks) for _ in range(params["highway_layers"]))
        )
        self.self_attention = nn.ModuleList(SelfAttention(width, masks) for _ in range(2))
        self.fuse_gate = nn.ModuleList(FuseGate(width, masks) for _ in range(2))

    def forward(self, features: Tensor, real: Tensor) -> list[Tensor]:
        """The premises and the hypotheses, each [pairs, L, d]."""
        sides = self.highway(self.projection(features))
        return [
            fuse(tokens, attend(tokens, is_real))
            for tokens, is_real, attend, fuse in zip(
                sides, real, self.self_attention, self.fuse_gate, strict=True
            )
        ]

    def tied_weights(self) -> list[tuple[nn.Parameter, nn.Parameter]]:
        """The premise's matrices, each with its counterpart for the hypothesis."""
        return [
            (first, second)
            for premise, hypothesis in (self.self_attention, self.fuse_gate)
            for first, second in zip(premise.parameters(), hypothesis.parameters(), strict=True)
            if first.dim() > 1
        ]


def add_tying_gradients(pairs: Iterable[tuple[Tensor, Tensor]], weight: float) -> None:
    """The gradients of `weight` / 2 * |first - second|^2, for each pair."""
    for first, second in pairs:
        gradient = (first.detach() - second.detach()).mul_(weight)
        first.grad = gradient if first.grad is None else first.grad.add_(gradient)
        second.grad = -gradient if second.grad is None else second.grad.sub_(gradient)

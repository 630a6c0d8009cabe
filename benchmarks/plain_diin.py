"""DIIN written straight from its equations, as the reference for results and for speed."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Drop = Callable[[str, Tensor], Tensor]
Sentences = tuple[Tensor, Tensor, Tensor]
"""Words [B, L] (0 is padding), characters [B, L, 16], and tags with match flags [B, L, 48]."""


class PlainDIIN(nn.Module):
    """Its parameters come in the same order as those of dropscout's network."""

    def __init__(
        self,
        table: tuple[int, int],
        alphabet: int,
        flags: int,
        sizes: Mapping[str, Any],
        drop: Drop,
    ) -> None:
        super().__init__()
        self.drop = drop
        d = table[1] + sizes["char_filters"] + flags
        self.words = nn.Embedding(*table)
        self.characters = nn.Embedding(alphabet, sizes["char_size"])
        self.char_conv = nn.Conv1d(sizes["char_size"], sizes["char_filters"], sizes["char_window"])
        self.highway = nn.ModuleList(nn.Linear(d, d) for _ in range(2 * sizes["highway_layers"]))
        self.attention = nn.ModuleList(nn.Linear(3 * d, 1) for _ in range(2))
        self.fuse = nn.ModuleList(nn.Linear(d, d) for _ in range(12))
        channels = int(sizes["scale_down"] * d)
        self.scale_down = nn.Conv2d(d, channels, 1)
        self.convolutions = nn.ModuleList()
        for _ in range(sizes["blocks"]):
            for _ in range(sizes["block_layers"]):
                self.convolutions.append(nn.Conv2d(channels, sizes["growth"], 3, padding=1))
                channels += sizes["growth"]
            self.convolutions.append(nn.Conv2d(channels, channels // 2, 1))
            channels //= 2
        self.output = nn.Linear(channels * (sizes["length"] // 2 ** sizes["blocks"]) ** 2, 3)

    def forward(self, premise: Sentences, hypothesis: Sentences) -> Tensor:
        p, h = self.encode(*premise, side=0), self.encode(*hypothesis, side=1)
        x = self.drop("interaction", p[:, :, None] * h[:, None]).permute(0, 3, 1, 2)
        x = self.scale_down(x)
        for conv in self.convolutions:
            if conv.kernel_size == (3, 3):
                new = self.drop("dense", F.relu(conv(x)).permute(0, 2, 3, 1))
                x = torch.cat([x, new.permute(0, 3, 1, 2)], 1)
            else:
                x = F.max_pool2d(conv(x), 2)
        return self.output(self.drop("output", x.permute(0, 2, 3, 1).flatten(1)))

    def encode(self, words: Tensor, characters: Tensor, flags: Tensor, side: int) -> Tensor:
        drop, (batch, length) = self.drop, words.shape
        c = drop("char", self.characters(characters)).flatten(0, 1).transpose(1, 2)
        c = F.relu(self.char_conv(c)).max(2).values.view(batch, length, -1)
        u = torch.cat([drop("word", self.words(words)), c, flags], -1)

        for gate, transform in zip(self.highway[::2], self.highway[1::2], strict=True):
            g = torch.sigmoid(gate(drop("highway", u)))
            u = g * F.relu(transform(drop("highway", u))) + (1 - g) * u

        u_i, u_j = torch.broadcast_tensors(u[:, :, None], u[:, None])
        inputs = torch.cat([drop("attention", x) for x in (u_i, u_j, u_i * u_j)], -1)
        padding = (words == 0)[:, :, None] | (words == 0)[:, None]
        a = torch.softmax(self.attention[side](inputs)[..., 0] - 1e30 * padding, -1) @ u

        matrices = self.fuse[6 * side :]
        q = [matrices[m](drop("fuse", u)) + matrices[3 + m](drop("fuse", a)) for m in range(3)]
        return torch.sigmoid(q[1]) * u + torch.sigmoid(q[2]) * torch.tanh(q[0])

    def penalties(self) -> tuple[Tensor, Tensor]:
        """Half the squared norm of the weights under L2, and of the two encoders' difference."""
        layers = [*self.highway, *self.attention, *self.fuse]
        layers += [self.scale_down, *self.convolutions, self.output]
        twins = [tuple(self.attention), *zip(self.fuse[:6], self.fuse[6:], strict=True)]
        return (
            sum(layer.weight.square().sum() for layer in layers) / 2,
            sum((p.weight - h.weight).square().sum() for p, h in twins) / 2,
        )


def plain_copy(network: nn.Module, sizes: Mapping[str, Any], drop: Drop) -> PlainDIIN:
    """The reference with the weights of one of dropscout's networks."""
    features = network.features
    flags = features.widths.get("pos", 0) + features.widths.get("match", 0)
    alphabet = features.char_embedding.num_embeddings
    plain = PlainDIIN(features.word_embedding.weight.shape, alphabet, flags, sizes, drop)
    for target, source in zip(plain.parameters(), network.parameters(), strict=True):
        target.data = source.detach().clone().view_as(target)
    return plain


def plain_inputs(pairs: Any) -> list[Sentences]:
    """The premises and the hypotheses of one of dropscout's batches."""
    flags = torch.cat([flag for flag in (pairs.tags, pairs.matches) if flag is not None], -1)
    return list(zip(pairs.words, pairs.spellings[pairs.spelling_rows], flags, strict=True))

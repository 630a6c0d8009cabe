"""One member's weights, and the forward pass of K members at once.

Equations are numbered as in Gajbhiye et al. (2018). A member sees B pairs made of S sentences and N
tokens; word vectors are D wide, and each LSTM direction H.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from dropscout.models.dropout import Axes, Masks
from dropscout.models.ops import linear

Weights = Mapping[str, Tensor]
"""By the names in `BiLSTM`, each with a first axis of K members."""
BothWays = tuple[Tensor, Tensor]
"""A weight of the LSTM that reads forwards, and of the one that reads backwards."""
TABLE = "word_embedding"
"""Among the weights only if it is trained."""


class BiLSTM(nn.Module):
    """Holds the weights in torch's own layers, so that they start and are saved as usual."""

    def __init__(
        self, width: int, hidden: int, classes: int, table: Tensor | None, masks: Masks
    ) -> None:
        super().__init__()
        self.masks = masks
        self.word_embedding = None if table is None else nn.Parameter(table)
        self.encoder = nn.LSTM(width, hidden, bidirectional=True)
        self.intra_attention = nn.ModuleDict(
            {
                "word": nn.Linear(2 * hidden, 2 * hidden, bias=False),
                "mean": nn.Linear(2 * hidden, 2 * hidden, bias=False),
                "score": nn.Linear(2 * hidden, 1, bias=False),
            }
        )
        self.mlp = nn.Linear(8 * hidden, hidden)
        self.output = nn.Linear(hidden, classes)


class Batch(Protocol):
    """A step's sentences on one back end: the operations that must know where each word lies."""

    masks: Sequence[Masks]

    def encode(self, input_weights: BothWays, bias: Tensor, state_weights: BothWays) -> Tensor:
        """Y, [K, N, 2H], with the `embedding` site. Weights are [K, 4H, ...], bias [K, 2, 4H]."""

    def means(self, states: Tensor) -> Tensor:
        """Of each sentence, [K, S, 2H]."""

    def attend(self, states: Tensor, of_words: Tensor, of_means: Tensor, weight: Tensor) -> Tensor:
        """R, [K, N, 2H]: equations 1-3, keeping a row per word and scaling by the length."""

    def align(self, words: Tensor) -> Tensor:
        """The pairs' features, [K, B, 8H]: equations 4-11."""

    def drop_words(self, site: str, values: Tensor) -> Tensor:
        """Each member's dropout on [K, N, width]."""


def classify(weights: Weights, batch: Batch) -> Tensor:
    """Logits, [K, B, classes]."""

    def both_ways(name: str) -> BothWays:
        return weights[f"encoder.{name}_l0"], weights[f"encoder.{name}_l0_reverse"]

    def drop_pairs(site: str, values: Tensor) -> Tensor:
        dropped = Masks.apply_together(batch.masks, site, values, Axes(values.shape[1:]))
        return dropped.to(values.dtype)

    bias = torch.stack(both_ways("bias_ih"), 1) + torch.stack(both_ways("bias_hh"), 1)
    states = batch.encode(both_ways("weight_ih"), bias, both_ways("weight_hh"))
    states = batch.drop_words("recurrent", states)
    of_words = linear(states, weights["intra_attention.word.weight"])
    of_means = linear(batch.means(states), weights["intra_attention.mean.weight"])
    words = batch.attend(states, of_words, of_means, weights["intra_attention.score.weight"])
    features = drop_pairs(
        "inter_attention", batch.align(batch.drop_words("intra_attention", words))
    )
    hidden = drop_pairs("mlp", linear(features, weights["mlp.weight"], weights["mlp.bias"]).relu())
    return linear(hidden, weights["output.weight"], weights["output.bias"])

"""One member's weights, and the forward pass of K members at once.

Equations are numbered as in Gajbhiye et al. (2018). K members see B pairs made of S sentences, N
tokens and U distinct words; word vectors are D wide, and each LSTM direction H.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

import torch
from torch import Tensor, nn

from dropscout.models.bilstm.alignment import align
from dropscout.models.bilstm.kernels import add_rows, recur, score, stack, take
from dropscout.models.bilstm.layout import Layout
from dropscout.models.dropout import Axes, Masks
from dropscout.models.ops import linear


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


def classify(members: Sequence[BiLSTM], vectors: Tensor, layout: Layout) -> Tensor:
    """Logits [K, B, classes] from the distinct words' vectors, [K, U, D]."""
    states = _drop(members, "recurrent", _encode(members, vectors, layout), layout)
    words = _drop(members, "intra_attention", _attend(members, states, layout), layout)
    features = take(align(words, layout.buckets), layout.pair_places)
    features = _drop(members, "inter_attention", features, layout)
    hidden = linear(features, *_weights(members, "mlp.weight", "mlp.bias")).relu()
    hidden = _drop(members, "mlp", hidden, layout)
    return linear(hidden, *_weights(members, "output.weight", "output.bias"))


def _encode(members: Sequence[BiLSTM], vectors: Tensor, layout: Layout) -> Tensor:
    """Y, [K, N, 2H]. The two directions run side by side, as 2K groups."""
    runs = [list(run) for _, run in groupby(members, lambda m: m.masks.active("embedding"))]
    if len(runs) == 1:
        projected = _project(members, vectors, layout)
    else:
        parts = zip(runs, torch.split(vectors, [len(run) for run in runs]), strict=True)
        projected = torch.cat([_project(run, part, layout) for run, part in parts])
    states = recur(projected, _both_ways(members, "weight_hh"), layout.widths, layout.previous)
    return take(states.view(len(members), -1, states.shape[2]), layout.word_order).flatten(2)


def _project(members: Sequence[BiLSTM], vectors: Tensor, layout: Layout) -> Tensor:
    """The words' share of the gates, [2K, N, 4H], if all or none of the members drop embeddings."""
    weight = _both_ways(members, "weight_ih")
    bias = _both_ways(members, "bias_ih") + _both_ways(members, "bias_hh")
    if members[0].masks.active("embedding"):
        embedded = _drop(members, "embedding", take(vectors, layout.words[0]), layout)
        return linear(take(embedded, layout.reading_order).flatten(0, 1), weight, bias)
    # Without dropout a word projects alike wherever it stands, and most tokens are repeats.
    count, _, width = vectors.shape
    distinct = linear(vectors, weight.view(count, -1, width), bias.view(count, -1))
    rows = 2 * layout.words + torch.arange(2, device=vectors.device)[:, None]
    return take(distinct.view(count, -1, bias.shape[1]), rows).flatten(0, 1)


def _attend(members: Sequence[BiLSTM], states: Tensor, layout: Layout) -> Tensor:
    """R, [K, N, 2H]: equations 1-3, keeping a row per word and scaling by the length."""
    word_weight, mean_weight, score_weight = _weights(
        members, *(f"intra_attention.{name}.weight" for name in ("word", "mean", "score"))
    )
    grid, lengths = layout.sentences, layout.lengths
    sums = states.new_zeros(len(members), len(lengths), states.shape[2])
    sums = add_rows(sums, layout.sentence, states)
    of_mean = take(linear(sums / lengths, mean_weight), layout.sentence)
    scores = score(linear(states, word_weight).add_(of_mean), score_weight)
    scores = scores.index_select(1, grid.tokens.flatten()).view(-1, *grid.tokens.shape)
    scores = scores + grid.padding_bias
    attention = (scores.softmax(2) * lengths).flatten(1).index_select(1, layout.grid_place)
    return states * attention[..., None]


def _weights(members: Sequence[BiLSTM], *names: str) -> list[Tensor]:
    return [stack([attrgetter(name)(member) for member in members]) for name in names]


def _both_ways(members: Sequence[BiLSTM], name: str) -> Tensor:
    return stack(
        [getattr(m.encoder, name + way) for m in members for way in ("_l0", "_l0_reverse")]
    )


def _drop(members: Sequence[BiLSTM], site: str, values: Tensor, layout: Layout) -> Tensor:
    """Each member's dropout on [K, rows, width]. Sites whose rows are pairs are only standard."""
    axes = Axes(values.shape[1:], packed=(layout.widths[0], layout.sentence))
    return Masks.apply_together([member.masks for member in members], site, values, axes)

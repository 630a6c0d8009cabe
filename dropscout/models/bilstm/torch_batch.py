"""The back end for any device: torch's own operations, for members that share their batch."""

from collections.abc import Sequence
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor

from dropscout.models.bilstm.alignment import align
from dropscout.models.bilstm.kernels import add_rows, score, take
from dropscout.models.bilstm.layout import Layout
from dropscout.models.bilstm.network import BothWays
from dropscout.models.bilstm.recurrence import recur
from dropscout.models.dropout import Axes, Masks
from dropscout.models.ops import linear

NARROW_VECTORS = 100
"""Up to this width, word vectors join each step's product. That repeats arithmetic for repeated
words, but spares several passes over [2K, N, 4H]."""


class TorchBatch:
    """A `network.Batch`. The two directions run side by side, as 2K groups."""

    def __init__(self, layout: Layout, vectors: Tensor, masks: Sequence[Masks]) -> None:
        """`vectors` is [K, U, D], for the layout's U distinct words."""
        self.masks = masks
        self._layout, self._vectors = layout, vectors

    def encode(self, input_weights: BothWays, bias: Tensor, state_weights: BothWays) -> Tensor:
        input_weight, state_weight = torch.stack(input_weights, 1), torch.stack(state_weights, 1)
        vectors, layout = self._vectors, self._layout
        if vectors.shape[2] <= NARROW_VECTORS:
            with_ones = F.pad(self._embed(self.masks, vectors), (0, 1), value=1)
            weight = torch.cat([input_weight, bias[..., None], state_weight], 3)
            return recur(self._read_both_ways(with_ones), weight.flatten(0, 1), None, layout)
        runs = [list(run) for _, run in groupby(self.masks, lambda m: m.active("embedding"))]
        if len(runs) == 1:
            projected = self._project(self.masks, vectors, input_weight, bias)
        else:
            sizes = [len(run) for run in runs]
            parts = (torch.split(tensor, sizes) for tensor in (vectors, input_weight, bias))
            projected = torch.cat([self._project(*run) for run in zip(runs, *parts, strict=True)])
        no_inputs = projected.new_empty(*projected.shape[:2], 0)
        return recur(no_inputs, state_weight.flatten(0, 1), projected, layout)

    def means(self, states: Tensor) -> Tensor:
        lengths = self._layout.lengths
        sums = states.new_zeros(len(states), len(lengths), states.shape[2])
        return add_rows(sums, self._layout.sentence, states) / lengths

    def attend(self, states: Tensor, of_words: Tensor, of_means: Tensor, weight: Tensor) -> Tensor:
        layout, grid = self._layout, self._layout.sentences
        scores = score(of_words.add_(take(of_means, layout.sentence)), weight)
        scores = scores.index_select(1, grid.tokens.flatten()).view(-1, *grid.tokens.shape)
        attention = (scores + grid.padding_bias).softmax(2) * layout.lengths
        return states * attention.flatten(1).index_select(1, layout.grid_place)[..., None]

    def align(self, words: Tensor) -> Tensor:
        return take(align(words, self._layout.buckets), self._layout.pair_places)

    def drop_words(self, site: str, values: Tensor) -> Tensor:
        return self._drop(self.masks, site, values)

    def _project(
        self, masks: Sequence[Masks], vectors: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        """The words' share of the gates, [2K, N, 4H], if all or none drop embeddings."""
        layout = self._layout
        if masks[0].active("embedding"):
            embedded = self._read_both_ways(self._embed(masks, vectors))
            return linear(embedded, weight.flatten(0, 1), bias.flatten(0, 1))
        # Without dropout a word projects alike wherever it stands, and most tokens are repeats.
        distinct = linear(vectors, weight.flatten(1, 2), bias.flatten(1))
        rows = 2 * layout.words + torch.arange(2, device=vectors.device)[:, None]
        return take(distinct.view(len(masks), -1, bias.shape[2]), rows).flatten(0, 1)

    def _embed(self, masks: Sequence[Masks], vectors: Tensor) -> Tensor:
        return self._drop(masks, "embedding", take(vectors, self._layout.words[0]))

    def _read_both_ways(self, values: Tensor) -> Tensor:
        return take(values, self._layout.reading_order).flatten(0, 1)

    def _drop(self, masks: Sequence[Masks], site: str, values: Tensor) -> Tensor:
        layout = self._layout
        axes = Axes(values.shape[1:], packed=(layout.widths[0], layout.sentence))
        return Masks.apply_together(masks, site, values, axes)

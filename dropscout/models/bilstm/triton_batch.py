"""The back end for NVIDIA GPUs: Triton kernels, for members that may each have their own batch.

Tokens lie in the order of `Layout`, so both back ends drop the same units.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from dropscout.models.bilstm.layout import SortedSentences
from dropscout.models.bilstm.network import BothWays
from dropscout.models.dropout import Axes, Masks
from dropscout.models.ops import linear, triton_kernels
from dropscout.spaces.configuration import STANDARD


class TritonBatch:
    """A `network.Batch`."""

    def __init__(
        self,
        batches: Sequence[SortedSentences],
        sharers: Sequence[int],
        corpus_tokens: Tensor,
        table: Tensor,
        masks: Sequence[Masks],
        dtype: torch.dtype,
    ) -> None:
        """`sharers` counts each batch's members. `table` is [V, D], or [K, V, D] if trained."""
        self.masks = masks
        lengths = np.stack([batch.lengths for batch in batches])
        counts = lengths.sum(1).tolist()
        widths = (lengths[:, None] > np.arange(lengths.max())[:, None]).sum(2)
        first, starts, lengths_by_member, slots = _send(
            [
                widths.cumsum(1) - widths,
                np.stack([batch.starts for batch in batches]),
                lengths,
                np.stack([batch.slots.T.ravel() for batch in batches]),
            ],
            sharers,
            table.device,
        )
        self._places = triton_kernels.Places(first, lengths_by_member, max(counts), min(counts))
        self._slots = slots.view(len(masks), -1, 2)
        self._token_counts = np.repeat(counts, sharers).tolist()
        ends = np.cumsum(sharers).tolist()
        self._parts = [
            (slice(end - size, end), slice(count))
            for end, size, count in zip(ends, sharers, counts, strict=True)
        ]
        """Each batch's members and rows."""

        # Rows past a member's last token get some word, which nothing reads.
        row = torch.arange(max(counts), device=table.device).repeat(len(masks), 1)
        position = torch.searchsorted(first, row, right=True) - 1
        self._sentence = (row - first.gather(1, position)).clamp_(max=lengths.shape[1] - 1)
        source = starts.gather(1, self._sentence) + position
        words = corpus_tokens[source.clamp_(max=len(corpus_tokens) - 1)].long()
        if table.ndim == 3:
            words += table.shape[1] * torch.arange(len(table), device=table.device)[:, None]
        self._embedded = F.embedding(words, table.flatten(0, -2)).to(dtype)

    def encode(self, input_weights: BothWays, bias: Tensor, state_weights: BothWays) -> Tensor:
        embedded = self.drop_words("embedding", self._embedded)
        weight = triton_kernels.pad_gates(input_weights, bias, embedded.dtype).flatten(1, 2)
        # The first of these ones meets the bias, and the others meet zeros.
        embedded = F.pad(embedded, (0, weight.shape[2] - embedded.shape[2]), value=1)
        state_weight = triton_kernels.pad_gates(state_weights, None, embedded.dtype)
        hidden = state_weights[0].shape[2]
        return triton_kernels.recur(linear(embedded, weight), state_weight, hidden, self._places)

    def means(self, states: Tensor) -> Tensor:
        return triton_kernels.means(states, self._places)

    def attend(self, states: Tensor, of_words: Tensor, of_means: Tensor, weight: Tensor) -> Tensor:
        return triton_kernels.attend(states, of_words, of_means, weight, self._places)

    def align(self, words: Tensor) -> Tensor:
        return triton_kernels.align(words, self._slots, self._places)

    def drop_words(self, site: str, values: Tensor) -> Tensor:
        if not (kinds := Masks.kinds(self.masks, site)):
            return values
        if kinds == {STANDARD}:
            units = [count * values.shape[2] for count in self._token_counts]
            return triton_kernels.drop(values, Masks.draw_levels(self.masks, site, units))
        # One product with all the batches' masks, so that the gradient is one product too.
        mask = torch.ones_like(values)
        for part in self._parts:
            mask[part] = self._drop(site, mask[part], *part)
        return values * mask

    def _drop(self, site: str, values: Tensor, members: slice, rows: slice) -> Tensor:
        packed = self._places.lengths.shape[1], self._sentence[members.start, rows]
        axes = Axes(values.shape[1:], packed=packed)
        return Masks.apply_together(self.masks[members], site, values, axes)


def _send(
    tables: Sequence[NDArray[np.int64]], sharers: Sequence[int], device: torch.device
) -> list[Tensor]:
    """From a row for each batch to a row for each member, in one copy that waits for nothing."""
    by_member = [np.repeat(table, sharers, 0).ravel() for table in tables]
    joined = torch.from_numpy(np.concatenate(by_member, dtype=np.int64))
    if device.type == "cuda":
        joined = joined.pin_memory().to(device, non_blocking=True)
    return [part.view(sum(sharers), -1) for part in torch.split(joined, list(map(len, by_member)))]

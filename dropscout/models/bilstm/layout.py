"""Where each word of a batch of sentence pairs lies, so that no padding need be stored."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dropscout.data.corpus import Corpus
from dropscout.models.ops import padded


@dataclass(frozen=True)
class Grid:
    """Some sentences side by side, a row each."""

    tokens: Tensor
    """[rows, longest]. Past its end a sentence repeats its last token, which no maximum notices."""
    padding_bias: Tensor
    """[rows, longest], to add before a softmax: 0, and minus infinity past a sentence's end."""
    mean_weights: Tensor
    """[rows, longest], a mean's weights: 1 / length, and 0 past a sentence's end."""


class Bucket(NamedTuple):
    """Pairs of like length."""

    premises: Grid
    hypotheses: Grid


@dataclass(frozen=True)
class Layout:
    """N tokens of S sentences, longest sentence first: all first words, then all second words.

    The last few of the N may be spare, to round the number up. Their states are zero.
    """

    vocabulary: NDArray[np.int64]
    """[U] the distinct words, as the corpus numbers them."""
    words: Tensor
    """[2, N] each token's index in `vocabulary`, reading forwards and reading backwards."""
    reading_order: Tensor
    """[2, N] the token that each direction reads at each place, and so each token's place too."""
    widths: list[int]
    """The number of sentences that reach each position."""
    sentence: Tensor
    """[N] each token's sentence."""
    grid_place: Tensor
    """[N] each token's place in the flattened grid of `sentences`."""
    lengths: Tensor
    """[S, 1]"""
    sentences: Grid
    buckets: list[Bucket]
    pair_places: Tensor
    """[B] each pair's place among the buckets' pairs."""


class SortedSentences(NamedTuple):
    """A batch's S sentences, longest first."""

    starts: NDArray[np.int64]
    """[S] among the corpus's tokens."""
    lengths: NDArray[np.int64]
    slots: NDArray[np.int64]
    """[2, B] which of them are each pair's premise and hypothesis."""


def sort_sentences(
    corpus: Corpus, pairs: NDArray[np.int32], share_sentences: bool
) -> SortedSentences:
    """`pairs` is [2, B] sentence numbers. With `share_sentences`, repeats are encoded once."""
    numbers, slots = pairs.ravel(), np.arange(pairs.size)
    if share_sentences:
        numbers, slots = np.unique(numbers, return_inverse=True)
    starts = corpus.offsets[numbers]
    lengths = corpus.offsets[numbers + 1] - starts
    order = np.argsort(-lengths, kind="stable")
    return SortedSentences(starts[order], lengths[order], np.argsort(order)[slots].reshape(2, -1))


def lay_out(
    corpus: Corpus,
    pairs: NDArray[np.int32],
    share_sentences: bool,
    units: int,
    device: torch.device,
) -> Layout:
    """`units` is the hidden size times the number of members."""
    starts, lengths, (premises, hypotheses) = sort_sentences(corpus, pairs, share_sentences)
    position, sentence = np.nonzero(np.arange(lengths[0])[:, None] < lengths)
    widths = np.bincount(position)
    first = np.cumsum(widths) - widths
    mirrored = first[lengths[sentence] - 1 - position] + sentence
    vocabulary, words = np.unique(corpus.tokens[starts[sentence] + position], return_inverse=True)
    count = padded(len(words), device)
    reading_order = np.tile(np.arange(count), (2, 1))
    reading_order[1, : len(mirrored)] = mirrored

    sides = lengths[np.stack([premises, hypotheses])]
    shortest_first = np.argsort((sides / sides.mean(1, keepdims=True)).max(0), kind="stable")

    bucket_count = _bucket_count(len(premises), units, device)

    def send(array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(device, non_blocking=True)

    def grid(rows: NDArray[np.int64]) -> Grid:
        last = lengths[rows, None] - 1
        columns = np.arange(last.max() + 1)
        return Grid(
            tokens=send(first[np.minimum(columns, last)] + rows[:, None]),
            padding_bias=send(np.where(columns > last, -np.inf, 0).astype(np.float32)),
            mean_weights=send(((columns <= last) / (last + 1)).astype(np.float32)),
        )

    return Layout(
        vocabulary=_filled(vocabulary, padded(len(vocabulary), device)),
        words=send(_filled(words, count)[reading_order]),
        reading_order=send(reading_order),
        widths=widths.tolist(),
        sentence=send(_filled(sentence, count)),
        grid_place=send(_filled(sentence * lengths[0] + position, count)),
        lengths=send(lengths[:, None].astype(np.float32)),
        sentences=grid(np.arange(len(lengths))),
        buckets=[
            Bucket(grid(premises[bucket]), grid(hypotheses[bucket]))
            for bucket in np.array_split(shortest_first, bucket_count)
        ],
        pair_places=send(np.argsort(shortest_first)),
    )


def _filled(indices: NDArray[Any], count: int) -> NDArray[np.int64]:
    return np.concatenate([indices, np.zeros(count - len(indices), np.int64)])


def _bucket_count(pairs: int, units: int, device: torch.device) -> int:
    """More buckets mean less padding but more operations, which on a GPU always cost more."""
    return min(max(1, round((pairs * units / 800) ** 0.5)), pairs) if device.type == "cpu" else 1

"""Where each word of a batch of sentence pairs lies, so that no padding need be stored."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dropscout.data.corpus import Corpus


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
    """N tokens of S sentences, longest sentence first: all first words, then all second words."""

    vocabulary: NDArray[np.int64]
    """[U] the distinct words, as the corpus numbers them."""
    words: Tensor
    """[2, N] each token's index in `vocabulary`, reading forwards and reading backwards."""
    reading_order: Tensor
    """[2, N] the token that each direction reads at each place."""
    word_order: Tensor
    """[N, 2] each token's two places among the forward states followed by the backward ones."""
    widths: list[int]
    """The number of sentences that reach each position."""
    previous: Tensor
    """[N - S] the token before each one that is not a first word."""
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
    corpus: Corpus, pairs: NDArray[np.int32], share_sentences: bool, device: torch.device
) -> Layout:
    starts, lengths, (premises, hypotheses) = sort_sentences(corpus, pairs, share_sentences)
    position, sentence = np.nonzero(np.arange(lengths[0])[:, None] < lengths)
    widths = np.bincount(position)
    first = np.cumsum(widths) - widths
    mirrored = first[lengths[sentence] - 1 - position] + sentence
    reading_order = np.stack([np.arange(len(mirrored)), mirrored])
    vocabulary, words = np.unique(corpus.tokens[starts[sentence] + position], return_inverse=True)

    sides = lengths[np.stack([premises, hypotheses])]
    shortest_first = np.argsort((sides / sides.mean(1, keepdims=True)).max(0), kind="stable")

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
        vocabulary=vocabulary.astype(np.int64),
        words=send(words[reading_order]),
        reading_order=send(reading_order),
        word_order=send(reading_order.T + np.array([0, len(mirrored)])),
        widths=widths.tolist(),
        previous=send((first[position - 1] + sentence)[len(lengths) :]),
        sentence=send(sentence.copy()),
        grid_place=send(sentence * lengths[0] + position),
        lengths=send(lengths[:, None].astype(np.float32)),
        sentences=grid(np.arange(len(lengths))),
        buckets=[
            Bucket(grid(premises[bucket]), grid(hypotheses[bucket]))
            for bucket in np.array_split(shortest_first, _bucket_count(len(premises), device))
        ],
        pair_places=send(np.argsort(shortest_first)),
    )


def _bucket_count(pairs: int, device: torch.device) -> int:
    """Buckets of 16 to 64 pairs. On a GPU, launching more operations costs more than filling."""
    return max(1, min(pairs // 16, 4), pairs // 64) if device.type == "cpu" else 1

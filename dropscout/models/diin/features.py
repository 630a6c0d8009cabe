"""A vector per token: its word, its characters, its part of speech and its exact-match flag."""

from collections.abc import Collection

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.data.corpus import Corpus
from dropscout.models.diin.inputs import TAG_SLOTS, Inputs
from dropscout.models.dropout import Masks
from dropscout.spaces.configuration import Params


class MissingWords(nn.Module):
    """Fixed N(0, 1) vectors for the words that a frozen table lacks, and zeros for the rest."""

    rows: Tensor
    vectors: Tensor

    def __init__(self, has_vector: NDArray[np.bool_], width: int) -> None:
        super().__init__()
        missing = torch.from_numpy(np.concatenate([[False], ~has_vector]))
        self.register_buffer("rows", missing.cumsum(0) * missing, persistent=False)
        self.register_buffer("vectors", F.pad(torch.randn(int(missing.sum()), width), (0, 0, 1, 0)))

    def forward(self, words: Tensor) -> Tensor:
        return F.embedding(self.rows[words], self.vectors)


class Features(nn.Module):
    def __init__(
        self, corpus: Corpus, alphabet_size: int, on: Collection[str], params: Params, masks: Masks
    ) -> None:
        super().__init__()
        self.masks = masks
        self.widths = {
            "word": params["embedding_size"] if corpus.vectors is None else corpus.vectors.shape[1],
            "char": params["char_filters"],
            "pos": TAG_SLOTS,
            "match": 1,
        }
        self.widths = {name: width for name, width in self.widths.items() if name in on}
        if "word" in on:
            self.word_embedding = _word_table(corpus, self.widths["word"], params)
        if "char" in on:
            self.char_embedding = nn.Embedding(alphabet_size, params["char_size"])
            self.char_convolution = nn.Conv1d(
                params["char_size"], params["char_filters"], params["char_window"]
            )

    def forward(self, pairs: Inputs) -> Tensor:
        """[2, pairs, L, the sum of `widths`]"""
        parts = []
        if "word" in self.widths:
            words = self.word_embedding(pairs.words)
            if pairs.vectors is not None:
                words = words + pairs.vectors
            parts.append(self.masks.apply("word", words))
        if pairs.spellings is not None and pairs.spelling_rows is not None:
            parts.append(self._spell(pairs.spellings, pairs.spelling_rows))
        parts += [part for part in (pairs.tags, pairs.matches) if part is not None]
        return torch.cat(parts, -1)

    def _spell(self, spellings: Tensor, rows: Tensor) -> Tensor:
        characters = self.char_embedding(spellings)
        if self.masks.active("char"):
            return self._pool(self.masks.apply("char", characters[rows]))
        # Without dropout, every occurrence of a word gives the same vector.
        return F.embedding(rows, self._pool(characters))

    def _pool(self, characters: Tensor) -> Tensor:
        """[..., word_length, char_size] -> [..., char_filters]"""
        convolution = self.char_convolution
        windows = characters.unfold(-2, convolution.kernel_size[0], 1).flatten(-2)
        # The bias and ReLU keep the windows' order, so they can follow the maximum.
        strongest = F.linear(windows, convolution.weight.flatten(1)).max(-2).values
        return F.relu(strongest + convolution.get_parameter("bias"))


def _word_table(corpus: Corpus, width: int, params: Params) -> nn.Module:
    if corpus.has_vector is not None and not params["tune_embeddings"]:
        return MissingWords(corpus.has_vector, width)
    # Padding starts at zero but trains like any other word.
    table = nn.Embedding(len(corpus.vocabulary()) + 1, width, sparse=True)
    rows = table.weight.detach().numpy()
    rows[0] = 0
    if corpus.vectors is not None and corpus.has_vector is not None:
        np.copyto(rows[1:], corpus.vectors, where=corpus.has_vector[:, None])
    return table

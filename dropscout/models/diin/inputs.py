"""Sentence pairs as the tensors of fixed length that DIIN reads."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dropscout.data.corpus import Corpus
from dropscout.spaces.configuration import Params

PENN_TAGS = tuple(
    """CC CD DT EX FW IN JJ JJR JJS LS MD NN NNS NNP NNPS PDT POS PRP PRP$ RB RBR RBS RP SYM TO UH
    VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB # $ `` '' , . : -LRB- -RRB- XX""".split()  # noqa: SIM905
)
TAG_SLOTS = len(PENN_TAGS) + 1
"""Slot 0 is for any other tag."""


@dataclass(frozen=True)
class Inputs:
    """Tensors start with [2, pairs, L], premises first. None stands for a feature that is off."""

    words: Tensor
    """The corpus's word index plus one; 0 is padding."""
    vectors: Tensor | None = None
    """Frozen vectors, looked up on the host so that no model holds a copy of their table."""
    spellings: Tensor | None = None
    """[distinct words, word_length] character indices; 0 is padding."""
    spelling_rows: Tensor | None = None
    """Each token's row of `spellings`."""
    tags: Tensor | None = None
    """One-hot; all zero at padding."""
    matches: Tensor | None = None


class PairReader:
    def __init__(self, corpus: Corpus, match_classes: NDArray[np.int32]) -> None:
        self._corpus = corpus
        self._match_classes = match_classes
        slots = {tag: slot for slot, tag in enumerate(PENN_TAGS, 1)}
        self._tag_slots = np.array([slots.get(tag, 0) for tag in corpus.tag_names], np.int64)

        # The padding word comes first and is empty. The words' separator becomes character 0.
        text = "\0".join(["", *corpus.vocabulary(), ""])
        alphabet, characters = np.unique(
            np.frombuffer(text.encode("utf-32-le"), np.uint32), return_inverse=True
        )
        self.alphabet_size = len(alphabet)
        self._characters = characters.astype(np.int32)
        self._word_offsets = np.cumsum([0, 1, *(len(word) + 1 for word in corpus.vocabulary())])

    def features(self, params: Params) -> Collection[str]:
        """The features that are switched on and that the corpus can supply."""
        on = [name for name in ("word", "char", "pos", "match") if params[f"{name}_features"]]
        return [name for name in on if name != "pos" or self._corpus.tags is not None]

    def frozen_vectors(self, params: Params) -> NDArray[np.float32] | None:
        frozen = params["word_features"] and not params["tune_embeddings"]
        return self._corpus.vectors if frozen else None

    def read(self, sentences: NDArray[np.int32], params: Params, device: torch.device) -> Inputs:
        """`sentences` is [2, pairs]: the premises' indices in the corpus, then the hypotheses'."""
        corpus, features, length = self._corpus, self.features(params), params["length"]
        positions, real = _padded(corpus.offsets, sentences, length)
        tokens = corpus.tokens[positions]
        words = (tokens.astype(np.int64) + 1) * real
        arrays: dict[str, NDArray[Any]] = {"words": words}
        if (vectors := self.frozen_vectors(params)) is not None:
            arrays["vectors"] = vectors[tokens] * real[..., None]
        if "char" in features:
            distinct, arrays["spelling_rows"] = np.unique(words, return_inverse=True)
            letters, in_word = _padded(self._word_offsets, distinct, params["word_length"])
            arrays["spellings"] = self._characters[letters] * in_word
        if "pos" in features and corpus.tags is not None:
            one_hot = np.eye(TAG_SLOTS, dtype=np.float32)[self._tag_slots[corpus.tags[positions]]]
            arrays["tags"] = one_hot * real[..., None]
        if "match" in features:
            arrays["matches"] = self._matches(sentences, length)[..., None].astype(np.float32)
        return Inputs(**{name: torch.from_numpy(a).to(device) for name, a in arrays.items()})

    def _matches(self, sentences: NDArray[np.int32], length: int) -> NDArray[np.bool_]:
        """Whole sentences are compared, so a word also matches one that was cut off."""
        offsets = self._corpus.offsets
        longest = int((offsets[sentences + 1] - offsets[sentences]).max())
        positions, real = _padded(offsets, sentences, max(longest, length))
        pair = np.arange(sentences.shape[1])[:, None]
        keys = self._match_classes[self._corpus.tokens[positions]] + pair * len(self._match_classes)
        found = [np.isin(keys[side, :, :length], keys[1 - side][real[1 - side]]) for side in (0, 1)]
        return np.stack(found) & real[..., :length]


def _padded(
    offsets: NDArray[np.int64], rows: NDArray[np.integer], width: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The positions of the first `width` items of ragged rows, and which of them exist."""
    positions = offsets[rows][..., None] + np.arange(width)
    real = positions < offsets[rows + 1][..., None]
    return positions * real, real

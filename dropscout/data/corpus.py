"""A tokenised sentence-pair corpus as flat arrays, which workers share without copying."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Split:
    """One entry per pair. Premises and hypotheses are indices of the corpus's sentences."""

    premises: NDArray[np.int32]
    hypotheses: NDArray[np.int32]
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Corpus:
    words: NDArray[np.uint8]
    """The vocabulary as UTF-8, a word per line; see `vocabulary`."""
    tokens: NDArray[np.int32]
    """Word indices of every distinct sentence, end to end. No sentence is empty."""
    offsets: NDArray[np.int64]
    """Sentence i is `tokens[offsets[i]:offsets[i + 1]]`."""
    splits: Mapping[str, Split]
    """`train`, `validation` and, if there is one, `test`."""
    labels: tuple[str, ...]
    vectors: NDArray[np.float32] | None = None
    """A row per word, or None without pretrained vectors."""
    has_vector: NDArray[np.bool_] | None = None
    """False for the words that the vector file lacks. Their rows are zero."""
    tags: NDArray[np.uint8] | None = None
    """Per token, an index into `tag_names`. None unless every split has parses."""
    tag_names: tuple[str, ...] = ()

    def vocabulary(self) -> list[str]:
        return self.words.tobytes().decode().split("\n")

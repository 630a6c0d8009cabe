"""Pretrained word vectors."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

LEARNED_SPREAD = 0.4
"""The standard deviation at which a learned word table starts: about that of GloVe's vectors."""


class PretrainedVectors:
    """Reads the corpus's shared table in place, and fills in the words that it lacks.

    Each such word gets a random vector of its own, so that it still matches itself across a pair.
    """

    def __init__(self, table: NDArray[np.float32], has_vector: NDArray[np.bool_] | None) -> None:
        self.width: int = table.shape[1]
        self._table = table
        self._missing = np.zeros(0, np.int64) if has_vector is None else np.flatnonzero(~has_vector)
        known = (len(table) - len(self._missing)) * self.width
        squares = np.einsum("ij,ij->i", table, table).sum(dtype=np.float64)
        self.spread = float(np.sqrt(squares / known)) if known else LEARNED_SPREAD
        shape = len(self._missing), self.width
        self._stand_ins = np.random.default_rng(0).standard_normal(shape, np.float32) * self.spread

    def look_up(self, words: NDArray[np.int64]) -> Tensor:
        vectors = self._table[words]
        places = np.searchsorted(self._missing, words)
        lacking = np.searchsorted(self._missing, words, side="right") > places
        vectors[lacking] = self._stand_ins[places[lacking]]
        return torch.from_numpy(vectors)

    def whole(self) -> Tensor:
        return self.look_up(np.arange(len(self._table)))

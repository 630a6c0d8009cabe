"""The BiLSTM on a sentence-pair corpus."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.data.corpus import Corpus
from dropscout.models.bilstm.kernels import stack
from dropscout.models.bilstm.layout import lay_out
from dropscout.models.bilstm.network import BiLSTM, classify
from dropscout.models.dropout import Masks
from dropscout.models.task import Model, Task
from dropscout.spaces.configuration import Configuration, Params

LEARNED_SPREAD = 0.4
"""The standard deviation at which a learned word table starts: about that of GloVe's vectors."""


class BiLSTMTask(Task):
    draws_globally = False

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._vocabulary_size = len(corpus.vocabulary())
        self._long_sentence = np.quantile(np.diff(corpus.offsets), 0.99)
        self._vectors = None
        if corpus.vectors is not None:
            self._vectors = PretrainedVectors(corpus.vectors, corpus.has_vector)

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: len(split) for name, split in self.corpus.splits.items()}

    def batch(
        self, split: str, indices: NDArray[np.int64], params: Params, device: torch.device
    ) -> tuple[NDArray[np.int32], Tensor]:
        labels = torch.from_numpy(self.corpus.splits[split].labels[indices])
        return self._pairs(split, indices), labels.to(device, non_blocking=True)

    def build(self, configuration: Configuration, masks: Masks) -> Model:
        params, table = configuration.params, None
        if self._vectors is None:
            table = LEARNED_SPREAD * torch.randn(self._vocabulary_size, params["embedding_size"])
        elif params["tune_embeddings"]:
            table = self._vectors.look_up(np.arange(self._vocabulary_size))
        classes = len(self.corpus.labels)
        module = BiLSTM(self._width(params), params["hidden_size"], classes, table, masks)
        # L2 would wipe out the vectors of rare words, and of those that training never sees.
        penalised = [
            p for p in module.parameters() if p.ndim > 1 and p is not module.word_embedding
        ]
        return Model(module, penalised)

    def forward(self, module: nn.Module, inputs: NDArray[np.int32]) -> Tensor:
        return self.forward_all([module], inputs)[0]

    def forward_all(self, modules: Sequence[nn.Module], inputs: NDArray[np.int32]) -> Tensor:
        members = cast(Sequence[BiLSTM], modules)
        device = members[0].output.weight.device
        layout = lay_out(self.corpus, inputs, not members[0].training, device)
        tables = [m.word_embedding for m in members if m.word_embedding is not None]
        if self._vectors is None or tables:
            rows = torch.from_numpy(layout.vocabulary).to(device, non_blocking=True)
            vectors = stack([table.index_select(0, rows) for table in tables])
        else:
            frozen = self._vectors.look_up(layout.vocabulary).to(device, non_blocking=True)
            vectors = frozen.expand(len(members), -1, -1)
        return classify(members, vectors, layout)

    def pack_key(self, params: Params) -> Hashable:
        return params["hidden_size"], self._width(params), self._trains_table(params)

    def largest_useful_pack(self, params: Params, device: torch.device) -> int:
        # Packs share the fixed cost of each operation, until their arithmetic dwarfs it.
        units = 2**20 if device.type == "cuda" else 19_200
        return int(np.clip(units // (params["batch_size"] * params["hidden_size"]), 1, 64))

    def evaluation_batch_size(self, params: Params, members: int, device: torch.device) -> int:
        # Larger batches are faster until their states outgrow the processor's cache.
        units_per_sentence = members * params["hidden_size"] * self._long_sentence
        return int(max(params["batch_size"], 1_300_000 // units_per_sentence))

    def evaluation_order(self, split: str, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Like lengths together, and the pairs of one premise together."""
        premises = self._pairs(split, indices)[0]
        lengths = self.corpus.offsets[premises + 1] - self.corpus.offsets[premises]
        return np.lexsort((premises, lengths))

    def describe(self, params: Params, module: nn.Module) -> dict[str, Any]:
        counts = super().describe(params, module)["parameters"]
        if self._vectors is None:
            table = f"learned, from normal(0, {LEARNED_SPREAD})"
        else:
            table = (
                f"pretrained, {'tuned' if params['tune_embeddings'] else 'frozen'}; words without "
                f"a vector get a fixed draw from normal(0, {self._vectors.spread:.3g})"
            )
        return {
            "parameters": {"word_embedding": self._vocabulary_size * self._width(params), **counts},
            "frozen": [] if self._trains_table(params) else ["word_embedding"],
            "initializers": {
                "word_embedding": table,
                "encoder": "uniform within 1 / sqrt(hidden_size)",
                "intra_attention, mlp, output": "uniform within 1 / sqrt(inputs)",
            },
            "notices": [],
        }

    def _pairs(self, split: str, indices: NDArray[np.int64]) -> NDArray[np.int32]:
        examples = self.corpus.splits[split]
        return np.stack([examples.premises[indices], examples.hypotheses[indices]])

    def _width(self, params: Params) -> int:
        return int(params["embedding_size"]) if self._vectors is None else self._vectors.width

    def _trains_table(self, params: Params) -> bool:
        return self._vectors is None or bool(params["tune_embeddings"])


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

"""The BiLSTM on a sentence-pair corpus."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.data.corpus import Corpus
from dropscout.models.bilstm.back_ends import BackEnds, Step
from dropscout.models.bilstm.network import BiLSTM, Weights
from dropscout.models.bilstm.vectors import LEARNED_SPREAD, PretrainedVectors
from dropscout.models.dropout import Masks
from dropscout.models.task import Model, Task, Together
from dropscout.spaces.configuration import Configuration, Params

EVALUATION_SHARE = 0.02
"""Of a GPU's whole memory. Its free memory would give other batches, and rounding, in each run."""
EVALUATION_BYTES = 112
"""For each hidden unit and word of a pair's longer sentence: 14 numbers in each of the two."""


class BiLSTMTask(Task):
    draws_globally = False

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._vocabulary_size = len(corpus.vocabulary())
        self._long_sentence = np.quantile(np.diff(corpus.offsets), 0.99)
        self._vectors = None
        if corpus.vectors is not None:
            self._vectors = PretrainedVectors(corpus.vectors, corpus.has_vector)
        self.back_ends = BackEnds(corpus, self._vectors)

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: len(split) for name, split in self.corpus.splits.items()}

    def batch(
        self, split: str, indices: NDArray[np.int64], params: Params, device: torch.device
    ) -> tuple[NDArray[np.int32], Tensor]:
        labels = torch.from_numpy(self.corpus.splits[split].labels[indices])
        return self._pairs(split, indices), labels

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

    def together(
        self, models: Sequence[Model], masks: Sequence[Masks], device: torch.device
    ) -> Together:
        return self.forward_stacked

    def forward_stacked(
        self, weights: Weights, modules: Sequence[nn.Module], inputs: Sequence[NDArray[np.int32]]
    ) -> Tensor:
        masks = [member.masks for member in cast(Sequence[BiLSTM], modules)]
        return self.back_ends.logits(Step.of(weights, masks, inputs, modules[0].training))

    def as_run(self, module: nn.Module) -> dict[str, Any]:
        return self.back_ends.as_run(next(module.parameters()).device)

    def mixes_seeds(self, device: torch.device) -> bool:
        return device.type == "cuda"

    def pack_key(self, params: Params) -> Hashable:
        return params["hidden_size"], self._width(params), self._trains_table(params)

    def largest_useful_pack(self, params: Params, device: torch.device) -> int:
        # Packs share the fixed cost of each operation, until their arithmetic dwarfs it.
        units = 2**21 if device.type == "cuda" else 19_200
        return int(np.clip(units // (params["batch_size"] * params["hidden_size"]), 1, 64))

    def evaluation_batch_size(self, params: Params, members: int, device: torch.device) -> int:
        units_per_pair = members * params["hidden_size"] * self._long_sentence
        if device.type != "cuda":
            # Larger batches are faster until their states outgrow the processor's cache.
            return int(max(params["batch_size"], 2_000_000 // units_per_pair))
        spare_bytes = EVALUATION_SHARE * torch.cuda.get_device_properties(device).total_memory
        fitting = spare_bytes // (EVALUATION_BYTES * units_per_pair)
        return int(max(super().evaluation_batch_size(params, members, device), fitting))

    def evaluation_order(self, split: str, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Like lengths together, and the pairs of one premise together."""
        premises = self._pairs(split, indices)[0]
        lengths = self.corpus.offsets[premises + 1] - self.corpus.offsets[premises]
        return np.asarray(np.lexsort((premises, lengths)))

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

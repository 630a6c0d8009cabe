"""DIIN on a corpus, for the training loop."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.data.corpus import Corpus
from dropscout.errors import InputError
from dropscout.models.diin.encoder import add_tying_gradients
from dropscout.models.diin.features import Features
from dropscout.models.diin.inputs import Inputs, PairReader
from dropscout.models.diin.network import INITIALIZERS, Network
from dropscout.models.dropout import Masks
from dropscout.models.task import Model, Task
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.diin import check_diin


class DIINTask(Task):
    draws_globally = False

    def __init__(self, corpus: Corpus, match_classes: NDArray[np.int32]) -> None:
        """Words with the same number in `match_classes` are an exact match."""
        self.corpus = corpus
        self.reader = PairReader(corpus, match_classes)

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: len(split) for name, split in self.corpus.splits.items()}

    def batch(
        self, split: str, indices: NDArray[np.int64], params: Params, device: torch.device
    ) -> tuple[Inputs, Tensor]:
        pairs = self.corpus.splits[split]
        sentences = np.stack([pairs.premises[indices], pairs.hypotheses[indices]])
        labels = torch.from_numpy(pairs.labels[indices]).to(device)
        return self.reader.read(sentences, params, device), labels

    def build(self, configuration: Configuration, masks: Masks) -> Model:
        params = configuration.params
        check_diin(params)
        on = self.reader.features(params)
        if not on:
            raise InputError("space: only pos_features is on, and not every split has parses")
        features = Features(self.corpus, self.reader.alphabet_size, on, params, masks)
        network = Network(features, len(self.corpus.labels), params, masks)
        weight = params["encoder_penalty"]
        tie = partial(add_tying_gradients, network.encoder.tied_weights(), weight)
        return Model(network, network.penalised(), tie if weight else None)

    def describe(self, params: Params, module: nn.Module) -> dict[str, Any]:
        counts: Counter[str] = Counter()
        if (frozen := self.reader.frozen_vectors(params)) is not None:
            counts["word_embedding"] = frozen.size
        for name, parameter in module.named_parameters():
            counts[name.split(".")[1]] += parameter.numel()
        return {
            "parameters": dict(counts),
            "initializers": INITIALIZERS,
            "notices": self._notices(params),
        }

    def _notices(self, params: Params) -> list[str]:
        corpus, length = self.corpus, params["length"]
        cut = int((np.diff(corpus.offsets) > length).sum())
        notices = {
            "Word features are off, so the word site drops nothing.": not params["word_features"],
            "There are no pretrained vectors, so the word table is learned from scratch.": (
                params["word_features"] and corpus.vectors is None
            ),
            "Character features are off, so the char site drops nothing.": (
                not params["char_features"]
            ),
            "Part-of-speech features are off.": not params["pos_features"],
            "Part-of-speech features are off, because not every split has parses.": (
                params["pos_features"] and corpus.tags is None
            ),
            "Exact-match features are off.": not params["match_features"],
            "There are no highway layers, so the highway site drops nothing.": (
                not params["highway_layers"]
            ),
            f"{cut:,} of {len(corpus.offsets) - 1:,} sentences are cut to {length} tokens.": cut,
        }
        return [notice for notice, applies in notices.items() if applies]

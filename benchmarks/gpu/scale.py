"""The sizes at which the jobs run, and the models and data that they share."""

import tomllib
from dataclasses import dataclass, replace

import numpy as np
import torch

from benchmarks.throughput import SIZES, generated_corpus, sized
from dropscout.spaces.presets import presets

_TABLE = tomllib.loads(presets()["paper-snli"].read_text())["dropout"]
RATES = _TABLE["rates"]
CELLS = [{}] + [dict.fromkeys(s, rate) for s in _TABLE["placements"] if s for rate in RATES]
"""The 56 of the paper's Table 2."""


@dataclass(frozen=True)
class Scale:
    device: torch.device
    sizes: tuple[int, int, int]
    """Word width, hidden size and batch size."""
    cells: list[dict[str, float]]
    stretch: float
    """Sentences' lengths, as a multiple of SNLI's."""
    seeds: int
    steps: int
    """Of a whole training."""
    repeats: int
    seconds: float
    """For each speed."""
    processes: tuple[int, ...]
    precisions: tuple[str, ...]
    diin: str

    def bilstm(self, stretch=1, sizes=None):
        """A corpus whose labels can be learned, and the model's settings."""
        sizes = sizes or self.sizes
        corpus = generated_corpus(self.steps * sizes[2], stretch=stretch * self.stretch)
        splits = {
            name: replace(split, labels=_first_words(corpus, split.hypotheses) % 3)
            for name, split in corpus.splits.items()
        }
        # The interpreter takes a tenth of a second for each pair.
        if self.device.type == "cpu":
            splits["validation"] = splits["train"]
        return sized(replace(corpus, splits=splits), *sizes)


FULL = Scale(
    torch.device("cuda"),
    SIZES["paper"],
    CELLS,
    stretch=1,
    seeds=4,
    steps=150,
    repeats=20,
    seconds=3,
    processes=(1, 2, 4, 8),
    precisions=("float32", "tf32", "bfloat16"),
    diin="original",
)
TINY = Scale(
    torch.device("cpu"),
    (6, 5, 1),
    CELLS[-2:],
    stretch=0.03,
    seeds=2,
    steps=2,
    repeats=2,
    seconds=0.01,
    processes=(1, 2),
    # The interpreter has no other.
    precisions=("float32",),
    diin="small",
)


def _first_words(corpus, sentences):
    return corpus.tokens[corpus.offsets[sentences]].astype(np.int64)

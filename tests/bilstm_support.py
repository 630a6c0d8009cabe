"""A tiny corpus and a recording observer, for the tests of the BiLSTM and of the loop."""

import numpy as np
import pytest
import torch

from dropscout.data.corpus import Corpus, Split
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Pack

SITES = [site.name for site in BILSTM.sites]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


def tiny_corpus(vectors=True, words=30, width=6, longest=25, pairs=(70, 41, 20)):
    """The label is the hypothesis's first word, modulo 3. Arrays are read-only, as in a worker."""
    random = np.random.default_rng(0)
    sentences = 200
    lengths = np.concatenate([[1, longest], random.integers(1, 7, sentences - 2).clip(1, longest)])
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    tokens = random.integers(words, size=offsets[-1], dtype=np.int32)
    splits = {}
    for name, size in zip(("train", "validation", "test"), pairs, strict=False):
        premises = random.integers(2, 20, size, dtype=np.int32)
        hypotheses = random.integers(2, sentences, size, dtype=np.int32)
        premises[:2] = 0, 1
        splits[name] = Split(premises, hypotheses, tokens[offsets[hypotheses]].astype(np.int64) % 3)
    table = random.standard_normal((words, width), np.float32)
    for array in (tokens, offsets, table, *(a for s in splits.values() for a in vars(s).values())):
        array.flags.writeable = False
    vocabulary = np.frombuffer("\n".join(map(str, range(words))).encode(), np.uint8)
    return Corpus(vocabulary, tokens, offsets, splits, ("a", "b", "c"), table if vectors else None)


def configuration(dropout=None, kinds=None, **params):
    small = {"hidden_size": 5, "batch_size": 16, "embedding_size": 4}
    return Configuration(dropout or {}, BILSTM.defaults | small | params, kinds or {})


class Recorder:
    """`prune` is member -> the step from which it is pruned."""

    wants_weights = True

    def __init__(self, prune=None, checkpoints=False):
        self.prune, self.wants_checkpoints = prune or {}, checkpoints
        self.outcomes, self.checkpoints, self.fractions = {}, [], []

    def progressed(self, fraction):
        self.fractions.append(fraction)

    def evaluated(self, evaluations):
        return [m for m, point in evaluations.items() if point.step >= self.prune.get(m, np.inf)]

    def finished(self, member, outcome):
        assert member not in self.outcomes
        self.outcomes[member] = outcome

    def checkpoint_due(self):
        return self.wants_checkpoints

    def save_checkpoint(self, checkpoint):
        self.checkpoints.append(checkpoint)


def train(trainer, *members, seed=0, device="cpu", checkpoint=None, **recorder):
    observer = Recorder(**recorder)
    trainer.train(Pack(members, seed), device, observer, checkpoint)
    return observer

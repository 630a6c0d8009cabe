"""A tiny tagged corpus and small DIINs, for the tests of that model."""

import numpy as np
import torch

from dropscout.data.corpus import Corpus, Split
from dropscout.data.matching import match_classes
from dropscout.models.diin.task import DIINTask
from dropscout.models.dropout import Masks
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.diin import DIIN

CPU = torch.device("cpu")
SITES = [site.name for site in DIIN.sites]
DEFAULTS = DIIN.defaults
SMALL = DEFAULTS | {"length": 9, "char_filters": 6, "blocks": 2, "block_layers": 3, "growth": 4}
PAIRS = [
    ("Two dogs are running through the tall wet grass behind a barn", "A dog runs near a barn"),
    ("The café is n't open", "The café is not open"),
    ("Hello", "Supercalifragilisticexpialidocious"),
    ("A man sleeps", "A man is not running through grass at all , is he"),
    ("Two men talk", "Nobody talks"),
]
TAG_NAMES = ("NN", "no such tag", "DT")


def tiny_task(width=5, vectors=True, tags=True):
    """Every third word lacks a vector. Arrays are read-only, as in a worker."""
    sentences = [sentence.split() for pair in PAIRS for sentence in pair]
    vocabulary = sorted({word for sentence in sentences for word in sentence})
    tokens = np.array([vocabulary.index(w) for sentence in sentences for w in sentence], np.int32)
    has_vector = np.arange(len(vocabulary)) % 3 > 0
    table = np.random.default_rng(0).standard_normal((len(vocabulary), width), np.float32)
    table *= has_vector[:, None]
    numbers = np.arange(len(PAIRS), dtype=np.int32)
    split = Split(2 * numbers, 2 * numbers + 1, numbers.astype(np.int64) % 3)
    for array in (tokens, table, has_vector, *vars(split).values()):
        array.flags.writeable = False
    corpus = Corpus(
        np.frombuffer("\n".join(vocabulary).encode(), np.uint8),
        tokens,
        np.cumsum([0, *map(len, sentences)]),
        {"train": split, "validation": split},
        ("entailment", "neutral", "contradiction"),
        *((table, has_vector) if vectors else (None, None)),
        *(((tokens % 3).astype(np.uint8), TAG_NAMES) if tags else ()),
    )
    return DIINTask(corpus, match_classes(corpus))


def build(task, params, masks=None):
    configuration = Configuration({}, params)
    torch.manual_seed(0)
    return task.build(configuration, masks or Masks(configuration, 0, CPU))


def batch(task, params, indices=range(len(PAIRS)), device=CPU):  # noqa: B008
    return task.batch("train", np.array(indices), params, device)

"""A small three-class inference corpus in an invented language, from a seeded generator.

A sentence gives someone a trait, in three of the many words for it. The hypothesis gives them the
premise's trait (entailment), its opposite (contradiction) or an unrelated one (neutral). Each word
is rare, some are misleading and some training labels are wrong, so a model can overfit.
"""

from collections.abc import Sequence
from itertools import product
from random import Random

import numpy as np
from numpy.typing import NDArray

from dropscout.data.labels import NLI_CLASSES
from dropscout.data.layouts import Row, Table

NOTICE = (
    "The data is synthetic: a generator wrote it, so these results say nothing about real text."
)
HELD_OUT = {"validation": 2000, "test": 1000}
WORDS_PER_TRAIT = 40
WORDS_PER_SENTENCE = 3
STRAY_WORDS = 0.1
"""The share of words drawn from any trait."""
LABEL_NOISE = 0.25
"""The share of training labels drawn at random."""
VECTOR_WIDTH = 12

_WORDS = ["".join(letters) for letters in product("bdklm", "aeiou", "nprst", "aeiou")]
NAMES = [word.capitalize() for word in _WORDS[-100:]]
# Traits 0 and 1 are opposites, and so are 2 and 3.
TRAITS = [_WORDS[n * WORDS_PER_TRAIT : (n + 1) * WORDS_PER_TRAIT] for n in range(4)]


def generate(training_pairs: int) -> dict[str, Table]:
    """Each split has its own stream, so the held-out pairs are the same at every training size."""
    tables = {}
    for split, size in {"train": training_pairs, **HELD_OUT}.items():
        random = Random(split)
        noise = LABEL_NOISE if split == "train" else 0.0
        rows = [_pair(number, noise, random) for number in range(1, size + 1)]
        tables[split] = Table("data.synthetic", "row", rows)
    return tables


def vectors(words: Sequence[str]) -> NDArray[np.float32]:
    """A row per word. Those for one trait scatter around its centre, and names around zero.

    A small model that must learn its own misses a whole class on some seeds.
    """
    random = np.random.default_rng(0)
    centres = 0.35 * np.asarray(random.choice([-1, 1], (len(TRAITS), VECTOR_WIDTH)), float)
    table = {
        word.lower(): centre + 0.4 * random.standard_normal(VECTOR_WIDTH)
        for group, centre in (*zip(TRAITS, centres, strict=True), (NAMES, 0))
        for word in group
    }
    return np.array([table[word.lower()] for word in words]).round(3).astype(np.float32)


def _pair(number: int, noise: float, random: Random) -> Row:
    name, trait, label = random.choice(NAMES), random.randrange(4), random.randrange(3)
    claimed = (trait, trait ^ random.choice((2, 3)), trait ^ 1)[label]
    if random.random() < noise:
        label = random.randrange(3)
    premise, hypothesis = _sentence(name, trait, random), _sentence(name, claimed, random)
    return Row(number, premise, hypothesis, NLI_CLASSES[label])


def _sentence(name: str, trait: int, random: Random) -> str:
    words = [
        random.choice(random.choice(TRAITS) if random.random() < STRAY_WORDS else TRAITS[trait])
        for _ in range(WORDS_PER_SENTENCE)
    ]
    return " ".join([name, *words])

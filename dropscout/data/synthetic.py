"""A small three-class inference corpus from a seeded generator."""

from random import Random

from dropscout.data.labels import NLI_CLASSES
from dropscout.data.layouts import Row, Table

HELD_OUT = {"validation": 2000, "test": 1000}
LABEL_NOISE = 0.1
NOTICE = (
    "The data is synthetic: a generator wrote it, so these results say nothing about real text."
)
SUBJECTS = ("man", "woman", "child", "dog", "farmer", "singer")
OPPOSITES = (("sleeps", "runs"), ("laughs", "cries"), ("arrives", "leaves"))
SYLLABLES = [consonant + vowel for consonant in "bdklmnprst" for vowel in "aeiou"]


def generate(training_pairs: int) -> dict[str, Table]:
    """Each split has its own stream, so the held-out pairs are the same at every training size."""
    tables = {}
    for split, size in {"train": training_pairs, **HELD_OUT}.items():
        random = Random(split)
        rows = [Row(number, *_pair(random)) for number in range(1, size + 1)]
        tables[split] = Table("data.synthetic", "row", rows)
    return tables


def _pair(random: Random) -> tuple[str, str, str]:
    subject = random.choice(SUBJECTS)
    topic, other = random.sample(OPPOSITES, 2)
    verb, opposite = random.sample(topic, 2)
    label = random.randrange(3)
    claim = (verb, random.choice(other), opposite)[label]
    if random.random() < LABEL_NOISE:
        label = random.randrange(3)
    name = random.choice(SYLLABLES) + random.choice(SYLLABLES)
    return f"{subject} {name} {verb}", f"{subject} {claim}", NLI_CLASSES[label]

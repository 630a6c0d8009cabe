"""Which words count as the same for an exact-match feature."""

import numpy as np
import snowballstemmer
from numpy.typing import NDArray

from dropscout.data.corpus import Corpus


def match_classes(corpus: Corpus) -> NDArray[np.int32]:
    """A number per word. Words share one if their lower-case forms have the same English stem."""
    words = [word.lower() for word in corpus.vocabulary()]
    stemmer = snowballstemmer.stemmer("english")
    stems = {word: stemmer.stemWord(word) for word in set(words)} | {"n't": "not"}
    classes: dict[str, int] = {}
    return np.array([classes.setdefault(stems[word], len(classes)) for word in words], np.int32)

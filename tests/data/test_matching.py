import numpy as np

from dropscout.data.corpus import Corpus
from dropscout.data.matching import match_classes


def test_words_match_by_lower_case_stem_and_negation():
    groups = [["Running", "runs", "RUN"], ["not", "n't", "N'T"], ["ran"], ["Café", "café"], ["."]]
    words = "\n".join(word for group in groups for word in group)
    corpus = Corpus(np.frombuffer(words.encode(), np.uint8), np.zeros(0), np.zeros(1), {}, ())
    assert match_classes(corpus).tolist() == [n for n, group in enumerate(groups) for _ in group]

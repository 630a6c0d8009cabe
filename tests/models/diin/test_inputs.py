import torch

from dropscout.models.diin.inputs import PENN_TAGS
from tests.diin_support import PAIRS, SMALL, TAG_NAMES, batch, tiny_task

TASK = tiny_task()
INPUTS, _ = batch(TASK, SMALL)
WORDS = ["", *TASK.corpus.vocabulary()]


def sentence(side, pair, where=slice(None)):
    return [WORDS[word] for word in INPUTS.words[side, pair][where]]


def matched(side, pair):
    return sentence(side, pair, INPUTS.matches[side, pair, :, 0].bool())


def test_sentences_are_cut_or_padded_on_the_right():
    assert sentence(0, 0) == PAIRS[0][0].split()[:9]
    assert sentence(1, 4) == ["Nobody", "talks", *[""] * 7]


def test_words_are_spelled_with_their_case_up_to_the_word_length():
    alphabet = ["", *sorted(set("".join(WORDS)))]
    assert TASK.reader.alphabet_size == len(alphabet)
    spelled = INPUTS.spellings[INPUTS.spelling_rows].flatten(0, 2)
    for word, letters in zip(INPUTS.words.flatten(), spelled, strict=True):
        assert [alphabet[letter] for letter in letters] == [*WORDS[word], *[""] * 16][:16]


def test_tags_are_one_hot_with_slot_zero_for_unknown_ones_and_none_for_padding():
    real = INPUTS.words > 0
    slots = torch.tensor([PENN_TAGS.index("NN") + 1, 0, PENN_TAGS.index("DT") + 1])
    assert torch.equal(INPUTS.tags.sum(-1), real.float())
    assert torch.equal(
        INPUTS.tags[real].argmax(-1), slots[(INPUTS.words[real] - 1) % len(TAG_NAMES)]
    )


def test_matches_are_by_stem_within_a_pair_and_see_words_that_were_cut_off():
    assert matched(0, 0) == ["dogs", "running"]
    assert matched(1, 0) == ["A", "dog", "runs", "a", "barn"]
    assert matched(0, 1) == PAIRS[1][0].split()
    assert matched(0, 2) == matched(1, 2) == []
    assert matched(1, 3) == ["A", "man"]

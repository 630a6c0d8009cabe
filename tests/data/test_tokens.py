import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropscout.data.tokens import PLAIN_PUNCTUATION, tagged_leaves, tokenise
from dropscout.data.vectors import PENN_ESCAPES


@pytest.mark.parametrize(
    ("sentence", "tokens"),
    [
        ("He doesn't, can't and cannot.", "He does n't , ca n't and can not ."),
        (
            "The girl\u2019s T-shirt (red) isn't O'Neil's!",
            "The girl 's T-shirt ( red ) is n't O'Neil 's !",
        ),
        (
            "Mr. Li paid $1,200.50 at 9:30 a.m. in the U.S.",
            "Mr. Li paid $ 1,200.50 at 9:30 a.m. in the U.S.",
        ),
        ('"Wait..." the dogs\' owner said--twice', '" Wait ... " the dogs \' owner said -- twice'),
        ("Zoë naïve नमस्ते", "Zoë naïve नमस्ते"),
    ],
)
def test_tokens_follow_the_penn_treebank(sentence, tokens):
    assert tokenise(sentence) == tokens.split()


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("an'ts.-1, \n\u00a0é\u2019\u0301_😀"))
def test_no_character_is_lost_or_invented(text):
    assert "".join(tokenise(text)) == "".join(text.translate(PLAIN_PUNCTUATION).split())


def test_tokens_agree_with_the_leaves_of_snli_parses(real_data):
    with gzip.open(real_data / "snli" / "snli_1.0_dev.jsonl.gz") as file:
        records = [json.loads(line) for line in file]
    parses = {r[key]: r[f"{key}_parse"] for r in records for key in ("sentence1", "sentence2")}

    def unescaped(words):
        return [PENN_ESCAPES.get(word.lower(), word) for word in words]

    same = sum(
        unescaped(tokenise(text)) == unescaped(word for _, word in tagged_leaves(parse))
        for text, parse in parses.items()
    )
    print(f"{same:,} of {len(parses):,} sentences")
    assert same > 0.999 * len(parses)

"""From labelled text to a `Corpus`, tokenising each distinct sentence once."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from dropscout.data.corpus import Corpus, Split
from dropscout.data.layouts import Row
from dropscout.data.tokens import tagged_leaves, tokenise
from dropscout.errors import InputError

MAX_TAGS = 256


def encode(
    splits: Mapping[str, Sequence[Row]], labels: tuple[str, ...], *, keep_case: bool
) -> Corpus:
    """Words are numbered as they first appear. Rows that have parses are read from those."""
    parsed = splits["train"][0].premise_parse is not None
    words: dict[str, int] = defaultdict(count().__next__)
    tag_names: dict[str, int] = defaultdict(count().__next__)
    sentences: dict[str, int] = {}
    tokens, tags, offsets = array("i"), array("i"), [0]

    def add(text: str) -> int:
        if text in sentences:
            return sentences[text]
        if parsed:
            leaves = tagged_leaves(text)
            tags.extend([tag_names[tag] for tag, _ in leaves])
            found = [word if keep_case else word.lower() for _, word in leaves]
        else:
            found = tokenise(text if keep_case else text.lower())
        tokens.extend(map(words.__getitem__, found))
        offsets.append(len(tokens))
        return sentences.setdefault(text, len(sentences))

    encoded = {}
    for split, rows in splits.items():
        premises, hypotheses = array("i"), array("i")
        for row in rows:
            premises.append(add(row.premise_parse or row.premise))
            hypotheses.append(add(row.hypothesis_parse or row.hypothesis))
        encoded[split] = Split(
            np.array(premises, np.int32),
            np.array(hypotheses, np.int32),
            np.array([row.label for row in rows], np.int64),
        )
    if len(tag_names) > MAX_TAGS:
        raise InputError(f"data: the parses have {len(tag_names):,} tags; the limit is {MAX_TAGS}")
    return Corpus(
        words=np.frombuffer("\n".join(words).encode(), np.uint8),
        tokens=np.array(tokens, np.int32),
        offsets=np.array(offsets, np.int64),
        splits=encoded,
        labels=labels,
        tags=np.array(tags).astype(np.uint8) if parsed else None,
        tag_names=tuple(tag_names),
    )

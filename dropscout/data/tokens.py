"""Sentences to words, in the Penn Treebank style of GloVe's vocabularies."""

import re
from functools import lru_cache

PLAIN_PUNCTUATION = str.maketrans(
    {
        "\N{LEFT SINGLE QUOTATION MARK}": "'",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
        "\N{LEFT DOUBLE QUOTATION MARK}": '"',
        "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
        "\N{EN DASH}": "--",
        "\N{EM DASH}": "--",
        "\N{HORIZONTAL ELLIPSIS}": "...",
    }
)
# `\w` leaves out combining marks, without which words in Indic and other scripts fall apart.
LETTER = r"[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0eff]"
CLITIC = r"(?:n't|'(?:s|re|ve|ll|d|m))\b"
TOKEN = re.compile(
    rf"""
      (?:[a-z]\.){{2,}}(?!\w)                          # U.S., a.m.
    | (?:mrs?|ms|dr|prof|st|mt|jr|sr|vs|etc|inc)\.(?![\w.])
    | can(?=not\b) | gon(?=na\b) | wan(?=na\b) | got(?=ta\b)
    | {CLITIC}
    | (?:(?!{CLITIC}){LETTER})+                        # a word, up to n't
      (?: (?: (?!{CLITIC})[-'&/] | (?<=\d)[.,:](?=\d) )  # t-shirt, o'clock, 1,000.5
          (?:(?!{CLITIC}){LETTER})+ )*
    | \.{{2,}} | -{{2,}} | `` | ''
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
LEAF = re.compile(r"\(([^ ()]+) ([^ ()\n]+) ?\)")


def tokenise(sentence: str) -> list[str]:
    return [token for chunk in sentence.split() for token in _split_chunk(chunk)]


def tagged_leaves(parse: str) -> list[tuple[str, str]]:
    """The (tag, word) pairs of a bracketed parse."""
    return LEAF.findall(parse)


@lru_cache(maxsize=1 << 17)
def _split_chunk(chunk: str) -> list[str]:
    return TOKEN.findall(chunk.translate(PLAIN_PUNCTUATION))

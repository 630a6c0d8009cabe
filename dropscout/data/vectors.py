"""Pretrained word vectors from GloVe, word2vec and fastText text files."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

import numpy as np
from numpy.typing import NDArray

from dropscout.data.sources import Source
from dropscout.errors import InputError

MAX_WIDTH = 10_000
NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)
DECIMAL = re.compile(rb"-?\d+\.\d+")
PENN_ESCAPES = {
    "-lrb-": "(",
    "-rrb-": ")",
    "-lsb-": "[",
    "-rsb-": "]",
    "-lcb-": "{",
    "-rcb-": "}",
    "``": '"',
    "''": '"',
}


def read_vectors(
    source: Source, words: Sequence[str]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """A row per word, and whether the file had one. Only the lines that are needed are parsed.

    A word takes the vector of its exact spelling, or else of the first entry that differs only in
    case, which is the commonest: these files are sorted by frequency.
    """
    wanted: dict[str, list[int]] = {}
    for index, word in enumerate(words):
        wanted.setdefault(_loose(word), []).append(index)
    found, exact = np.zeros(len(words), bool), np.zeros(len(words), bool)
    with source.open() as stream:
        width, lines = _width_and_lines(stream, source)
        vectors = np.zeros((len(words), width), np.float32)
        for number, line in lines:
            token = _token(line, width, source, number)
            for index in wanted.get(_loose(token), ()):
                if not found[index] or (token == words[index] and not exact[index]):
                    vectors[index] = _numbers(line, width, f"{source}, line {number}")
                    found[index], exact[index] = True, token == words[index]
    if not found.any():
        raise InputError(f"{source}: has a vector for none of the corpus's {len(words):,} words")
    return vectors, found


def _loose(word: str) -> str:
    lower = word.lower()
    return PENN_ESCAPES.get(lower, lower)


def _width_and_lines(
    stream: Iterable[bytes], source: Source
) -> tuple[int, Iterator[tuple[int, bytes]]]:
    stripped = (line.rstrip().removeprefix(codecs.BOM_UTF8) for line in stream)
    lines: Iterator[tuple[int, bytes]] = (
        (number, line) for number, line in enumerate(stripped, 1) if line
    )
    number, first = next(lines, (1, b""))
    fields = first.split(None, MAX_WIDTH + 1)
    if len(fields) == 2 and all(field.isdigit() for field in fields):
        width, rest = int(fields[1]), lines  # word2vec and fastText begin with: words, width
    else:
        width = len(list(takewhile(NUMBER.fullmatch, reversed(fields[1:]))))
        rest = chain([(number, first)], lines)
    if not 0 < width <= MAX_WIDTH:
        raise InputError(
            f"{source}, line {number}: expected a word and 1 to {MAX_WIDTH:,} numbers, as UTF-8 "
            "text in the format of GloVe, word2vec or fastText"
        )
    return width, rest


def _token(line: bytes, width: int, source: Source, number: int) -> str:
    if line.count(b" ") == width:
        token = line[: line.index(b" ")]
    else:
        # GloVe 840B has tokens with spaces in them, such as `. . .`.
        token, *values = line.rsplit(None, width)
        pieces = token.split()
        if len(values) < width or (len(pieces) > 1 and DECIMAL.fullmatch(pieces[-1])):
            raise InputError(
                f"{source}, line {number}: expected a word and {width} numbers, found "
                f"{len(line.split())} field(s); is the file cut short, or binary rather than text?"
            )
    return token.decode(errors="replace")


def _numbers(line: bytes, width: int, place: str) -> NDArray[np.float64]:
    try:
        values = np.array(line.rsplit(None, width)[1:], np.float64)
    except ValueError as error:
        raise InputError(f"{place}: a value is not a number ({error})") from error
    if len(values) != width or not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise InputError(f"{place}: expected {width} finite numbers")
    return values

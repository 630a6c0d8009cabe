"""Splits lines into fields, and finds the header and delimiter of a corpus or a results table."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

DELIMITERS = "\t,;|"
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

Record = tuple[int, list[str]]
"""A line's number and its fields."""


class Header(NamedTuple):
    delimiter: str
    start: int
    """The index of its line."""
    names: list[str]


def possible_headers(lines: Iterable[tuple[int, str]]) -> Iterator[Header]:
    """Each indexed line split at each delimiter, the commonest outside quotation marks first."""
    for index, line in lines:
        for delimiter in sorted(DELIMITERS, key=_QUOTED.sub("", line.strip()).count, reverse=True):
            if delimiter == "\t":
                fields = next(tsv_records([line], 0))[1]
            else:
                short = line[: csv.field_size_limit()]
                fields = next(csv.reader([short], delimiter=delimiter, skipinitialspace=True))
            yield Header(delimiter, index, stripped(fields))


def stripped(fields: list[str]) -> list[str]:
    """Without the spaces and the empty last columns that spreadsheets leave."""
    result = [field.strip() for field in fields]
    while result and not result[-1]:
        result.pop()
    return result


def tsv_records(lines: Sequence[str], start: int) -> Iterator[Record]:
    """One row a line, always.

    Published corpora leave quotation marks as they are, even unclosed ones. Spreadsheets wrap every
    field that has one, so marks are syntax only in a file where all such fields are wrapped.
    """
    body = lines[start:]
    fields_with_marks = (
        field for line in body if '"' in line for field in _split(line, False) if '"' in field
    )
    quoted = all(_QUOTED.fullmatch(field.strip()) for field in fields_with_marks)
    for number, line in enumerate(body, start + 1):
        yield number, _split(line, quoted)


def _split(line: str, quoted: bool) -> list[str]:
    fields = line.rstrip("\n").split("\t")
    if quoted and '"' in line:
        return [text.strip()[1:-1].replace('""', '"') if '"' in text else text for text in fields]
    return fields

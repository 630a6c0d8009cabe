"""A report in no particular format. All text is plain: each format escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Paragraph:
    text: str
    label: str = ""
    """Set in bold before the text."""
    key: str = ""
    """Names a paragraph that a page may put a figure beside."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Paragraph]


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """The first columns are aligned left, the rest right."""
    strong: frozenset[tuple[int, int]] = frozenset()
    """The (row, column) of each cell in bold."""


@dataclass(frozen=True)
class Code:
    text: str
    language: str


Block = Paragraph | Bullets | Table | Code


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]

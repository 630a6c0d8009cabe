"""A report in no particular format. All text is plain: each format escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from dropscout.analysis.interval import Interval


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


@dataclass(frozen=True)
class Intervals:
    """A figure that LaTeX draws by itself. The page has its own figures, and Markdown none."""

    caption: str
    axis: str
    rows: Sequence[tuple[str, Interval]]


Block = Paragraph | Bullets | Table | Code | Intervals


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]
    folded: bool = False
    """Whether it is detail, which a reader opens only if the summary is not enough."""


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]


def filled_table(
    caption: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    text_columns: int = 1,
    strong: Sequence[tuple[int, int]] = (),
) -> Table | None:
    """Without the columns that are empty throughout."""
    kept = [column for column in range(len(header)) if any(row[column] for row in rows)]
    if not kept:
        return None
    return Table(
        caption,
        [header[column] for column in kept],
        [[row[column] for column in kept] for row in rows],
        sum(column < text_columns for column in kept),
        frozenset((row, kept.index(column)) for row, column in strong),
    )

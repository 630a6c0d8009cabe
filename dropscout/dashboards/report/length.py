"""How long a document is, as `wc -w` counts it in the wordiest format."""

from dataclasses import replace

from dropscout.dashboards.report.blocks import (
    Block,
    Bullets,
    Code,
    Document,
    Intervals,
    Paragraph,
    Table,
)

_PREAMBLE, _TABLE, _FIGURE = 12, 12, 7
"""Words of LaTeX's own."""


def words(document: Document) -> int:
    sections = document.sections
    titles = _count(document.title, *(section.title for section in sections))
    return _PREAMBLE + titles + sum(_words(block) for s in sections for block in s.blocks)


def clipped(document: Document, most: int) -> Document:
    """With no text longer than `most` words. Code stays whole, or is left out."""
    sections = [
        replace(
            section,
            title=_cut(section.title, most),
            blocks=[
                _clipped(block, most)
                for block in section.blocks
                if not isinstance(block, Code) or _count(block.text) <= most
            ],
        )
        for section in document.sections
    ]
    return Document(_cut(document.title, most), sections)


def _count(*texts: str) -> int:
    return sum(max(1, len(text.split())) for text in texts)


def _words(block: Block) -> int:
    match block:
        case Paragraph(text, label):
            return _count(f"{label} {text}")
        case Bullets(items):
            return 2 + sum(1 + _words(item) for item in items)
        case Code(text):
            return 2 + _count(text)
        case Table(caption, header, rows):
            return _TABLE + _count(caption, *header, *(cell for row in rows for cell in row))
        case Intervals():
            return _FIGURE + _count(block.caption) + len(block.rows)


def _cut(text: str, most: int) -> str:
    return text if _count(text) <= most else " ".join(text.split()[:most]) + "..."


def _clipped(block: Block, most: int) -> Block:
    match block:
        case Paragraph(text):
            return replace(block, text=_cut(text, most))
        case Bullets(items):
            return Bullets([replace(item, text=_cut(item.text, most)) for item in items])
        case Table(rows=rows):
            return replace(block, rows=[[_cut(cell, most) for cell in row] for row in rows])
        case _:
            return block

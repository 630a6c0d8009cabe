"""A report as Markdown."""

import html
import re

from dropscout.dashboards.report import Block, Bullets, Code, Document, Paragraph, Table

# An underscore inside a word has no meaning in Markdown, and is common in names.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARK = re.compile(r"^(\d*)([-+.)])(?=\s)")


def markdown(document: Document) -> str:
    parts = [f"# {_escape(document.title)}"]
    for section in document.sections:
        parts += [f"## {_escape(section.title)}", *map(_block, section.blocks)]
    return "\n\n".join(parts) + "\n"


def _escape(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", " ".join(text.split())), quote=False)


def _block(block: Block) -> str:
    match block:
        case Paragraph(text, label):
            text = _escape(text)
            return f"**{_escape(label)}** {text}" if label else _LIST_MARK.sub(r"\1\\\2", text)
        case Bullets(items):
            return "\n".join(f"- {_block(item)}" for item in items)
        case Code(text, language):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            return f"{fence}{language}\n{text}\n{fence}"
        case Table():
            return _table(block)


def _table(table: Table) -> str:
    rows = [[_escape(cell) for cell in row] for row in (table.header, *table.rows)]
    for row, column in table.strong:
        rows[row + 1][column] = f"**{rows[row + 1][column]}**"
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    left = [column < table.text_columns for column in range(len(widths))]
    rows.insert(
        1, ["-" * (w - 1) + ("-" if on else ":") for w, on in zip(widths, left, strict=True)]
    )
    lines = (
        " | ".join(
            cell.ljust(width) if on else cell.rjust(width)
            for cell, width, on in zip(row, widths, left, strict=True)
        )
        for row in rows
    )
    return _block(Paragraph(table.caption)) + "\n\n" + "\n".join(f"| {line} |" for line in lines)

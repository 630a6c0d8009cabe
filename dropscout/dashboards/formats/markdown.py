"""A report as Markdown."""

import re

from dropscout.dashboards.report import Block, Bullets, Code, Document, Intervals, Paragraph, Table

# An underscore inside a word has no meaning in Markdown, and is common in names.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|^>|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARK = re.compile(r"^(\d*)([-+.)])(?=\s)")


def markdown(document: Document) -> str:
    parts = [f"# {_escape(document.title)}"]
    details = next((section for section in document.sections if section.folded), None)
    for section in document.sections:
        parts += ["# Details"] * (section is details)
        parts += [f"## {_escape(section.title)}", *filter(None, map(_block, section.blocks))]
    return "\n\n".join(parts) + "\n"


def _escape(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return text.replace("&", "&amp;").replace("<", "&lt;")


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
        case Intervals():
            return ""


def _table(table: Table) -> str:
    rows = [[_escape(cell) for cell in row] for row in (table.header, *table.rows)]
    for row, column in table.strong:
        rows[row + 1][column] = f"**{rows[row + 1][column]}**"
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * (w - 1) + "-:"[at >= table.text_columns] for at, w in enumerate(widths)]
    # Each bar touches its cell, so that a word count does not count the bars.
    lines = (
        "".join(f"|{cell:{width}}" for cell, width in zip(row, widths, strict=True)) + "|"
        for row in (rows[0], rule, *rows[1:])
    )
    return _block(Paragraph(table.caption)) + "\n\n" + "\n".join(lines)

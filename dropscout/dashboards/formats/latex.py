"""A report as a LaTeX document, whose paragraphs and tables can be pasted into a paper."""

import re
import textwrap
import unicodedata

from dropscout.dashboards.report import Block, Bullets, Code, Document, Paragraph, Table

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2.5cm]{geometry}
\usepackage{booktabs}
\usepackage{graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.7em}
\sloppy
\begin{document}"""
_SPECIAL = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    "/": r"/\allowbreak{}",
}
# What pdflatex can set beyond ASCII: most of Latin-1 and Latin Extended-A, dashes and quotes.
_SETTABLE = re.compile(
    r"[ -~\xa1-\xff\u0100-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e"
    r"\u2013\u2014\u2018\u2019\u201c\u201d]"
)
_LINES_PER_PAGE = 40
_CELL_WIDTH = 38


def latex(document: Document) -> str:
    parts = [_PREAMBLE, rf"{{\LARGE {_escape(document.title)}\par}}"]
    for section in document.sections:
        parts += [rf"\section*{{{_escape(section.title)}}}", *map(_block, section.blocks)]
    return "\n\n".join([*parts, "\\end{document}\n"])


def _escape(text: str) -> str:
    """A character that pdflatex has no glyph for is shown by its code point."""
    escaped = "".join(
        _SPECIAL.get(character, character)
        if _SETTABLE.match(character)
        else f"(U+{ord(character):04X})"
        for character in unicodedata.normalize("NFC", " ".join(text.split()))
    )
    return re.sub("-(?=-)", "-{}", escaped)


def _prose(text: str) -> str:
    return re.sub(r"(?<![\w}/-])-(?=\d)", "$-$", _escape(text))


def _block(block: Block) -> str:
    match block:
        case Paragraph(text, label):
            return (rf"\textbf{{{_escape(label)}}} " if label else "") + _prose(text)
        case Bullets(items):
            lines = [rf"\item {_block(item)}" for item in items]
            return "\n".join([r"\begin{itemize}", *lines, r"\end{itemize}"])
        case Code(text):
            lines = [_escape(line).replace("'", r"\textquotesingle{}") for line in text.split("\n")]
            body = "\\\\\n".join(rf"\mbox{{}}{line}" for line in lines)
            return f"\\begin{{flushleft}}\\ttfamily\n{body}\n\\end{{flushleft}}"
        case Table():
            return _table(block)


def _table(table: Table) -> str:
    cells = [[_wrapped(cell) for cell in row] for row in table.rows]
    rows = [[_cell(lines) for lines in row] for row in cells]
    for row, column in table.strong:
        rows[row][column] = rf"\textbf{{{rows[row][column]}}}"
    per_page = max(1, _LINES_PER_PAGE // max(len(lines) for row in cells for lines in row))
    alignment = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = []
    for start in range(0, len(rows), per_page):
        lines += [
            # A minipage keeps the caption on its table's page.
            r"\begin{minipage}{\linewidth}",
            "Continued." if start else _prose(table.caption),
            r"\begin{center}\small",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " & ".join(map(_escape, table.header)) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in rows[start : start + per_page]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{center}",
            r"\end{minipage}\par",
        ]
    return "\n".join(lines)


def _wrapped(text: str) -> list[str]:
    """Long names would make a table so wide that it is scaled down past reading."""
    return textwrap.wrap(text, _CELL_WIDTH, break_long_words=False, break_on_hyphens=False) or [""]


def _cell(lines: list[str]) -> str:
    body = r"\\\quad ".join(map(_prose, lines))
    return rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{body}\end{{tabular}}" if len(lines) > 1 else body

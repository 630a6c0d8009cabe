"""A report as a LaTeX document, whose paragraphs and tables can be pasted into a paper."""

import textwrap

from dropscout.dashboards.formats.latex_figure import figure
from dropscout.dashboards.formats.latex_text import escape, prose
from dropscout.dashboards.report import Block, Bullets, Code, Document, Intervals, Paragraph, Table

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs}
\usepackage{graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.7em}
\sloppy
\begin{document}"""
_LINES_PER_PAGE = 40
_CELL_WIDTH = 38


def latex(document: Document) -> str:
    parts = [_PREAMBLE, rf"{{\LARGE{{}}{escape(document.title)}\par}}"]
    details = next((section for section in document.sections if section.folded), None)
    for section in document.sections:
        parts += [r"\clearpage{\LARGE Details\par}"] * (section is details)
        parts += [rf"\section*{{{escape(section.title)}}}", *map(_block, section.blocks)]
    return "\n\n".join([*parts, "\\end{document}\n"])


def _block(block: Block) -> str:
    match block:
        case Paragraph(text, label):
            return (rf"\textbf{{{escape(label)}}} " if label else "") + prose(text)
        case Bullets(items):
            lines = [rf"\item {_block(item)}" for item in items]
            return "\n".join([r"\begin{itemize}", *lines, r"\end{itemize}"])
        case Code(text):
            lines = [escape(line).replace("'", r"\textquotesingle{}") for line in text.split("\n")]
            body = "\\\\\n".join(rf"\mbox{{}}{line}" for line in lines)
            return f"\\begin{{flushleft}}\\ttfamily\n{body}\n\\end{{flushleft}}"
        case Table():
            return _table(block)
        case Intervals():
            return figure(block)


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
            "Continued." if start else prose(table.caption),
            r"\begin{center}\small",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " &".join(map(escape, table.header)) + r"\\",
            r"\midrule",
            *(" &".join(row) + r"\\" for row in rows[start : start + per_page]),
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
    body = r"\\\quad ".join(map(prose, lines))
    return rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{body}\end{{tabular}}" if len(lines) > 1 else body

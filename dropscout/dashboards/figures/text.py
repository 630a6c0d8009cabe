"""Users' text as Plotly's labels."""

import html
import re
from collections.abc import Iterable

LINE_HEIGHT, CHARACTER_WIDTH = 15, 6
"""In pixels."""

_WORD = re.compile(r"\S+ ?")
_PART = re.compile(r"[^._/,-]+(?:\.\d+)*[._/,-]* ?|[._/,-]+ ?")


def label(text: str, width: int = 60, lines: int = 4) -> str:
    """Wrapped, shortened to `lines`, and escaped: Plotly reads tags, and TeX between dollars."""
    text = " ".join(text.split())
    wrapped = _wrapped(text, width)
    if len(wrapped) > lines:
        start = text[: width // 3] if lines == 1 else ""
        wrapped[lines - 1 :] = [f"{start}…{text[len(start) + 1 - width :]}"]
    return "<br>".join(html.escape(line, quote=False).replace("$", "&#36;") for line in wrapped)


def _wrapped(text: str, width: int) -> list[str]:
    """Breaks between words, in a longer path after a part, and only then anywhere."""
    pieces = [
        part[at : at + width + part.endswith(" ")]
        for word in _WORD.findall(text)
        for part in ([word] if len(word.rstrip()) <= width else _PART.findall(word))
        for at in range(0, len(part.rstrip()), width)
    ]
    lines: list[str] = []
    for piece in pieces:
        if lines and len((lines[-1] + piece).rstrip()) <= width:
            lines[-1] += piece
        else:
            lines.append(piece)
    return [line.rstrip() for line in lines]


def endings(paths: Iterable[str]) -> list[str]:
    """Dotted paths without the parts that all of them begin with."""
    parted, start = [path.split(".") for path in paths], 0
    while min(map(len, parted)) > start + 1 and len({parts[start] for parts in parted}) == 1:
        start += 1
    # A number keeps the word before it: `layer.3`.
    start -= start and any(parts[start].isdigit() for parts in parted)
    return [".".join(parts[start:]) for parts in parted]


def hover(*lines: str) -> str:
    return "<br>".join(label(line, 44, 8) for line in lines if line)


def line_count(labelled: str) -> int:
    return labelled.count("<br>") + 1


def text_width(*labelled: str) -> int:
    lines = (html.unescape(line) for text in labelled for line in text.split("<br>"))
    return CHARACTER_WIDTH * max(map(len, lines))

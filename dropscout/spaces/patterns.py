"""The patterns by which one site's name stands for several module paths."""

import re
from collections.abc import Collection


def is_pattern(name: str) -> bool:
    return "*" in name or "{" in name


def matches(pattern: str, paths: Collection[str]) -> list[str]:
    """`*` is any text in one part of a path, `**.` any parts, `{a,b}` and `{0..3}` a choice."""
    if pattern in paths:
        return [pattern]
    pieces = re.split(r"((?:\*\*\.)+|\*+|\{[^{}]*\})", pattern)
    expression = re.compile("".join(map(_translate, pieces)))
    return [path for path in paths if expression.fullmatch(path)]


def _translate(piece: str) -> str:
    if piece.startswith("**."):
        return r"(?:.*\.)?"
    if piece.startswith("*"):
        return r"[^.]*"
    if span := re.fullmatch(r"\{(\d{1,4})\.\.(\d{1,4})\}", piece):
        return f"(?:{'|'.join(map(str, range(int(span[1]), int(span[2]) + 1)))})"
    if piece.startswith("{") and piece.endswith("}"):
        return f"(?:{'|'.join(re.escape(choice.strip()) for choice in piece[1:-1].split(','))})"
    return re.escape(piece)

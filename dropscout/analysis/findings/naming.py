"""Names that tell the studies of one report apart."""

from collections.abc import Sequence
from dataclasses import replace

from dropscout.analysis.table import TrialTable


def named_apart(tables: Sequence[TrialTable]) -> list[TrialTable]:
    """Studies of one name get the part of their paths that differs, or else a number."""
    named = list(tables)
    for name in {table.name for table in tables}:
        alike = [at for at, table in enumerate(tables) if table.name == name]
        if len(alike) > 1:
            paths = [path.resolve().parts if (path := tables[at].source) else () for at in alike]
            for at, ending in zip(alike, _endings(paths, name), strict=True):
                named[at] = replace(tables[at], name=ending)
    return named


def _endings(paths: Sequence[Sequence[str]], name: str) -> list[str]:
    for depth in range(1, min(map(len, paths)) + 1):
        endings = ["/".join(path[-depth:]) for path in paths]
        if len(set(endings)) == len(paths):
            return endings
    return [f"{name} ({number})" for number in range(1, len(paths) + 1)]

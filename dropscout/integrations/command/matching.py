"""Finding a metric's values in one line of a program's output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dropscout.errors import InputError

Role = Literal["validation", "unmarked", "best", "test", "train", "after_train"]
"""What the words around a value say of it. `after_train`: the line began with "train"."""

_SPLITS: dict[Role, str] = {
    "validation": "val|valid|validation|dev|eval|evaluation",
    "train": "train|training",
    "test": "test|testing",
}
_ANY_SPLIT = "|".join(f"(?P<{role}>{words})" for role, words in _SPLITS.items())
_SPLIT_IN_NAME = re.compile(rf"(?<![a-z])(?:{_ANY_SPLIT})(?![a-z])", re.IGNORECASE)
_SPLIT_IN_LINE = re.compile(rf"(?<![\w/.-])(?:{_ANY_SPLIT})(?![\w/-]|\.\w)", re.IGNORECASE)
_BEST = re.compile(
    rf"\b(best|min|max|lowest|highest|prev|previous)[ :]+(({_SPLITS['validation']}) +)?$", re.I
)
_HEADING = re.compile(
    rf"""(?<![\w/.-])(?:{_ANY_SPLIT})(?: \w+)?['"]?: *(?:\{{[^{{}}]*)?$""", re.IGNORECASE
)
_WITHIN_NAME = r"(?<![\w/.@-])"
_VALUE = r"""
    ['"]? [ \t]*+ (?: (?P<sign>[:=]) | [|│] | is\b | (?<=[ \t]) ) [ \t]*+
    (?: ['"] | (?:tensor|array|np\.float\d+) \( (?: \[ (?=[^,\s]*\]) )? )?
    (?P<number> [-+]? (?> (?:\d+(?:\.\d+)?|\.\d+) (?:e[-+]?\d+)? | nan | inf(?:inity)? ) )
    (?!\w) (?: (?P<comma>,\d+) | /(?P<total>\d++)(?![\w]|\.\d) )?
"""
LOOK_BACK = 200


@dataclass(frozen=True)
class Found:
    role: Role
    value: float


class Matcher:
    def __init__(self, metric: str) -> None:
        self._metric = metric
        split = _SPLIT_IN_NAME.search(metric)
        self._is_marked = split is not None
        self._own = _pattern(metric)
        self._others: dict[Role, re.Pattern[str]] = {}
        """The same metric on the other splits, as `test_loss` is to `val_loss`."""
        if split is None or split["validation"]:
            before, after = (metric[: split.start()], metric[split.end() :]) if split else ("", "")
            self._others = {
                role: _pattern(before + role + (after if split else f"_{metric}"))
                for role in ("train", "test")
            }
        words = re.findall(r"\w+", _SPLIT_IN_NAME.sub(" ", metric.replace("_", " ")))
        self._hint = max(words, key=len, default="").lower()
        spelt = r"[\W_]{1,2}".join([rf"(?:{_SPLITS['validation']})", *map(re.escape, words)])
        self._similar = re.compile(f"{_WITHIN_NAME}({spelt}){_VALUE}", re.IGNORECASE | re.VERBOSE)
        self._heading: tuple[int, str] | None = None
        """The indentation and the split of a line such as `"test": {`."""

    def respelt(self, line: str) -> str | None:
        """The line's own spelling of the metric, as `Val. Loss` is of `val_loss`."""
        found = self._similar.search(line)
        return found[1] if found and found[1].lower() != self._metric.lower() else None

    def find(self, line: str) -> list[Found]:
        """Takes each line in turn."""
        line = line if self._is_marked else self._under_heading(line)
        if self._hint not in line.lower():
            return []
        line = line.replace("\N{MINUS SIGN}", "-")
        found = [
            Found(self._role(line[max(0, start - LOOK_BACK) : start]), value)
            for start, value in self._values(self._own, line)
        ]
        for role, pattern in self._others.items():
            found += [Found(role, value) for _, value in self._values(pattern, line)]
        return found

    def _under_heading(self, line: str) -> str:
        indentation = len(line) - len(line.lstrip(" \t{"))
        if self._heading and indentation <= self._heading[0]:
            self._heading = None
        above = self._heading
        if heading := _HEADING.search(line[-LOOK_BACK:]):
            self._heading = indentation, next(role for role in _SPLITS if heading[role])
        return f"{above[1]} {line}" if above else line

    def _role(self, before: str) -> Role:
        if _BEST.search(before):
            return "best"
        if self._is_marked:
            return "validation"
        if not (splits := list(_SPLIT_IN_LINE.finditer(before))):
            return "unmarked"
        if splits[-1]["train"]:
            return "after_train" if re.search(r"\w", before[splits[-1].end() :]) else "train"
        return "test" if splits[-1]["test"] else "validation"

    def _values(self, pattern: re.Pattern[str], line: str) -> Iterator[tuple[int, float]]:
        for match in pattern.finditer(line):
            number = match["number"]
            is_whole = number.lstrip("+-").isdecimal()
            # As in "no better val_loss 3 times".
            if is_whole and not (match["sign"] or match["total"] or match["comma"]):
                continue
            if is_whole and match["comma"]:
                raise InputError(
                    f"model.metric: the command printed {match[0]}; it must print "
                    f"{self._metric} with a decimal point and no commas"
                )
            total = int(match["total"] or 1) if is_whole else 1
            yield match.start(), float(number) / (total or 1)


def _pattern(name: str) -> re.Pattern[str]:
    spelt = r"[\s:\]|]+".join(map(re.escape, name.split()))
    return re.compile(_WITHIN_NAME + spelt + _VALUE, re.IGNORECASE | re.VERBOSE)

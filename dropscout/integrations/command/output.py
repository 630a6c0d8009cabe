"""A program's output, read as a learning curve."""

import codecs
import re
from collections import defaultdict, deque
from dataclasses import dataclass

from dropscout.errors import InputError
from dropscout.integrations.command.matching import Matcher, Role

PREFERRED: tuple[Role, ...] = ("validation", "unmarked", "best", "test", "after_train")
"""The curve is that of the first role which the program prints."""
LAST_LINES, LONGEST_SHOWN, LONGEST_LINE = 12, 300, 2**20

_ENDING = re.compile(r"(\r*+\n|\r++(?!\Z))")
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1f]")
_EPOCH = re.compile(r"\bepoch\W{0,4}(\d{1,9})", re.IGNORECASE)


@dataclass(frozen=True)
class Point:
    step: int
    value: float
    train: float | None


@dataclass(frozen=True)
class _Printed:
    value: float
    epoch: int | None


class Output:
    """A progress bar redraws its line many times, so a line counts once, or once per epoch."""

    def __init__(self, metric: str) -> None:
        self.metric = metric
        self.curves: dict[Role, list[Point]] = defaultdict(list)
        self.last_lines: deque[str] = deque(maxlen=LAST_LINES)
        self._matcher = Matcher(metric)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = self._shown = ""
        self._is_redrawn = False
        self._in_line: dict[Role, _Printed] = {}
        self._train: float | None = None

    @property
    def role(self) -> Role | None:
        return next((role for role in PREFERRED if self.curves[role]), None)

    @property
    def test(self) -> float | None:
        printed = self.curves["test"]
        return printed[-1].value if printed and self.role != "test" else None

    @property
    def saw_training_score(self) -> bool:
        return self._train is not None

    def feed(self, chunk: bytes) -> str:
        """Returns the chunk as text."""
        text = self._decoder.decode(chunk)
        *parts, unfinished = _ENDING.split(self._unfinished + text)
        self._unfinished = unfinished[-LONGEST_LINE:]
        for part, ending in zip(parts[::2], parts[1::2], strict=True):
            self._is_redrawn |= not ending.endswith("\n")
            self._read(_CONTROL.sub("", part))
            if ending.endswith("\n"):
                self._end_line()
        return text

    def close(self) -> None:
        self.feed(b"\n")

    def _read(self, text: str) -> None:
        self._shown = text.strip() or self._shown
        if not (found := self._matcher.find(text)):
            return
        epoch = int(named[1]) if (named := _EPOCH.search(text)) else None
        if any(printed.epoch != epoch for printed in self._in_line.values()):
            self._add_points()
        values: dict[Role, float] = {}
        for each in found:
            differs = repr(values.get(each.role, each.value)) != repr(each.value)
            if differs and each.role in PREFERRED[:2] and not self._is_redrawn:
                raise InputError(
                    f"model.metric: one line has two values of {self.metric}; add the word "
                    f"before the one that is meant. The line: {text.strip()[:LONGEST_SHOWN]}"
                )
            values[each.role] = each.value
        self._in_line |= {role: _Printed(value, epoch) for role, value in values.items()}

    def _end_line(self) -> None:
        self._add_points()
        if self._shown:
            self.last_lines.append(self._shown[:LONGEST_SHOWN])
        self._shown, self._is_redrawn = "", False

    def _add_points(self) -> None:
        if train := self._in_line.pop("train", None) or self._in_line.get("after_train"):
            self._train = train.value
        for role, printed in self._in_line.items():
            curve = self.curves[role]
            if self._is_redrawn and curve and curve[-1].value == printed.value:
                continue
            # Epochs place a resumed program's points after its earlier ones.
            first = 1 if printed.epoch is None else 0
            step = max(curve[-1].step + 1 if curve else first, printed.epoch or 0)
            curve.append(Point(step, printed.value, None if role == "after_train" else self._train))
        self._in_line = {}

"""A program's output, read as a learning curve."""

import codecs
import re
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Self

from dropscout.errors import InputError
from dropscout.integrations.command.matching import Matcher, Role

PREFERRED: tuple[Role, ...] = ("validation", "unmarked", "best", "test", "after_train")
"""The curve is that of the first role which the program prints."""
LAST_LINES, LONGEST_SHOWN, LONGEST_LINE = 12, 300, 2**20

_ENDING = re.compile(r"(\r*+\n|\r++(?!\Z))")
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1f]")
_EPOCH = re.compile(r"\bepoch\W{0,4}(\d{1,9}+)(?!%|it\b)", re.IGNORECASE)
_FOLD = re.compile(r"(?<![\w/-])fold[ :=#'\"\[]{0,4}(\d{1,3}+)(?![.,]\d)", re.IGNORECASE)
_END_OF_BAR = re.compile(r"\[\d+:[\d:]+(?:<[\d:?]+)?, [^\[\]]{0,999}\]")
"""As tqdm writes it: `[00:01<00:09, 3.2it/s, loss=0.5]`."""


@dataclass(frozen=True)
class Point:
    step: int
    value: float
    train: float | None
    fold: int | None


@dataclass(frozen=True)
class _Printed:
    value: float
    epoch: int | None
    fold: int | None
    is_in_bar: bool

    def repeats(self, earlier: Self) -> bool:
        """As a summary does, or each process of a distributed training."""
        decimals = max(2, len(f"{self.value:.12f}".rstrip("0").partition(".")[2]))
        is_same_epoch = earlier.epoch is not None and self.epoch in (None, earlier.epoch)
        is_same_run = is_same_epoch and self.fold == earlier.fold
        return is_same_run and self.value == round(earlier.value, decimals)


class _Series:
    def __init__(self) -> None:
        self.points: list[Point] = []
        self._last: _Printed | None = None

    def add(self, printed: _Printed, train: float | None, is_redrawn: bool) -> None:
        last = self._last
        if last and (printed.repeats(last) or (is_redrawn and printed.value == last.value)):
            return
        # Epochs place a resumed program's points after its earlier ones.
        first = 1 if printed.epoch is None else 0
        step = max(self.points[-1].step + 1 if last else first, printed.epoch or 0)
        self.points.append(Point(step, printed.value, train, printed.fold))
        self._last = printed


class Output:
    """A progress bar redraws its line many times, so a line counts once, or once per epoch."""

    def __init__(self, metric: str) -> None:
        self.metric = metric
        self._all: dict[Role, _Series] = defaultdict(_Series)
        self._outside_bars: dict[Role, _Series] = defaultdict(_Series)
        self.last_lines: deque[str] = deque(maxlen=LAST_LINES)
        self._matcher = Matcher(metric)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = self._shown = ""
        self._is_redrawn = False
        self._in_line: dict[Role, _Printed] = {}
        self._train: float | None = None
        self._fold: int | None = None
        self.redrawn: set[Role] = set()
        """Those of which a progress bar has replaced a value by another, within one epoch."""

    def curve(self, role: Role) -> list[Point]:
        """A bar may show a batch's value, so it counts only where lines of text give no curve."""
        printed = self._outside_bars[role].points
        return printed if len(printed) > 1 else self._all[role].points

    @property
    def role(self) -> Role | None:
        return next((role for role in PREFERRED if self.curve(role)), None)

    @property
    def test(self) -> float | None:
        printed = self.curve("test")
        return printed[-1].value if printed and self.role != "test" else None

    @property
    def saw_training_score(self) -> bool:
        return self._train is not None

    @property
    def respelt(self) -> str | None:
        return next(filter(None, map(self._matcher.respelt, self.last_lines)), None)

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
            elif part.isspace() and not self._in_line:
                # A bar has erased itself.
                self._is_redrawn = False
        return text

    def close(self) -> None:
        self.feed(b"\n")

    def _read(self, text: str) -> None:
        self._shown = text.strip() or self._shown
        self._fold = int(named[1]) if (named := _FOLD.search(text)) else self._fold
        if bar := _END_OF_BAR.search(text):
            self._read_values(text[: bar.end()], is_in_bar=True)
            # What a program prints while its bar is drawn lands on the bar's line.
            text = text[bar.end() :]
            self._is_redrawn &= not text.strip()
        self._read_values(text, is_in_bar=False)

    def _read_values(self, text: str, *, is_in_bar: bool) -> None:
        if not (found := self._matcher.find(text)):
            return
        epoch = int(named[1]) if (named := _EPOCH.search(text)) else None
        if any(printed.epoch != epoch for printed in self._in_line.values()):
            self._add_points()
        values: dict[Role, float] = {}
        for each in found:
            differs = repr(values.get(each.role, each.value)) != repr(each.value)
            if differs and each.role in PREFERRED[:2] and not (self._is_redrawn or is_in_bar):
                raise InputError(
                    f"model.metric: one line has two values of {self.metric}; add the word "
                    f"before the one that is meant. The line: {text.strip()[:LONGEST_SHOWN]}"
                )
            values[each.role] = each.value
        self.redrawn |= {
            r for r, old in self._in_line.items() if values.get(r, old.value) != old.value
        }
        for role, value in values.items():
            self._in_line[role] = _Printed(value, epoch, self._fold, is_in_bar)

    def _end_line(self) -> None:
        self._add_points()
        if self._shown:
            self.last_lines.append(self._shown[:LONGEST_SHOWN])
        self._shown, self._is_redrawn = "", False

    def _add_points(self) -> None:
        if train := self._in_line.pop("train", None) or self._in_line.get("after_train"):
            self._train = train.value
        for role, printed in self._in_line.items():
            before = None if role == "after_train" else self._train
            self._all[role].add(printed, before, self._is_redrawn)
            if not printed.is_in_bar:
                self._outside_bars[role].add(printed, before, self._is_redrawn)
        self._in_line = {}

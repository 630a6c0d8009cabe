"""Which columns hold the premise, the hypothesis and the label. A single text is a premise."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dropscout.errors import InputError

SENTENCE_COLUMNS = (
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),  # SNLI, MultiNLI, RTE, WNLI
    ("sentence_A", "sentence_B"),  # SICK
    ("question1", "question2"),  # QQP
    ("question", "sentence"),  # QNLI
    ("#1 String", "#2 String"),  # MRPC
    ("text1", "text2"),
)
TEXT_COLUMNS = ("sentence", "text", "review", "tweet", "content", "document")
LABEL_COLUMNS = (
    "gold_label",
    "entailment_judgment",
    "entailment_label",
    "is_duplicate",
    "label",
    "labels",
    "Quality",
    "sentiment",
)


class Row(NamedTuple):
    """Values as the file has them; None for a column that it lacks."""

    number: int
    premise: Any
    hypothesis: Any
    label: Any
    premise_parse: Any = None
    hypothesis_parse: Any = None


@dataclass
class Table:
    origin: str
    """How an error names it: the key in `[data]` and the file."""
    unit: str
    """What a row's number counts: `line` or `row`."""
    rows: list[Row]
    columns: Sequence[str] = ()
    class_names: Sequence[str] = ()
    """The meaning of integer labels, where the format stores it."""
    notices: list[str] = field(default_factory=list)

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.origin}, {self.unit} {row.number}: {cause}")


Layout = tuple[int | None, ...]
"""The position of each of a `Row`'s values."""


@dataclass(frozen=True)
class Selection:
    """What to take from a file."""

    columns: Mapping[str, str | int]
    parses: bool = False

    def find(self, names: Sequence[str]) -> Layout | None:
        """None if the sentences are not among these columns. The label may be missing."""
        plain = [plain_name(name) for name in names]

        def position(wanted: str | int) -> int | None:
            if isinstance(wanted, int):
                return wanted if wanted < len(names) else None
            if wanted in names:
                return names.index(wanted)
            return plain.index(plain_name(wanted)) if plain_name(wanted) in plain else None

        labels = [self.columns["label"]] if "label" in self.columns else LABEL_COLUMNS
        label = next((found for found in map(position, labels) if found is not None), None)
        if "text" in self.columns:
            text = position(self.columns["text"])
            return None if text is None else (text, None, label)
        for usual_premise, usual_hypothesis in SENTENCE_COLUMNS:
            premise = position(self.columns.get("premise", usual_premise))
            hypothesis = position(self.columns.get("hypothesis", usual_hypothesis))
            if premise is not None and hypothesis is not None:
                parses = [position(f"{names[at]}_parse") for at in (premise, hypothesis)]
                return (premise, hypothesis, label, *(parses if self.parses else ()))
        # One word alone on a line is more likely a title than a header.
        if len(names) < 2 or self.columns.keys() & {"premise", "hypothesis"}:
            return None
        text = next((found for found in map(position, TEXT_COLUMNS) if found is not None), None)
        return None if text is None else (text, None, label)

    def is_single(self, names: Sequence[str]) -> bool:
        layout = self.find(names)
        return "text" in self.columns or (layout is not None and layout[1] is None)

    def require(self, names: Sequence[str], origin: str) -> Layout:
        layout = self.find(names)
        if layout is None:
            raise self.unrecognised(names, origin)
        used = [at for at in layout if at is not None]
        for at in used:
            if names.count(names[at]) > 1 or used.count(at) > 1:
                raise InputError(f"{origin}: the column {names[at]!r} appears or is used twice")
        return layout

    def unrecognised(self, names: Sequence[str], origin: str) -> InputError:
        found = f"the columns are {listed(names)}"
        if self.columns:
            return InputError(f"{origin}: data.columns is {dict(self.columns)}, but {found}")
        return InputError(
            f"{origin}: no column of sentences is recognised: {found}; set data.columns = "
            '{ premise = "...", hypothesis = "...", label = "..." }, or for single sentences '
            '{ text = "...", label = "..." } (positions from 0 if there is no header)'
        )


def pick(layout: Layout, number: int, values: Sequence[Any]) -> Row:
    return Row(number, *[None if at is None else values[at] for at in layout])


def plain_name(name: str) -> str:
    """`Gold Label` and `gold_label` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:20])
    return f"{shown}, ..." if len(names) > 20 else shown or "none"

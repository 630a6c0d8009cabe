"""From labels as files spell them to one list of classes."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from dropscout.data.layouts import Row, Table, listed
from dropscout.errors import InputError
from dropscout.spaces.data_section import MAX_CLASSES

NLI_CLASSES = ("entailment", "neutral", "contradiction", "not_entailment")
SYNONYMS = {
    "entails": "entailment",
    "contradicts": "contradiction",
    "contradictory": "contradiction",
    "not entailment": "not_entailment",
}
NO_LABEL = ("", "-", "-1", "hidden", "nan", "na", "n/a", "#n/a", "null")
INTEGER = re.compile(r"-?\d+")
NUMBER = re.compile(r"[-+]?\d{0,15}[.,]?\d{1,20}(e[-+]?\d{1,2})?")


def class_name(value: object) -> str:
    """One spelling per class: `ENTAILS` is `entailment`, and `1.0` is `1`."""
    text = "" if value is None else unicodedata.normalize("NFKC", str(value))
    text = " ".join(text.casefold().split())
    if NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return SYNONYMS.get(text, text)


def is_usual_label(value: object) -> bool:
    return class_name(value) in (*NLI_CLASSES, "-")


def name_labels(table: Table, declared: Sequence[str]) -> list[str | None]:
    """Each row's class, or None where it has no label."""
    known = [class_name(name) for name in declared]
    if len(set(known) - {""}) < len(known):
        raise InputError(f"data.labels: {listed(declared)} repeats a class or has an empty name")
    # Where the declared names are themselves integers, a label is a name and not an index.
    numbered = any(INTEGER.fullmatch(name) for name in known)
    by_integer = [class_name(name) for name in table.class_names] or known

    def name_of(row: Row) -> str | None:
        if isinstance(row.label, list | dict):
            raise table.error(row, "the label must be one name or integer")
        name = class_name(row.label)
        if name in NO_LABEL and name not in known:
            return None
        if NUMBER.fullmatch(name) and not INTEGER.fullmatch(name) and name not in known:
            raise table.error(row, f"the label {row.label!r} is a score, not a class")
        if by_integer and INTEGER.fullmatch(name) and (table.class_names or not numbered):
            if not 0 <= int(name) < len(by_integer):
                raise table.error(row, f"the label {name} is no index of {listed(by_integer)}")
            name = by_integer[int(name)]
        if known and name not in known:
            raise table.error(row, f"the label {name!r} is not in data.labels: {listed(known)}")
        return name

    by_spelling: dict[str, str | None] = {}
    classes: set[str | None] = {None}
    names = []
    for row in table.rows:
        spelling = repr(row.label)
        if spelling not in by_spelling:
            by_spelling[spelling] = name_of(row)
            classes.add(by_spelling[spelling])
            if len(classes) - 1 > MAX_CLASSES:
                raise table.error(row, f"over {MAX_CLASSES:,} classes; is this the label column?")
        names.append(by_spelling[spelling])
    return names


def list_classes(
    tables: Mapping[str, Table], names: Mapping[str, Sequence[str | None]], declared: Sequence[str]
) -> tuple[str, ...]:
    """The classes in the order of their integers. Refuses labels that would need a guess."""
    first_rows = [
        (name, split, tables[split].rows[labels.index(name)])
        for split, labels in names.items()
        for name in dict.fromkeys(labels)
        if name is not None
    ]
    trained = {name for name, split, _ in first_rows if split == "train"}
    stored = [class_name(name) for name in declared or tables["train"].class_names]
    classes = stored or sorted(trained, key=_usual_order)
    is_nli = not stored and len(trained.intersection(NLI_CLASSES)) > 1
    example = first_rows[0][0]
    for name, split, row in first_rows:
        if not declared and bool(INTEGER.fullmatch(name)) != bool(INTEGER.fullmatch(example)):
            raise tables[split].error(
                row,
                f"labels mix names and integers ({name!r} here, {example!r} in data.train); "
                "list the names in the order of their integers in data.labels",
            )
        if name not in classes or (is_nli and name not in NLI_CLASSES):
            usual = [known for known in classes if not is_nli or known in NLI_CLASSES]
            raise tables[split].error(
                row,
                f"the label {name!r} is none of the training classes {listed(usual)}; "
                "correct it, or list every class in data.labels",
            )
    if len(trained) < 2:
        raise InputError(
            f"{tables['train'].origin}: every labelled pair is {example!r}, and two classes are "
            "needed; if -1 is a class, list it in data.labels"
        )
    return tuple(classes)


def _usual_order(name: str) -> tuple[int, str]:
    if INTEGER.fullmatch(name):
        return int(name), ""
    return NLI_CLASSES.index(name) if name in NLI_CLASSES else len(NLI_CLASSES), name

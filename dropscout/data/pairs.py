"""From rows as read to labelled splits, with an account of every row."""

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropscout.data.labels import class_name, list_classes, name_labels
from dropscout.data.layouts import Row, Table, listed
from dropscout.data.readers import is_text
from dropscout.data.summary import DataSummary, SplitSummary
from dropscout.data.tokens import LEAF
from dropscout.errors import InputError

MAX_SENTENCE_CHARACTERS = 10_000
MAX_SINGLE_CHARACTERS = 100_000
"""A single text may be a whole review or article."""
VALIDATION_SHARE = 0.1
MAX_VALIDATION_CUT = 10_000
CUT_SEED = 0


@dataclass(frozen=True)
class Pairs:
    """One split as text. Labels index `DataSummary.labels`. Single texts have empty hypotheses."""

    premises: list[str]
    hypotheses: list[str]
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)


def prepare_splits(
    tables: Mapping[str, Table], declared: Sequence[str], single: bool = False
) -> tuple[dict[str, list[Row]], DataSummary]:
    """Rows with clean sentences and integer labels. Parses are kept only if every row has them."""
    noun = "text" if single else "pair"
    for table in tables.values():
        if not table.rows:
            raise InputError(f"{table.origin}: there are no rows")
    notices = [f"{split}: {text}." for split, table in tables.items() for text in table.notices]
    names = {split: name_labels(table, declared) for split, table in tables.items()}
    if "test" in names and not any(names["test"]):
        del names["test"]
        notices.append("The test split has no labels and is ignored.")
    for split, labels in names.items():
        if not any(labels):
            columns = tables[split].columns
            advice = f"; name one of {listed(columns)} as label in data.columns" if columns else ""
            raise InputError(f"{tables[split].origin}: no row has a label{advice}")
    classes = list_classes(tables, names, declared)

    splits, dropped = {}, {}
    for split, labels in names.items():
        splits[split], reasons = _usable_rows(tables[split], labels, classes, single)
        dropped[split] = len(labels) - len(splits[split])
        notices += [f"{split}: dropped {count:,} {noun}(s) {why}." for count, why in reasons]
    if "validation" not in splits:
        train, validation = _cut_validation(splits.pop("train"), tables["train"].origin)
        splits = {"train": train, "validation": validation, **splits}
        notices.append(
            f"There is no validation split, so {len(validation):,} training {noun}s were set "
            f"aside for it (seed {CUT_SEED})."
        )
    if not all(r.premise_parse and r.hypothesis_parse for rows in splits.values() for r in rows):
        splits = {split: [Row(*row[:4]) for row in rows] for split, rows in splits.items()}

    commonest = Counter(row.label for row in splits["train"]).most_common(1)[0][0]
    validation = splits["validation"]
    return splits, DataSummary(
        {split: SplitSummary(len(rows), dropped.get(split, 0)) for split, rows in splits.items()},
        {split: _hash(rows, classes) for split, rows in splits.items()},
        classes,
        sum(row.label == commonest for row in validation) / len(validation),
        (*notices, *_overlaps(splits, noun)),
    )


def _usable_rows(
    table: Table, labels: Sequence[str | None], classes: Sequence[str], single: bool
) -> tuple[list[Row], list[tuple[int, str]]]:
    """The rows that are kept, and how many were dropped for each reason."""
    limit = MAX_SINGLE_CHARACTERS if single else MAX_SENTENCE_CHARACTERS
    index = {name: position for position, name in enumerate(classes)}
    kept = []
    lost: dict[str, list[int]] = {}
    for row, label in zip(table.rows, labels, strict=True):
        premise = _sentence(row.premise, row, table, limit)
        hypothesis = "" if single else _sentence(row.hypothesis, row, table, limit)
        if label is None:
            lost.setdefault(_why_unlabelled(row, table), []).append(row.number)
        elif not (premise and (hypothesis or single)):
            lost.setdefault("with an empty sentence", []).append(row.number)
        else:
            parses = [_parse(value, row, table) for value in row[4:] if value]
            kept.append(Row(row.number, premise, hypothesis, index[label], *parses))
    if not kept:
        raise InputError(f"{table.origin}: every labelled row has an empty sentence")
    return kept, [
        (len(numbers), f"{reason}, first at {table.unit} {numbers[0]}")
        for reason, numbers in lost.items()
    ]


def _why_unlabelled(row: Row, table: Table) -> str:
    name = class_name(row.label)
    if name in ("-1", "na", "n/a", "null") and not table.class_names:
        return f"labelled {name!r} (if that is a class, list it in data.labels)"
    return "without a gold label"


def _sentence(value: Any, row: Row, table: Table, limit: int) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or not is_text(value):
        raise table.error(row, f"a sentence must be text, not {ascii(value)[:60]}")
    if len(value) > limit:
        raise table.error(row, f"a sentence has {len(value):,} characters; the limit is {limit:,}")
    return unicodedata.normalize("NFC", value).strip()


def _parse(value: Any, row: Row, table: Table) -> str:
    if not isinstance(value, str) or not is_text(value) or not LEAF.search(value):
        raise table.error(row, f"not a Penn Treebank parse: {ascii(value)[:60]}")
    return value


def _cut_validation(rows: Sequence[Row], origin: str) -> tuple[list[Row], list[Row]]:
    """Pairs that share a premise stay together, as in SNLI's own splits, unless they are many."""
    size = min(int(len(rows) * VALIDATION_SHARE), MAX_VALIDATION_CUT)
    if size == 0:
        raise InputError(
            f"{origin}: {len(rows)} rows are too few to set some aside; give data.validation"
        )
    counts = Counter(row.premise for row in rows)
    groups: dict[str, list[int]] = {}
    for position, row in enumerate(rows):
        key = row.premise if counts[row.premise] <= size else f"{position}\0"
        groups.setdefault(key, []).append(position)
    chosen: set[int] = set()
    # Unlike a library's shuffle, a hash orders them alike in every version.
    for key in sorted(groups, key=lambda key: hashlib.sha256(f"{CUT_SEED}{key}".encode()).digest()):
        if len(chosen) >= size:
            break
        chosen.update(groups[key])
    train = [row for position, row in enumerate(rows) if position not in chosen]
    return train, [rows[position] for position in sorted(chosen)]


def _overlaps(splits: Mapping[str, Sequence[Row]], noun: str) -> Iterable[str]:
    earlier: dict[str, set[tuple[str, str]]] = {}
    for split, rows in splits.items():
        pairs = [(row.premise.casefold(), row.hypothesis.casefold()) for row in rows]
        for other, seen in earlier.items():
            if shared := sum(pair in seen for pair in pairs):
                yield f"{split}: {shared:,} {noun}(s) are also in {other}, and are kept."
        earlier[split] = set(pairs)


def _hash(rows: Sequence[Row], classes: Sequence[str]) -> str:
    result = hashlib.sha256(json.dumps(classes).encode())
    for start in range(0, len(rows), 10_000):
        result.update(json.dumps([row[1:] for row in rows[start : start + 10_000]]).encode())
    return result.hexdigest()

"""CSV and TSV, as corpora are published and as spreadsheets save them."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice

from dropscout.data.fields import (
    DELIMITERS,
    Header,
    Record,
    possible_headers,
    stripped,
    tsv_records,
)
from dropscout.data.labels import is_usual_label
from dropscout.data.layouts import Layout, Selection, Table, pick, plain_name
from dropscout.errors import InputError
from dropscout.spaces.data_section import PAIR_ROLES

HEADER_SEARCH_LINES = 30


def read_delimited(lines: Sequence[str], selection: Selection, origin: str) -> Table:
    delimiter, start, names = _find_start(lines, selection, origin)
    table = Table(origin, "line", [], names)
    layout = selection.require(names, origin) if names else _positions(selection)
    if skipped := sum(1 for line in lines[:start] if line.strip().strip(DELIMITERS)):
        table.notices.append(f"skipped {skipped} line(s) above the table")
    records = (
        tsv_records(lines, start) if delimiter == "\t" else _csv(lines, start, delimiter, table)
    )
    width = len(names)
    needed = max(at for at in layout if at is not None) + 1
    # GLUE's SNLI and MultiNLI have one to five annotators' labels, and then the gold label.
    plain = [plain_name(name) for name in names]
    annotators = plain.index("label1") if "label1" in plain and plain[-1] == "goldlabel" else None
    headers = 0
    for number, fields in records:
        if not any(map(str.strip, fields)):
            continue
        if names and fields[0].strip() == names[0] and stripped(fields) == names:
            headers += 1
            continue
        width = width or max(needed, len(stripped(fields)))
        if annotators is not None and len(fields) != width and len(fields) > annotators + 1:
            last = fields[-1] if len(fields) < width else stripped(fields)[-1]
            fields = [*(fields + [""] * width)[: width - 1], last]
        if len(fields) < needed or any(map(str.strip, fields[width:])):
            raise InputError(
                f"{origin}, line {number}: {len(fields)} field(s) where {width} are expected; "
                f"look for a missing or stray {delimiter!r}, or a line break within a sentence"
            )
        table.rows.append(pick(layout, number, fields))
    if headers > 1:
        table.notices.append(f"skipped {headers - 1} repeat(s) of the header")
    if not names:
        _skip_unnamed_header(table)
    return table


def _find_start(lines: Sequence[str], selection: Selection, origin: str) -> Header:
    """A table without a header has no names, and starts at its first row."""
    head = islice((item for item in enumerate(lines) if item[1].strip()), HEADER_SEARCH_LINES)
    candidates = list(possible_headers(head))
    by_name = any(isinstance(column, str) for column in selection.columns.values())
    by_position = bool(selection.columns) and not by_name
    if not by_position:
        for candidate in candidates:
            if selection.find(candidate.names):
                return candidate
    if not by_name:
        needed = max(at or 0 for at in _positions(selection)) + 1
        for delimiter in DELIMITERS:
            rows = [(index, fields) for used, index, fields in candidates if used == delimiter]
            wide = [(index, fields) for index, fields in rows if len(fields) >= needed]
            # SciTail has no header: premise, hypothesis, label.
            like_scitail = wide and len(wide[0][1]) == 3 and is_usual_label(wide[0][1][2])
            if like_scitail or (by_position and 2 * len(wide) > len(rows)):
                return Header(delimiter, wide[0][0], [])
    likeliest = max(DELIMITERS, key=lambda d: sum(c[0] == d and len(c[2]) > 1 for c in candidates))
    header = max((c[2] for c in candidates if c[0] == likeliest), key=len)
    raise selection.unrecognised(header, origin)


def _positions(selection: Selection) -> Layout:
    given = {role: int(position) for role, position in selection.columns.items()}
    if "text" in given:
        return given["text"], None, given.get("label", 0 if given["text"] else 1)
    return tuple(given.get(role, usual) for usual, role in enumerate(PAIR_ROLES))


def _skip_unnamed_header(table: Table) -> None:
    """Columns given by position may still have a header, whose label no other row shares."""
    first, *others = table.rows
    if others and not is_usual_label(first.label) and all(first.label != r.label for r in others):
        table.rows = others
        table.notices.append(f"took line {first.number} for a header")


def _csv(lines: Sequence[str], start: int, delimiter: str, table: Table) -> Iterator[Record]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 1
    spanning = []
    try:
        for fields in reader:
            yield number, fields
            if start + reader.line_num > number:
                spanning.append(number)
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{table.origin}, line {number}: a quoted field is not closed properly ({error})"
        ) from error
    if spanning:
        # Two stray quotation marks would look just like this, and join the rows between them.
        table.notices.append(
            f"{len(spanning)} row(s) have a line break within quotes, first at line {spanning[0]}"
        )

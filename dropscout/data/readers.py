"""One split's rows from a file, whose format is told by its content."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from dropscout.data.delimited import read_delimited
from dropscout.data.downloads import brief
from dropscout.data.layouts import Layout, Row, Selection, Table, pick
from dropscout.data.sources import Source
from dropscout.errors import InputError

# Numbers stay as typed, and NaN is how pandas writes a missing value.
JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
# How zip and .xlsx, .xls, gzip, bzip2 and xz files begin.
PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"BZh9", b"\xfd7zXZ")


def read_table(source: Source, selection: Selection) -> Table:
    origin = str(source)
    with source.open() as stream:
        if stream.peek(4).startswith(b"PAR1"):
            return _read_parquet(stream.read(), selection, origin)
        if stream.peek(4).startswith(PACKED):
            raise InputError(
                f"{origin}: this is a workbook or is compressed; save a sheet as CSV in UTF-8, and "
                "end a compressed file's name in .gz, .bz2, .xz or .zip"
            )
        lines = _decoded(stream, origin)
        head = []
        for line in lines:
            head.append(line)
            if line.strip():
                break
        else:
            raise InputError(f"{origin}: the file is empty")
        first, everything = head[-1].lstrip(), chain(head, lines)
        if first.startswith("{"):
            numbered = ((n, line) for n, line in enumerate(everything, 1) if line.strip())
            records = ((n, _parse_json(line.strip(), n, origin)) for n, line in numbered)
            return _read_records(records, selection, Table(origin, "line", []))
        if "".join(first[:100].split())[:2] in ("[", "[{", "[]"):
            items = enumerate(_parse_json("".join(everything), 1, origin), 1)
            return _read_records(items, selection, Table(origin, "row", []))
        return read_delimited(list(everything), selection, origin)


def read_arrow(arrow: Any, selection: Selection, origin: str) -> Table:
    """From a `pyarrow.Table`, with the class names that `datasets` stores in its schema."""
    names = arrow.column_names
    layout = selection.require(names, origin)
    columns = [[None] * len(arrow) if at is None else arrow[at].to_pylist() for at in layout]
    rows = [Row(number, *values) for number, values in enumerate(zip(*columns, strict=True), 1)]
    stored = json.loads((arrow.schema.metadata or {}).get(b"huggingface", "{}"))
    features = stored.get("info", {}).get("features", {})
    label = {} if layout[2] is None else features.get(names[layout[2]], {})
    return Table(origin, "row", rows, names, label.get("names", ()))


def _read_parquet(content: bytes, selection: Selection, origin: str) -> Table:
    import pyarrow.parquet

    try:
        arrow = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read()
        arrow.validate(full=True)
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        raise InputError(f"{origin}: not a whole Parquet file ({brief(error)})") from error
    return read_arrow(arrow, selection, origin)


def _decoded(stream: io.BufferedReader, origin: str) -> Iterator[str]:
    # Bad bytes are let through as surrogates so that the error can name their line.
    with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as text:
        for number, line in enumerate(text, 1):
            if not is_text(line):
                raise InputError(f"{origin}, line {number}: not UTF-8 text; save it as UTF-8")
            yield line


def is_text(text: str) -> bool:
    return "\0" not in text and (text.isascii() or text.encode(errors="ignore").decode() == text)


def _parse_json(text: str, first_line: int, origin: str) -> Any:
    try:
        return JSON.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(
            f"{origin}, line {line}: not valid JSON ({error.msg}, column {error.colno}); "
            "expected one object per line, or one list of objects"
        ) from error


def _read_records(records: Iterable[tuple[int, Any]], selection: Selection, table: Table) -> Table:
    layouts: dict[Sequence[str], Layout] = {}
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{table.origin}, {table.unit} {number}: not a JSON object")
        names = tuple(record)
        if names not in layouts:
            layouts[names] = selection.require(names, f"{table.origin}, {table.unit} {number}")
            table.columns = table.columns or names
        table.rows.append(pick(layouts[names], number, list(record.values())))
    return table

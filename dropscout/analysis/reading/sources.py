"""Where a table comes from: a delimited file, a folder of Ray Tune's, or a data frame."""

import ast
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from dropscout.analysis.reading.sheet import Sheet, unescape_formula
from dropscout.data.fields import Header, possible_headers
from dropscout.errors import InputError

_FIRST_LINES, _MOST_HEADERS = 4, 20
_NUMBER = re.compile(r"[-+\d.,%\s]*|.*[{}].*")
_NESTED = ("config", "summary")
"""W&B's API gives each run's settings and results as two dicts."""


def is_tune_folder(folder: Path) -> bool:
    return any(folder.glob("*/result.json")) and any(folder.glob("*/params.json"))


def read_sheet(source: Path | pd.DataFrame, known: Collection[str]) -> Sheet:
    """`known` are columns that the user has named, which help to find the header."""
    if isinstance(source, pd.DataFrame):
        sheet = Sheet("the table", source.rename(columns=str).reset_index(drop=True))
    else:
        sheet = _tune_folder(source) if source.is_dir() else _delimited(source, known)
    if not all(list(sheet.frame.columns).count(name) == 1 for name in _NESTED):
        return sheet
    nested = [{name: _mapping(sheet, row, name) for name in _NESTED} for row in sheet.frame.index]
    flat = pd.json_normalize(nested).set_axis(sheet.frame.index)
    return replace(sheet, frame=sheet.frame.drop(columns=list(_NESTED)).join(flat))


def _mapping(sheet: Sheet, row: Any, column: str) -> Any:
    cell = sheet.frame.at[row, column]
    if not isinstance(cell, str) or not cell.startswith("{"):
        return dict(cell) if isinstance(cell, Mapping) else cell
    try:
        return ast.literal_eval(re.sub(r"(?<=: )(nan|-?inf)\b", r"'\1'", cell))
    except ValueError, SyntaxError:
        raise sheet.error(row, f"{column} is not a Python dict of plain values") from None


def _tune_folder(folder: Path) -> Sheet:
    """Each trial's last result, by which Tune ranks too."""
    trials = {}
    for path in sorted(folder.glob("*/params.json")):
        results = path.with_name("result.json")
        try:
            config = json.loads(path.read_bytes())
            # What follows the last line break is still being written.
            lines = results.read_bytes().split(b"\n")[:-1] if results.exists() else []
            last = json.loads(lines[-1]) if lines else {}
        except ValueError as error:
            raise InputError(f"cannot read Ray Tune's trial {path.parent}: {error}") from error
        state = "failed" if path.with_name("error.txt").exists() else "complete"
        trials[path.parent.name] = {**last, "config": config, "state": state}
    frame = pd.json_normalize(list(trials.values()), sep="/").set_axis(list(trials))
    return Sheet(str(folder), frame, "trial")


def _header(path: Path, lines: Sequence[str], known: Collection[str]) -> Header:
    """Of the first lines and those that mention a rate, the one with most names, unlike a title."""
    mention = re.compile("|".join(["drop", "keep", *map(re.escape, known)]), re.IGNORECASE)
    first = list(islice((item for item in enumerate(lines) if item[1].strip()), _FIRST_LINES))
    if not first:
        raise InputError(f"{path} is empty")
    likely = islice((item for item in enumerate(lines) if mention.search(item[1])), _MOST_HEADERS)
    return max(
        possible_headers(sorted({*first, *likely})),
        key=lambda header: (
            sum(not _NUMBER.fullmatch(name) for name in header.names),
            any(map(mention.search, header.names)),
        ),
    )


def _delimited(path: Path, known: Collection[str]) -> Sheet:
    try:
        content = path.read_bytes()
        text = (gzip.decompress(content) if path.suffix.lower() == ".gz" else content).decode(
            "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    delimiter, above, _ = _header(path, lines, known)
    try:
        frame = pd.read_csv(
            io.StringIO("\n" * above + "\n".join(lines[above:])),
            sep=delimiter,
            skiprows=above,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{path}: {str(error).strip().rpartition('error: ')[2]}") from error
    frame.index += above + 1
    header = [unescape_formula(name.strip()) for name in frame.iloc[0]]
    rows = frame.iloc[1:].set_axis(header, axis="columns")
    blank = rows.index
    for position in range(len(header)):
        blank = blank[rows.iloc[:, position].loc[blank].str.strip() == ""]
    return Sheet(str(path), rows.drop(blank), "line")

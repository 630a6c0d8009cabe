"""Reading a stored header as today's format, in the place where its folder is today."""

import shlex
from functools import partial
from itertools import pairwise
from pathlib import Path

from dropscout.search.record.schema import FORMAT, Header, Json
from dropscout.spaces.paths import moved, with_paths
from dropscout.spaces.study import CODE_KEYS


def read_header(stored: Json, folder: Path) -> Header:
    """Only the next `run` writes the result back."""
    header = Header.model_validate(stored)
    if header.format == 1:
        header = _from_format_1(header)
    follow = partial(moved, before=header.folder, folder=folder)
    study, effective = with_paths(header.study, follow), with_paths(header.effective, follow)
    identity = header.identity | {"model.name": study["model"].get("name")}
    return header.model_copy(update={"study": study, "effective": effective, "identity": identity})


def _from_format_1(header: Header) -> Header:
    """It switched off the dropout that a study did not list, and maximised whatever the metric."""
    implied = {"dropout.others": "off"}
    if header.study["model"].get("factory") and "kinds" not in header.study.get("dropout", {}):
        # A new study chooses alpha dropout after SELU.
        implied["dropout.kinds"] = "standard"
    given = header.study.get("search", {})
    if header.study["model"].get("objective") and "direction" not in given:
        implied["search.direction"] = "maximize"
    hashes = [f"{table}.{key}" for table, key in CODE_KEYS]
    identity = {key: value for key, value in header.identity.items() if key not in hashes}
    words = pairwise(shlex.split(header.command or ""))
    return header.model_copy(
        update={
            "format": FORMAT,
            "identity": identity | {"dropout.others": "off"},
            "study": _with_keys(header.study, implied),
            "effective": _with_keys(header.effective, implied),
            "implied": implied,
            "overrides": [text.partition("=")[0] for flag, text in words if flag == "--set"],
        }
    )


def _with_keys(tables: Json, values: Json) -> Json:
    for name, value in values.items():
        table, key = name.split(".")
        tables = tables | {table: tables.get(table, {}) | {key: value}}
    return tables

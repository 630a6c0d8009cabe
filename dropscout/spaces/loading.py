"""Reading a study from a TOML file or a preset, and applying overrides."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.data_section import SOURCES, USED_WITH
from dropscout.spaces.presets import presets
from dropscout.spaces.sections import MODEL_SOURCES
from dropscout.spaces.study import SECTIONS, Study, Tables, anchor_paths, unknown_key

BARE_TEXT = re.compile(r"(?!true|false|inf|nan)(?:[^\W\d]|[./~])(?:.*\S)?")

# The keys of its table that an override removes, so that a preset can be pointed elsewhere.
REPLACES = {
    **{
        f"data.{source}": (
            *SOURCES,
            "config",
            "splits",
            *(key for key, users in USED_WITH.items() if source not in users),
        )
        for source in SOURCES
    },
    **{f"model.{source}": (*MODEL_SOURCES, "env", "directory") for source in MODEL_SOURCES},
    "model.command": MODEL_SOURCES,
    "dropout.sites": ("placements",),
    "dropout.design": ("placements",),
    "dropout.placements": ("design",),
}


def load_study(
    source: Study | str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> Study:
    """`overrides` maps `table.key` to a value, or to None to remove the key."""
    tables = source.given() if isinstance(source, Study) else _read(study_file(source))
    overrides = overrides or {}
    for key, value in overrides.items():
        _check_key(key)
        for replaced in REPLACES.get(key, ()) if value is not None else ():
            tables = _with_key(tables, [key.partition(".")[0], replaced], None, key)
    for key, value in overrides.items():
        tables = _with_key(tables, key.split(".", 2), value, key)
    return Study(**tables)


def study_file(source: str | os.PathLike[str]) -> Path:
    if Path(source).is_file():
        return Path(source)
    if str(source) in presets():
        return presets()[str(source)]
    raise InputError(
        f"{source} is no study file, and an {unknown_name('preset', source, presets())}"
    )


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Reads `table.key=value`. The value is TOML or else a string; no value removes the key."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment}: expected table.key=value")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"] if text else None
        except tomllib.TOMLDecodeError:
            if text[0] in "[{":
                example = """'dropout.sites=["embedding", "mlp"]'"""
                raise InputError(
                    f"--set {key}: {text} is not TOML; write it like {example}"
                ) from None
            overrides[key] = text
    return overrides


def format_override(key: str, value: object) -> str:
    """The inverse of `parse_overrides`."""

    def toml(item: object) -> str:
        if isinstance(item, Mapping):
            return "{" + ", ".join(f"{toml(k)} = {toml(v)}" for k, v in item.items()) + "}"
        if isinstance(item, list | tuple):
            return f"[{', '.join(map(toml, item))}]"
        return json.dumps(item, default=str, ensure_ascii=False)

    # Bare text is easier to read, unless it would come back as a number, a list or nothing.
    bare = isinstance(value, str | os.PathLike) and BARE_TEXT.fullmatch(str(value))
    if value is None or bare:
        return f"{key}={value or ''}"
    return f"{key}={toml(value)}"


def _read(path: Path) -> Tables:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        escapes = "\\" in str(error) or "hex value" in str(error)
        hint = "; put a Windows path in 'single quotes'" if escapes else ""
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return anchor_paths(tables, path.parent)


def _check_key(key: str) -> None:
    """`Study` never sees a key that is removed, so it could not tell that one is misspelt."""
    if "." not in key:
        raise InputError(f"--set {key}: name the table too, as in search.budget=200")
    table, name = key.split(".")[:2]
    if table not in Study.model_fields:
        raise InputError(f"--set {key}: {unknown_name('table', table, Study.model_fields)}")
    if table in SECTIONS and name not in SECTIONS[table].model_fields:
        raise InputError(unknown_key(table, name))


def _with_key(table: object, path: list[str], value: object, key: str) -> Tables:
    if not isinstance(table, dict):
        raise InputError(f"--set {key}: {table!r} is not a table; set the whole value")
    first, *rest = path
    if value is None and first not in table:
        return table
    new = _with_key(table.get(first, {}), rest, value, key) if rest else value
    return {name: item for name, item in {**table, first: new}.items() if item is not None}

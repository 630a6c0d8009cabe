"""The paths in a study's tables, and what becomes of them when a project is moved."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dropscout.spaces.data_section import FILE_KEYS
from dropscout.spaces.sections import HUGGING_FACE_PREFIX
from dropscout.spaces.study import CODE_KEYS, Tables

PATH_KEYS = (
    *(("data", key) for key in (*FILE_KEYS, "hub")),
    *(("model", key) for key in ("name", "directory")),
    *CODE_KEYS,
)
# How far above a run's folder its project may begin, as in `project/runs/digits/first`.
MOST_LEVELS = 3


def with_paths(tables: Mapping[str, Any], convert: Callable[[str], str]) -> Tables:
    """A copy in which each absolute path has been converted."""
    converted = {name: dict(table) for name, table in tables.items()}
    for table, key in PATH_KEYS:
        text = converted.get(table, {}).get(key) or ""
        prefix = HUGGING_FACE_PREFIX if text.startswith(HUGGING_FACE_PREFIX) else ""
        path = text.removeprefix(prefix)
        if (table, key) in CODE_KEYS:
            path = path.rpartition(":")[0]
        elif ".zip#" in path:
            path = path.rpartition("#")[0]
        if Path(path).is_absolute():
            converted[table][key] = prefix + convert(path) + text[len(prefix + path) :]
    return converted


def moved(path: str, before: str | None, folder: Path) -> str:
    """Where `path` is, now that the run's folder that was at `before` is at `folder`."""
    here = Path(os.path.normpath(folder.absolute()))
    if before is not None:
        # In a copy of a project both exist, and the copy's own file is meant.
        places = [Path(os.path.normpath(here / os.path.relpath(path, before))), Path(path)]
    else:
        parts = Path(path).parts
        tails = (parts[start:] for start in range(1, len(parts)))
        above = here.parents[:MOST_LEVELS]
        places = [Path(path), *(top.joinpath(*tail) for tail in tails for top in above)]
    return next((str(place) for place in places if os.path.exists(place)), path)  # noqa: PTH110


def from_folder(path: str, folder: Path) -> str:
    """Relative to `folder` if the two are in one project, and so would be moved together."""
    here = folder.resolve()
    project = next((top for top in (here, *here.parents) if Path(path).is_relative_to(top)), None)
    if project not in (here, *here.parents[:MOST_LEVELS]) or Path.home().is_relative_to(project):
        return path
    return os.path.relpath(path, here)

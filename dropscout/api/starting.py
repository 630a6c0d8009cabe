"""Writing a first study file."""

import os
from pathlib import Path

from dropscout.api.reports import PathLike
from dropscout.errors import InputError, unknown_name
from dropscout.files import write_atomically
from dropscout.spaces.presets import presets
from dropscout.spaces.starters import starter, starter_for, starters

DEFAULT_PRESET = "snli-small"


def init(preset: PathLike = DEFAULT_PRESET, out: PathLike = "study.toml") -> Path:
    """Write a commented study file to edit, and return its path.

    Args:
        preset: A preset; a kind of code, such as "lightning" or "command"; or your Python script,
            which is read and not run.
        out: The file to write, which must not exist yet.

    Example:
        dropscout.init("train.py", "study.toml")
    """
    name, file = os.fspath(preset), Path(out)
    if name in presets():
        text = presets()[name].read_text(encoding="utf-8")
    elif name in starters():
        text = starter(name)
    elif name.endswith(".py") and Path(name).is_file():
        text = starter_for(Path(name), file.parent)
    elif name.endswith(".py"):
        raise InputError(f"no such file: {name}")
    else:
        raise InputError(unknown_name("preset", name, [*presets(), *starters(), "SCRIPT.py"]))
    if file.exists():
        raise InputError(f"{out} exists already; name another file with --out")
    write_atomically(file, text)
    return file

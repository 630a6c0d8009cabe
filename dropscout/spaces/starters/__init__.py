"""First study files for a user's own code. Each template's first line says what it is for."""

import json
import os
import shlex
from pathlib import Path
from string import Template

from dropscout.spaces.starters.script import Script

__all__ = ["starter", "starter_for", "starters"]

WAYS = ("objective", "lightning", "trainer", "command", "hydra", "factory", "hf")
_FOLDER = Path(__file__).parent


def starters() -> dict[str, Path]:
    return {way: _FOLDER / f"{way}.toml" for way in WAYS}


def starter(way: str) -> str:
    return _filled(way, "train.py", Script(b""))


def starter_for(path: Path, folder: Path) -> str:
    """One for a file in `folder`, with what can be read from the script without running it."""
    script = Script(path.read_bytes(), str(path))
    return _filled(script.way, Path(os.path.relpath(path, folder)).as_posix(), script)


def _filled(way: str, file: str, script: Script) -> str:
    program = shlex.quote(file).replace("{", "{{").replace("}", "}}")
    values = {
        "objective": f"{file}:{script.function}",
        "build": f"{file}:build",
        "load": f"{file}:load",
        "command": f"python {program} {script.arguments(way)}",
        "metric": script.metric(way),
        "sites": script.sites(way),
    }
    text = "\n".join((_FOLDER / f"{name}.toml").read_text("utf-8") for name in (way, "search"))
    return Template(text).substitute(
        {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    )

"""A record of a command: its line, the scripts that it runs and the settings that they read."""

import ast
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from dropscout.search.prepare.code.concealing import concealed, concealed_setting
from dropscout.search.prepare.code.files import MOST_FILES, files_of, is_users_file, with_imports
from dropscout.search.prepare.code.record import Code
from dropscout.spaces.command import Command

LARGEST_FILE = 2**20
SHELL = (".sh", ".bash")
SOURCE = (".py", *SHELL, ".r", ".jl", ".lua", ".js")
SETTINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin", ".jsonnet")
# A JSON file is as likely to be data, or the program's own output.
_SAYS_SETTINGS = re.compile("conf|cfg|param|arg|setting|deepspeed", re.IGNORECASE)
_SAYS_OUTPUT = re.compile(r"-*(out|save|log|result|dump)[\w-]*[ =]", re.IGNORECASE)


def record_program(command: Command, directory: Path) -> Code:
    line = [f"{name}={value}" for name, value in command.env.items()]
    line += re.split(r" (?=-)", shlex.join(command.arguments))
    code: Code = {"model.command": list(map(concealed_setting, line))}

    directory = directory.resolve()
    entries = command.env.get("PYTHONPATH", "").split(os.pathsep)
    roots = [str(directory / entry) for entry in ("", *entries)]
    files = list(_named([*command.arguments, *command.env.values()], directory, roots))
    for file in files:
        if file.suffix in SHELL or (not file.suffix and not _is_python(file)):
            words = re.findall(r"[^\s'\";]+", " ".join(_lines(file)))
            files += [named for named in _named(words, directory, roots) if named not in files]

    scripts = list(filter(_is_python, files))
    trees = with_imports(scripts, (), [*(str(script.parent) for script in scripts), *roots])
    for file, tree in trees.items():
        source = ast.unparse(tree).splitlines()
        code[os.path.relpath(file, directory)] = [concealed(text) for text in source if text]
        files += _settings_read_by(tree, [file.parent, directory])
    for file in list(dict.fromkeys(file for file in files if file not in trees))[:MOST_FILES]:
        code[os.path.relpath(file, directory)] = list(map(concealed_setting, _lines(file)))
    return code


def _named(words: Sequence[str], directory: Path, roots: list[str]) -> Iterator[Path]:
    for before, word in zip(("", *words), words, strict=False):
        if before == "-m" and all(part.isidentifier() for part in word.split(".")):
            yield from files_of([*word.split("."), "__main__"], None, roots)
        file = directory / word.rpartition("=")[2]
        if not _is_readable(file) or _SAYS_OUTPUT.match(word if "=" in word else f"{before} "):
            continue
        is_settings = file.suffix == ".json" and _SAYS_SETTINGS.search(before + word)
        is_script = not file.suffix and file.read_bytes().startswith(b"#!")
        if file.suffix.lower() in (*SOURCE, *SETTINGS) or is_settings or is_script:
            yield file.resolve()


def _settings_read_by(tree: ast.Module, folders: Sequence[Path]) -> Iterator[Path]:
    """Files that it names, and those in the folder that it gives to Hydra."""
    for node in ast.walk(tree):
        found: list[Path] = []
        match node:
            case ast.Constant(str(text)) if text.endswith(SETTINGS) or (
                text.endswith(".json") and _SAYS_SETTINGS.search(text)
            ):
                found = [folder / text for folder in folders]
            case ast.keyword("config_path", ast.Constant(str(text))):
                found = sorted(islice((folders[0] / text).rglob("*.yaml"), MOST_FILES))
        yield from (file.resolve() for file in found if _is_readable(file))


def _is_readable(file: Path) -> bool:
    # Unlike Path.is_file, this takes any word, however long.
    exists = os.path.isfile(file) and os.access(file, os.R_OK)  # noqa: PTH113
    return exists and file.stat().st_size <= LARGEST_FILE and is_users_file(str(file))


def _is_python(file: Path) -> bool:
    return file.suffix == ".py" or bool(re.match(rb"#!.*python", file.read_bytes()))


def _lines(file: Path) -> list[str]:
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [line.rstrip() for line in lines if line.strip() and not line.lstrip().startswith("#")]

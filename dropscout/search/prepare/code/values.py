"""The simple values that a function reads, which options, files or a notebook's cells may set."""

import ast
import dataclasses
import dis
import inspect
import os
import re
import sys
import zlib
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import islice
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

from dropscout.search.prepare.code.files import is_users, is_users_file, read_file, short_name
from dropscout.search.prepare.code.study_calls import blocks

# A longer or deeper collection is data, not a setting.
MOST_ITEMS, MOST_DEPTH, MOST_LINES, MOST_CHARACTERS = 200, 6, 2000, 300
ARRAYS = ("Tensor", "ndarray", "DataFrame")
# The classes in which libraries keep options, such as absl's `FlagValues`.
OPTIONS = re.compile("Config|Flag|Settings|Options")
# Python writes these methods. They hold line numbers and docstrings, and differ by its version.
GENERATED = re.compile("__(annotate|repr|replace)_")
# Code that names one of these reads every attribute of an object.
READS_ALL = {"vars", "__dict__", "asdict", "model_dump"}
# A value that is made with one of these differs in every run, and is no setting.
PASSING = re.compile(r"(strf|date)?time|perf_counter|now|today|tempfile|mk.temp|uuid.?|getpid")


class Values:
    """Follows `roots` through the user's functions, and lists what those read."""

    def __init__(self, roots: Mapping[str, object]) -> None:
        self._words: set[str] = set()
        """The attributes and keys that the code names. No others of an object count."""
        self._files: dict[Path, ast.Module | None] = {}
        named = -1
        while named < len(self._words):
            named = len(self._words)
            self.lines: defaultdict[str, list[str]] = defaultdict(list)
            self.functions: list[FunctionType] = []
            self._seen: set[object] = set()
            for key, root in roots.items():
                self._add(key, root)

    def _add(self, name: str, value: object) -> None:
        if (name, id(value)) not in self._seen:
            self._seen.add((name, id(value)))
            for path, text in list(islice(self._flatten(name, value, 0), MOST_LINES)):
                # An object's attributes count one by one, since other code may read other ones.
                self.lines[path.partition("[")[0]].append(f"{path} = {text}")

    def _flatten(self, path: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
        if isinstance(value, str) and len(value) > MOST_CHARACTERS:
            yield path, f"a text with checksum {zlib.crc32(value.encode(errors='replace'))}"
        elif value is None or isinstance(value, Number | str | Enum | range | Path):
            yield path, repr(str(value)) if isinstance(value, str | Path) else str(value)
        elif type(value).__name__ in ARRAYS:
            yield path, f"an array of shape {tuple(getattr(value, 'shape', ()))}"
        else:
            if isinstance(value, FunctionType) and (file := file_of(value)):
                yield path, f"{short_name(file)}:{value.__qualname__}"
            elif isinstance(value, type) or inspect.isroutine(value):
                yield path, getattr(value, "__name__", "")
            elif not isinstance(value, dict | list | tuple) or len(value) > MOST_ITEMS:
                yield path, type(value).__name__
            elif not value:
                yield path, "empty"
            if isinstance(value, FunctionType):
                self._follow(value)
            for suffix, part in self._parts(value) if depth < MOST_DEPTH else ():
                yield from self._flatten(path + suffix, part, depth + 1)

    def _parts(self, value: Any) -> Iterator[tuple[str, object]]:
        if isinstance(value, partial):
            yield from {".func": value.func, ".args": value.args, "": value.keywords}.items()
        elif inspect.ismethod(value):
            yield from {".__self__": value.__self__, ".__func__": value.__func__}.items()
        elif isinstance(value, property):
            yield "", value.fget
        elif (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:
            yield "", value.__func__ if isinstance(value, staticmethod | classmethod) else wrapped
        elif isinstance(value, list | tuple | set | frozenset) and len(value) <= MOST_ITEMS:
            items = value if isinstance(value, list | tuple) else sorted(value, key=str)
            yield from ((f"[{index}]", item) for index, item in enumerate(items))
        elif isinstance(value, Mapping) and value is not os.environ and len(value) <= MOST_ITEMS:
            # Another library's mapping, such as Hydra's, may have to load or compute an item.
            for key in sorted((key for key in value if isinstance(key, str | int)), key=str):
                if isinstance(value, dict) or key in self._words:
                    with suppress(Exception):
                        yield f"[{key!r}]", value[key]
        elif isinstance(value, type) and is_users(value):
            yield from ((f".{base.__name__}", base) for base in value.__bases__)
            for name, member in vars(value).items():
                is_method = inspect.isfunction(member) and not GENERATED.match(name)
                if is_method or not name.startswith("_"):
                    yield f".{name}", member
        elif _holds_settings(value):
            everything = READS_ALL & self._words and not inspect.ismodule(value)
            for name, member in sorted(_attributes(value).items()):
                if (everything or name in self._words) and not name.startswith("_"):
                    yield f".{name}", member
            yield ".__class__", type(value)
        elif OPTIONS.search(type(value).__name__):
            for name in sorted(word for word in self._words if not word.startswith("_")):
                with suppress(Exception):
                    yield f".{name}", getattr(value, name)

    def _follow(self, function: FunctionType) -> None:
        if function in self._seen or not is_users_file(function.__globals__.get("__file__") or ""):
            return
        self._seen.add(function)
        self.functions.append(function)
        steps = list(instructions(function.__code__))
        self._words |= {step.argval for step in steps if isinstance(step.argval, str)}
        for defaults in filter(None, (function.__defaults__, function.__kwdefaults__)):
            self._add(f"the defaults of {function.__name__}", defaults)
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            # A cell is empty until its variable is assigned.
            with suppress(ValueError):
                self._add(name, cell.cell_contents)
        changed = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        for step in steps:
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval not in changed:
                self._add_global(step.argval, function)

    def _add_global(self, name: str, reader: FunctionType) -> None:
        """With the variables and options from which the file makes it."""
        variables = reader.__globals__
        if name.startswith("__") or name not in variables or (name, id(variables)) in self._seen:
            return
        self._seen.add((name, id(variables)))
        origins = self._origins(name, file_of(reader))
        self._words |= origins - READS_ALL
        is_scalar = isinstance(variables[name], str | Number | Path)
        if not (is_scalar and any(map(PASSING.fullmatch, origins))):
            self._add(name, variables[name])
        for origin in sorted(origins):
            self._add_global(origin, reader)

    def _origins(self, name: str, file: Path | None) -> set[str]:
        """The names in the file's assignments to `name`, in theirs, and so on."""
        if file and file not in self._files:
            self._files[file] = read_file(file)
        tree = self._files[file] if file else None
        assignments = [
            (_names(*statement.targets), _names(statement.value))
            for block in (blocks(tree) if tree else ())
            for statement in block
            if isinstance(statement, ast.Assign)
        ]
        found = [name]
        for known in found:
            for targets, sources in assignments:
                found += sources - set(found) if known in targets else ()
        return set(found[1:])


def file_of(function: FunctionType) -> Path | None:
    """None for a library's, in a notebook and at a prompt."""
    file = function.__globals__.get("__file__")
    return Path(file).resolve() if file and is_users_file(file) and Path(file).is_file() else None


def main_script() -> Path | None:
    main = sys.modules["__main__"]
    file = getattr(main, "__file__", None)
    return Path(file).resolve() if file and is_users(main) else None


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from instructions(step.argval) if isinstance(step.argval, CodeType) else [step]


def _names(*trees: ast.AST) -> set[str]:
    nodes = (node for tree in trees for node in ast.walk(tree))
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes} - {""}


def _holds_settings(value: object) -> bool:
    if inspect.ismodule(value):
        return is_users(value) or ("__path__" in vars(value) and not vars(value).get("__file__"))
    known = isinstance(value, Namespace | SimpleNamespace) or dataclasses.is_dataclass(type(value))
    return known or is_users(type(value))


def _attributes(value: object) -> dict[str, object]:
    slots = inspect.getmembers_static(type(value), inspect.ismemberdescriptor)
    filled = {name: getattr(value, name) for name, _ in slots if hasattr(value, name)}
    return filled | getattr(value, "__dict__", {})

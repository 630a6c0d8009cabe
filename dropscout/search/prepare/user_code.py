"""Loading a user's `file.py:name`."""

import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from dropscout.errors import InputError, unknown_name
from dropscout.search.prepare.code import is_users

MODULE_PREFIX = "dropscout_user_"

Function = Callable[..., Any]

_loading = ContextVar("loading a user's file", default=False)


class _FarEnough(BaseException):
    """Not an Exception, so that a script's own error handling lets it through."""


def end_loading() -> None:
    """A script without a `__main__` guard is loaded as far as the call that starts its study."""
    if _loading.get():
        raise _FarEnough


class UserCode:
    """The code of one study. A file that it names twice is run once."""

    def __init__(self) -> None:
        self.modules: dict[Path, ModuleType] = {}
        self.functions: dict[str, Function] = {}

    def load(self, key: str, reference: str | Function | None) -> Function:
        self.functions[key] = reference if callable(reference) else self._find(key, str(reference))
        return self.functions[key]

    def folder(self) -> Path | None:
        """Where the model's code lies, with the files that it may import or open."""
        for function in self.functions.values():
            module = inspect.getmodule(function.func if isinstance(function, partial) else function)
            if module and is_users(module):
                file, package = getattr(module, "__file__", None), module.__package__
                depth = package.count(".") + 1 if package else 0
                return Path(file).absolute().parents[depth] if file else Path.cwd()
        return None

    def _find(self, key: str, reference: str) -> Function:
        file, _, name = reference.rpartition(":")
        if file.startswith("torch.") and file in sys.modules:
            return self._pick(key, file, sys.modules[file], name)
        if not file.endswith(".py"):
            raise InputError(f'{key}: expected "file.py:name", not {reference!r}')
        path = Path(file)
        if not path.is_file():
            raise InputError(f"{key}: no such file: {path}")
        if path not in self.modules:
            self.modules[path] = _run_file(path)
        return self._pick(key, str(path), self.modules[path], name)

    def _pick(self, key: str, path: str, module: ModuleType, name: str) -> Function:
        defined = {n: value for n, value in vars(module).items() if callable(value)}
        if name not in defined:
            raise InputError(f"{key}: {path} has an {unknown_name('function', name, defined)}")
        function: Function = defined[name]
        return function


def _run_file(path: Path) -> ModuleType:
    # A name of its own, so that a user's `models.py` or `data.py` shadows nothing.
    name = MODULE_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12]
    module = ModuleType(name)
    module.__file__ = str(path)
    sys.modules[name] = module
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        code = compile(importlib.util.decode_source(path.read_bytes()), path, "exec")
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    token = _loading.set(True)
    try:
        with suppress(_FarEnough):
            exec(code, vars(module))
    finally:
        _loading.reset(token)
    return module

"""Loading a user's `file.py:name`, and telling whether that code has changed."""

import ast
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from dropscout.errors import InputError, unknown_name

MODULE_PREFIX = "dropscout_user_"

Function = Callable[..., Any]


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
            file = getattr(inspect.getmodule(function), "__file__", None)
            return Path(file).absolute().parent if file else Path.cwd()
        return None

    def _find(self, key: str, reference: str) -> Function:
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py"):
            raise InputError(f'{key}: expected "file.py:name", not {reference!r}')
        path = Path(file)
        if not path.is_file():
            raise InputError(f"{key}: no such file: {path}")
        if path not in self.modules:
            self.modules[path] = _run_file(path)
        defined = {n: value for n, value in vars(self.modules[path]).items() if callable(value)}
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
    exec(code, vars(module))
    return module


def fingerprint(function: Function) -> str:
    """A hash of the user's code that `function` reaches.

    Comments, layout and unrelated code, such as the call that sets the budget, do not count.
    """
    statements = sorted(set(_reached(function, set())))
    return hashlib.sha256("\n".join(statements).encode()).hexdigest()[:16]


def _reached(value: object, seen: set[object]) -> Iterator[str]:
    if isinstance(value, partial):
        arguments = [*enumerate(value.args), *value.keywords.items()]
        yield from (f"{name}={item!r}" for name, item in arguments if _is_constant(item))
        yield from _reached(value.func, seen)
        return
    target = value.__func__ if inspect.ismethod(value) else value
    if not (inspect.isfunction(target) or inspect.isclass(target) or inspect.ismodule(target)):
        target = type(target)
    if target in seen or not _is_users(target):
        return
    seen.add(target)
    tree = _parse(target)
    yield ast.unparse(tree) if tree else target.__name__
    for cell in getattr(target, "__closure__", None) or ():
        content = cell.cell_contents
        yield from [repr(content)] if _is_constant(content) else _reached(content, seen)
    module = inspect.getmodule(target)
    if tree and module:
        yield from _globals_reached(tree, module, _parse(module), seen)


def _globals_reached(
    tree: ast.AST, module: ModuleType, source: ast.Module | None, seen: set[object]
) -> Iterator[str]:
    for name in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}:
        if name not in vars(module) or (module, name) in seen:
            continue
        seen.add((module, name))
        value = vars(module)[name]
        yield from _reached(value, seen)
        if source is None and _is_constant(value):
            yield f"{name}={value!r}"
        # The text of an assignment, not its value, which may be a time or a temporary path.
        for statement in source.body if source else ():
            if isinstance(statement, ast.Assign | ast.AnnAssign) and any(
                isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
                for node in ast.walk(statement)
            ):
                yield ast.unparse(statement)
                yield from _globals_reached(statement, module, source, seen)


def _is_constant(value: object) -> bool:
    return isinstance(value, bool | int | float)


def _is_users(target: Any) -> bool:
    module = inspect.getmodule(target)
    if module is None or module.__name__.partition(".")[0] == "dropscout":
        return False
    file = getattr(module, "__file__", None)
    if file is None:
        return module.__name__ == "__main__"
    installed = "site-packages" in file or "dist-packages" in file
    return not installed and not Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _parse(target: Any) -> ast.Module | None:
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(target)))
    except (OSError, TypeError, SyntaxError):
        # Code typed at a prompt has no source, and a lambda's line may not stand alone.
        return None

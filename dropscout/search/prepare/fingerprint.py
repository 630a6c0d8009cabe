"""Telling whether a user's code has changed."""

import ast
import dataclasses
import dis
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

# A longer or deeper collection is data, not a setting.
MOST_ITEMS, MOST_DEPTH = 100, 4


def fingerprint(function: object) -> str:
    """A hash of the user's code that `function` reaches.

    Comments, layout and unrelated code, such as the call that sets the budget, do not count.
    """
    statements = sorted(_Reach(function).statements)
    return hashlib.sha256("\n".join(statements).encode()).hexdigest()[:16]


def is_users(target: object) -> bool:
    """False for what Python, dropscout or an installed library defines."""
    module = inspect.getmodule(target)
    if module is None or module.__name__.partition(".")[0] == "dropscout":
        return False
    file = getattr(module, "__file__", None)
    return _is_users_file(file) if file else module.__name__ == "__main__"


class _Reach:
    def __init__(self, function: object) -> None:
        self.statements: set[str] = set()
        self._seen: set[object] = set()
        self._attributes: set[str] = set()
        self._holders: dict[int, Any] = {}
        """Packages and objects of settings, of which only the attributes that are read count."""
        self._follow(function)
        while unread := [
            (holder, name)
            for holder in self._holders.values()
            for name in self._attributes & vars(holder).keys()
            if self._is_new((id(holder), name))
        ]:
            for holder, name in unread:
                if inspect.ismodule(holder):
                    self._follow(vars(holder)[name])
                else:
                    self._add_value(name, vars(holder)[name])

    def _is_new(self, key: object) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _add_value(self, name: str, value: object) -> None:
        self.statements.add(f"{name}={self._describe(value)}")

    def _describe(self, value: Any, depth: int = 0) -> str:
        """A plain value in full, and anything else by its name, while following its code."""
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if type(value) in (list, tuple, dict) and len(value) <= MOST_ITEMS and depth < MOST_DEPTH:
            items = value.items() if isinstance(value, dict) else value
            return f"[{', '.join(self._describe(item, depth + 1) for item in items)}]"
        self._follow(value)
        named = inspect.isclass(value) or inspect.isfunction(value) or inspect.isbuiltin(value)
        return str((value if named else type(value)).__name__)

    def _follow(self, value: Any) -> None:
        if isinstance(value, partial):
            self._add_value("partial", [value.func, value.args, value.keywords])
            return
        if _holds_settings(value):
            self._holders[id(value)] = value
        target = value.__func__ if inspect.ismethod(value) else value
        if (wrapped := inspect.getattr_static(target, "__wrapped__", None)) is not None:
            self._follow(wrapped)
        if not (inspect.isfunction(target) or inspect.isclass(target) or inspect.ismodule(target)):
            target = type(target)
        module = inspect.getmodule(target)
        if module is None or not is_users(module) or not self._is_new(target):
            return
        if inspect.isfunction(target):
            for name, content in _closure(target):
                self._add_value(name, content)
        if tree := _parse(target):
            self._add_tree(tree, module)
        elif inspect.isfunction(target):
            self._add_value("defaults", [target.__defaults__, target.__kwdefaults__])
            self.statements.add(repr([*map(_meaning, _instructions(target.__code__))]))
        elif inspect.isclass(target):
            # A notebook keeps the source of a class's methods, but not of the class.
            self._add_value(target.__name__, target.__bases__)
            for name, member in vars(target).items():
                inner = getattr(member, "fget", None) if isinstance(member, property) else member
                inner = inner.__func__ if isinstance(inner, staticmethod | classmethod) else inner
                if inspect.isfunction(inner) or not name.startswith("__"):
                    self._add_value(f"{target.__name__}.{name}", inner)
        if inspect.isfunction(target):
            self._add_names(target.__code__, module)

    def _add_tree(self, tree: ast.Module, module: ModuleType) -> None:
        self.statements.add(ast.unparse(tree))
        self._add_imports(tree, module.__package__)
        try:
            code = compile(tree, "<fingerprint>", "exec")
        except SyntaxError:
            # `nonlocal` cannot stand alone.
            return
        self._add_names(code, module)

    def _add_names(self, code: CodeType, module: ModuleType) -> None:
        for step in _instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                self._add_global(step.argval, module)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and not step.argval.startswith("__"):
                self._attributes.add(step.argval)

    def _add_global(self, name: str, module: ModuleType) -> None:
        """By the text that sets it, if any: its value may be a time or a temporary path."""
        if name.startswith("__") or name not in vars(module) or not self._is_new((module, name)):
            return
        value, has_text = self._describe(vars(module)[name]), False
        for statement in _statements(_parse(module)):
            if isinstance(statement, ast.ImportFrom):
                origin = sys.modules.get(_absolute(statement, module.__package__))
                for alias in statement.names:
                    if origin and is_users(origin) and name == (alias.asname or alias.name):
                        self._add_global(alias.name, origin)
                        has_text = True
            elif name in _assigned(statement):
                self._add_tree(ast.Module([statement], []), module)
                has_text = True
        if not has_text:
            self.statements.add(f"{name}={value}")

    def _add_imports(self, tree: ast.Module, package: str | None) -> None:
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{_absolute(node, package)}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    self._add_files(prefix + alias.name)

    def _add_files(self, name: str) -> None:
        """Reads a module without running it, since the driver may never import it."""
        parts, folders = name.split("."), None
        for depth, part in enumerate(parts):
            spec = PathFinder.find_spec(part, folders)
            if spec is None or (spec.origin and not _is_users_file(spec.origin)):
                return
            folders = list(spec.submodule_search_locations or ())
            if spec.origin and spec.origin.endswith(".py") and self._is_new(spec.origin):
                try:
                    tree = ast.parse(Path(spec.origin).read_bytes())
                except SyntaxError:
                    return
                self.statements.add(ast.unparse(tree))
                self._add_imports(tree, ".".join(parts[: depth + bool(folders)]))


def _is_users_file(file: str) -> bool:
    installed = "site-packages" in file or "dist-packages" in file
    ours = Path(__file__).parents[2], Path(sysconfig.get_path("stdlib"))
    return not installed and not any(map(Path(file).is_relative_to, ours))


def _holds_settings(value: object) -> bool:
    if inspect.ismodule(value):
        return "__path__" in vars(value) and (is_users(value) or not vars(value).get("__file__"))
    is_record = dataclasses.is_dataclass(type(value)) and hasattr(value, "__dict__")
    return is_record or isinstance(value, Namespace | SimpleNamespace)


def _closure(function: Any) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:
            # Not assigned yet.
            continue


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _instructions(step.argval) if isinstance(step.argval, CodeType) else [step]


def _meaning(step: dis.Instruction) -> object:
    # A set's order differs from one process to the next.
    unordered = isinstance(step.argval, frozenset)
    return step.opname, sorted(map(repr, step.argval)) if unordered else step.argval


def _statements(node: ast.AST | None) -> Iterator[ast.stmt]:
    """Those that run when a module does, also under an `if` or a `with`."""
    for child in ast.iter_child_nodes(node) if node else ():
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            yield from _statements(child)


def _assigned(statement: ast.stmt) -> Iterator[str]:
    """The names that it sets, in whole or in part."""
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        for node in ast.walk(statement):
            if isinstance(getattr(node, "ctx", None), ast.Store):
                whole = node
                while isinstance(whole, ast.Attribute | ast.Subscript):
                    whole = whole.value
                if isinstance(whole, ast.Name):
                    yield whole.id


def _absolute(statement: ast.ImportFrom, package: str | None) -> str:
    try:
        return importlib.util.resolve_name(
            "." * statement.level + (statement.module or ""), package
        )
    except ImportError:
        return ""


def _parse(target: Any) -> ast.Module | None:
    """None for code typed at a prompt, and for a lambda, whose line holds other code too."""
    if target.__name__ == "<lambda>":
        return None
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(target)))
    except (OSError, TypeError, SyntaxError):
        return None

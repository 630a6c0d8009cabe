"""Which code is the user's, and its source without comments or docstrings."""

import ast
import importlib.util
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

import dropscout
from dropscout.search.prepare.code.study_calls import without_study_arguments

# The nearest imports come first. What lies beyond is a library that is installed from a checkout.
MOST_FILES = 200
_NOT_USERS = Path(dropscout.__file__).parent, Path(sysconfig.get_path("stdlib"))


def is_users(target: object) -> bool:
    """False for what Python, dropscout or an installed library defines."""
    module = inspect.getmodule(target)
    if module is None:
        return False
    file = getattr(module, "__file__", None)
    return is_users_file(file) if file else module.__name__ == "__main__"


def is_users_file(file: str) -> bool:
    installed = "site-packages" in file or "dist-packages" in file
    return not installed and not any(map(Path(file).is_relative_to, _NOT_USERS))


def parse(text: str | bytes) -> ast.Module | None:
    """Without docstrings. None if it is not valid Python."""
    try:
        tree = ast.parse(text)
    except SyntaxError, ValueError:
        return None
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _does_nothing(statement)]
    return tree


def read_file(file: Path) -> ast.Module | None:
    """The part of a file that can bear on a training."""
    tree = parse(file.read_bytes()) if file.is_file() else None
    return tree and without_study_arguments(tree)


def with_imports(
    files: Iterable[Path], cells: Iterable[ast.AST], roots: Sequence[str] = ()
) -> dict[Path, ast.Module]:
    """`files`, and the user's other files that they or the `cells` import. None is run.

    Imports are sought in `roots` before this process's own path.
    """
    queue = [*files, *(file for cell in cells for file in _imported(cell, None, roots))]
    trees: dict[Path, ast.Module] = {}
    for file in queue:
        if file not in trees and len(trees) < MOST_FILES and (tree := read_file(file)):
            trees[file] = tree
            queue += _imported(tree, file, roots)
    return trees


def short_name(file: Path) -> str:
    """Its path from the top of its package, which stays the same when a project is moved."""
    top = next(folder for folder in file.parents if not (folder / "__init__.py").is_file())
    return file.relative_to(top).as_posix()


def _does_nothing(statement: ast.AST) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Pass)


def _imported(tree: ast.AST, importer: Path | None, roots: Sequence[str]) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from files_of(alias.name.split("."), None, roots)
        elif isinstance(node, ast.ImportFrom):
            within = [str(importer.parents[node.level - 1])] if importer and node.level else None
            for alias in node.names:
                package = node.module.split(".") if node.module else []
                yield from files_of([*package, alias.name], within, roots)


def files_of(parts: list[str], folders: list[str] | None, roots: Sequence[str]) -> Iterator[Path]:
    """Those that importing a dotted name would run."""
    for part in parts:
        spec = None
        # A module that was made at run time has no spec.
        with suppress(ImportError, ValueError):
            if folders is not None:
                spec = PathFinder.find_spec(part, folders)
            elif part not in sys.stdlib_module_names:
                spec = PathFinder.find_spec(part, roots) or importlib.util.find_spec(part)
        if spec is None or (spec.origin and not is_users_file(spec.origin)):
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield Path(spec.origin).resolve()
        folders = list(spec.submodule_search_locations or ())

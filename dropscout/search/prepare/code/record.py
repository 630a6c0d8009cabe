"""The user's source and the values that it reads, as lines of text that can be compared."""

import ast
import difflib
import hashlib
import linecache
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FunctionType

from dropscout.search.prepare.code.concealing import concealed
from dropscout.search.prepare.code.files import parse, short_name, with_imports
from dropscout.search.prepare.code.study_calls import Function
from dropscout.search.prepare.code.values import Values, file_of, instructions, main_script

Code = dict[str, list[str]]
"""Lines, by the file, function or variable that they belong to."""
VALUE_OF = "the value of "


def record_code(functions: Mapping[str, object], folder: Path | None) -> Code:
    """`functions` are by key of the study file, and `folder` is where their code lies."""
    if not functions:
        return {}
    values = Values(functions)
    files = [file for file in (*map(file_of, values.functions), main_script()) if file]
    # A file may hold several lambdas or inner functions of one name, so its text is not enough.
    alone = [f for f in values.functions if not file_of(f) or "<" in f.__qualname__]
    definitions = {function: list(_definitions(function)) for function in alone}
    cells = [node for nodes in definitions.values() for node in nodes]

    code: Code = {}
    for file, tree in with_imports(files, cells).items():
        code.setdefault(short_name(file), []).extend(ast.unparse(tree).splitlines())
    for function, nodes in definitions.items():
        if nodes or not file_of(function):
            text = "\n".join(map(ast.unparse, nodes)) or _compiled(function)
            code.setdefault(f"{function.__qualname__}()", []).extend(text.splitlines())
    for name, lines in values.lines.items():
        code[VALUE_OF + name] = [_portable(line, folder) for line in lines]
    return {name: [concealed(line) for line in lines if line] for name, lines in code.items()}


def edited_lines(before: Code, now: Code) -> list[str]:
    """As in a diff, under the name of each part that has changed.

    A part that only one record has is passed over: whatever brings it in is an edit itself.
    """
    shown: list[str] = []
    for name in now:
        if name not in before or _mean_the_same(name, before[name], now[name]):
            continue
        difference = list(difflib.unified_diff(before[name], now[name], n=0, lineterm=""))[2:]
        lines = [f"  {line[0]} {line[1:].strip()}" for line in difference if line[0] != "@"]
        if not set(lines) <= set(shown):
            shown += [f"{name}:", *lines]
    return shown


def _mean_the_same(name: str, before: list[str], now: list[str]) -> bool:
    """Versions of Python differ in how they write the same code."""
    if before == now or not (name.endswith((".py", "()")) or name.startswith(VALUE_OF)):
        return before == now
    first, second = parse("\n".join(before)), parse("\n".join(now))
    return bool(first and second and ast.dump(first) == ast.dump(second))


def _definitions(function: FunctionType) -> Iterator[ast.AST]:
    """From the function's file or cell. Lambdas that share a line cannot be told apart."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    tree = parse("".join(linecache.getlines(code.co_filename)))
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, Function) and getattr(node, "name", "<lambda>") == code.co_name:
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            if first == code.co_firstlineno:
                yield node


def _compiled(function: FunctionType) -> str:
    """Python keeps no source of what is typed at its prompt."""
    # A set's order differs from one process to the next.
    steps = [
        (step.opname, sorted(map(repr, given)) if isinstance(given, frozenset) else given)
        for step in instructions(function.__code__)
        for given in [step.argval]
    ]
    return f"compiled code {hashlib.sha256(repr(steps).encode()).hexdigest()[:16]}"


def _portable(line: str, folder: Path | None) -> str:
    """Paths in and beside the code's folder stay the same when a project is moved."""
    for base, short in ((folder, "."), (folder.parent, "..")) if folder else ():
        for end in (os.sep, "'"):
            line = line.replace(f"'{base}{end}", f"'{short}{end}") if base != base.parent else line
    return line

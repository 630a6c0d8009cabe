"""Leaving out of a script what only describes its study, since editing that extends the study."""

import ast
from collections.abc import Iterator

from dropscout.spaces.study import CODE_KEYS

VERBS = ("Study", "plan", "run", "report", "rerun", "status", "dashboard")
FUNCTION_KEYS = [name for table, key in CODE_KEYS for name in (key, f"{table}.{key}")]

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def without_study_arguments(tree: ast.Module) -> ast.Module:
    """Removes the arguments of dropscout's verbs, what only they read, and what follows `run`."""
    verbs = dict(_verbs(tree))
    scopes = [node for node in ast.walk(tree) if isinstance(node, ast.Module | Function)]
    read_before = {scope: _reads(scope) for scope in scopes} if verbs else {}

    for node in ast.walk(tree) if verbs else ():
        if isinstance(node, ast.Call) and ast.unparse(node.func) in verbs:
            node.args, node.keywords = list(_functions_given(node)), []
        elif isinstance(node, ast.Module | ast.FunctionDef | ast.If | ast.With | ast.Try):
            ends = [n for n, line in enumerate(node.body, 1) if _runs_study(line, verbs)]
            later = node.body[ends[-1] :] if ends else []
            node.body[len(node.body) - len(later) :] = filter(_is_definition, later)

    # Inner functions first: a name that they no longer read may be unread in the module too.
    for scope, before in reversed(read_before.items()):
        while _remove_assignments(scope, before - _reads(scope)):
            pass
    return tree


def blocks(scope: ast.AST) -> Iterator[list[ast.stmt]]:
    """Its lists of statements, also under an `if` or a `with`, but not within a definition."""
    for field in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(scope, field, None), list):
            yield block
            for statement in block:
                if not _is_definition(statement):
                    yield from blocks(statement)


def _is_definition(statement: ast.AST) -> bool:
    return isinstance(statement, Function | ast.ClassDef)


def _verbs(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """How the file spells each verb. Any other `run` is none of ours."""
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = alias.asname or alias.name
            if isinstance(node, ast.Import) and alias.name == "dropscout":
                yield from ((f"{name}.{verb}", verb) for verb in VERBS)
            elif getattr(node, "module", None) == "dropscout" and alias.name in VERBS:
                yield name, alias.name


def _runs_study(statement: ast.AST, verbs: dict[str, str]) -> bool:
    if isinstance(statement, ast.Call) and verbs.get(ast.unparse(statement.func)) == "run":
        return True
    at_once = isinstance(statement, ast.Expr | ast.Assign | ast.AnnAssign | ast.expr)
    children = ast.iter_child_nodes(statement) if at_once and not _is_definition(statement) else ()
    return any(_runs_study(child, verbs) for child in children)


def _functions_given(node: ast.AST) -> Iterator[ast.expr]:
    """An objective or a factory is code, even where it is written among the arguments."""
    if isinstance(node, ast.Dict):
        named = zip((getattr(key, "value", None) for key in node.keys), node.values, strict=True)
    else:
        keywords = getattr(node, "keywords", [])
        named = zip((word.arg for word in keywords), (word.value for word in keywords), strict=True)
    for name, value in named:
        is_metric_name = str(name).endswith("metric") and isinstance(value, ast.Constant)
        if name in FUNCTION_KEYS and not is_metric_name:
            yield value
    for child in ast.iter_child_nodes(node):
        yield from _functions_given(child)


def _reads(node: ast.AST) -> set[str]:
    """The variables read within it, less those that an inner function has of its own."""
    names = {node.id} if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) else set()
    for child in ast.iter_child_nodes(node):
        names |= _reads(child) - _own_variables(child)
    return names


def _own_variables(node: ast.AST) -> set[str]:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return set()
    inner = list(ast.walk(node))
    own = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}
    own |= {n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    outer = {name for n in inner if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    # Defaults, as in `def train(trial, epochs=epochs)`, are read outside the function.
    return own - outer - _reads(node.args)


def _remove_assignments(scope: ast.AST, unread: set[str]) -> bool:
    """Whether it found any."""
    found = False
    for block in list(blocks(scope)):
        for statement in list(block):
            if (bound := _bound(statement)) and bound <= unread:
                at = block.index(statement)
                block[at : at + 1] = map(ast.Expr, _functions_given(statement))
                found = True
    return found


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.AnnAssign):
        return {ast.unparse(statement.target)}
    return set(map(ast.unparse, statement.targets)) if isinstance(statement, ast.Assign) else set()

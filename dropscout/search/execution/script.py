"""Finds what the user's script, file or notebook has set up in this process, for the workers."""

import ast
import os
import pickle
import socket
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import psutil
from ray import cloudpickle

from dropscout.errors import InputError
from dropscout.search.embedded import HOME_VARIABLES
from dropscout.search.execution.pickling import pickled
from dropscout.search.prepare import MODULE_PREFIX, Experiment, is_users
from dropscout.search.workers import (
    VISIBLE_GPUS,
    Binding,
    Setup,
    outline,
    read_settings,
    variables_changed,
)

# Ray sets the first ones for each worker, and the others may hold the storage's password.
DRIVERS_VARIABLES = (
    *("RAY_", "TUNE_", "OMP_NUM_THREADS", *VISIBLE_GPUS),
    *("DROPSCOUT_STORAGE", "PGPASSWORD"),
)
# Their tables hold the script's functions for reasons of their own.
UNPATCHED = {"dropscout", "ray", "cloudpickle", "IPython", "ipykernel", *sys.stdlib_module_names}


def package(experiment: Experiment, *, joined: bool) -> tuple[Setup, list[Any]]:
    """The set-up, and the pickle that `Setup.adopt` takes. `joined`: for another cluster."""
    scripts = _scripts(experiment)
    imports, script = _imports(scripts), scripts[-1] if scripts else None
    variables = {
        name: value
        for name, value in variables_changed(psutil.Process().environ(), os.environ).items()
        if not name.startswith(DRIVERS_VARIABLES)
    }
    if not joined:
        # The embedded Ray has its own.
        variables |= {name: os.environ.get(name) for name in (*HOME_VARIABLES, "PYTHONPATH")}
    setup = Setup(
        variables=variables,
        arguments=sys.argv,
        directory=None if joined else str(Path.cwd()),
        import_path=() if joined else [str(Path(entry).absolute()) for entry in sys.path],
        imports=imports,
        settings=read_settings(),
        host=socket.gethostname(),
        code_folder=str(experiment.code_folder) if experiment.code_folder else None,
        script=getattr(script, "__file__", None),
    )
    for name, module in list(sys.modules.items()):
        if name.startswith(MODULE_PREFIX):
            cloudpickle.register_pickle_by_value(module)
    bindings = list(filter(_can_be_sent, _bindings(imports, {s.__name__ for s in scripts})))
    try:
        # In one pickle, so that an object which both refer to stays one object.
        return setup, pickled((bindings, experiment.trainer), script)
    except (TypeError, RuntimeError, pickle.PickleError) as error:
        raise InputError(
            f"model: its code cannot be sent to the workers ({error}); "
            "create such objects inside the function"
        ) from None


def _can_be_sent(binding: Binding) -> bool:
    # An object's own pickling code may raise anything.
    with suppress(Exception):
        return bool(pickled(binding))
    return False


def _scripts(experiment: Experiment) -> list[ModuleType]:
    """The user's code that has run here and that no worker can import."""
    defining = {
        getattr(function.func if isinstance(function, partial) else function, "__module__", "")
        for function in experiment.functions.values()
    }
    main = sys.modules["__main__"]
    is_script = is_users(main) and getattr(main, "__file__", "").endswith(".py")
    has_main = is_script or "get_ipython" in vars(main) or "__main__" in defining
    return [main] * has_main + [sys.modules[path] for path in _files(experiment, defining)]


def _files(experiment: Experiment, defining: Collection[str]) -> list[str]:
    """The modules of each `file.py:name`, which may have imported its function from elsewhere."""
    functions = list(experiment.functions.values())
    return [
        name
        for name, module in list(sys.modules.items())
        if name.startswith(MODULE_PREFIX)
        and (name in defining or any(v is f for v in vars(module).values() for f in functions))
    ]


def _imports(scripts: Sequence[ModuleType]) -> list[str]:
    """The modules that the scripts name, and those of the user's that were imported since."""
    names = [name for script in scripts for name in _named_by(script)]
    loaded = list(sys.modules)
    for name in loaded[min((loaded.index(s.__name__) for s in scripts), default=len(loaded)) :]:
        module = sys.modules.get(name)
        if type(module) is ModuleType and module.__name__ == name and is_users(module):
            names.append(name)
    return [
        name
        for name in dict.fromkeys(names)
        if name in sys.modules and not name.startswith(("__main__", "dropscout.", MODULE_PREFIX))
    ]


def _named_by(script: ModuleType) -> Iterator[str]:
    namespace = vars(script)
    # IPython keeps the cells that it has run in `In`.
    sources = list(namespace.get("In", ())) if "get_ipython" in namespace else []
    with suppress(KeyError, OSError):
        sources.append(Path(namespace["__file__"]).read_bytes())
    for source in sources:
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Import):
                    yield from (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    yield node.module
                    yield from (f"{node.module}.{alias.name}" for alias in node.names)
    yield from (v.__name__ for v in list(namespace.values()) if issubclass(type(v), ModuleType))


def _bindings(imports: Sequence[str], scripts: Collection[str]) -> Iterator[Binding]:
    """The options and registries of the user's modules, and the scripts' code in any module."""
    packages = {name.partition(".")[0] for name in imports} - UNPATCHED
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] not in packages or not issubclass(type(module), ModuleType):
            continue
        users = name in imports and is_users(module)
        for path, value, is_item in _contents(module):
            if _is_defined_in(value, scripts) or (users and not is_item and _is_option(value)):
                yield Binding(name, path, value)


def _contents(module: ModuleType) -> Iterator[tuple[tuple[str, ...], Any, bool]]:
    """Its globals, its classes' attributes and its dicts' items, with whether each is an item."""
    for name, value in list(vars(module).items()):
        if name.startswith("__"):
            continue
        yield (name,), value, False
        is_dict = issubclass(type(value), dict)
        if is_dict or (issubclass(type(value), type) and value.__module__ == module.__name__):
            for key, member in list(dict.items(value) if is_dict else vars(value).items()):
                # Python's and libraries' bookkeeping in a class has such names.
                if type(key) is str and (is_dict or key[:1] != "_" or callable(member)):
                    yield (name, key), member, is_dict


def _is_option(value: object) -> bool:
    return not callable(value) and outline(value) is not None


def _is_defined_in(value: Any, scripts: Collection[str]) -> bool:
    if type(value) is FunctionType:
        # `functools.wraps` gives a function another's `__module__`.
        return value.__globals__.get("__name__") in scripts
    return issubclass(type(value), type) and value.__module__ in scripts

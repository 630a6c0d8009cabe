"""What a training's process adopts from the driver, so that the user's code runs as it would there.

The user's script is not run again: it may delete files, start a logger or draw random data.
"""

import importlib
import os
import pickle
import re
import socket
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from itertools import islice
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType, SimpleNamespace
from typing import Any, cast

from threadpoolctl import threadpool_limits

from dropscout.search.workers.settings import THREADS, Values, write_settings, write_variables
from dropscout.training.protocol import Trainer

MOST_ITEMS = 10_000
"""A larger value is data, which a worker loads for itself when it imports the module."""
_ABOUT_A_GPU = re.compile("cuda|gpu|device", re.IGNORECASE)


@dataclass(frozen=True)
class Binding:
    """A value in an imported module, which the script may have changed since the import."""

    module: str
    path: tuple[str, ...]
    """A global, and perhaps its attribute or key."""
    value: Any

    def apply(self, *, foreign_folder: str | None) -> None:
        """`foreign_folder` is that of the user's code, if it lies on another machine."""
        owner: Any = sys.modules.get(self.module)
        *parents, name = self.path
        for parent in parents:
            owner = getattr(owner, parent, None)
        if owner is None:
            return
        wanted = outline(self.value)
        present = owner if isinstance(owner, dict) else vars(owner)
        if wanted is not None and name in present and wanted == outline(present[name]):
            return
        # Such a value differs because the machine does.
        text = f"{name} {wanted}"
        if foreign_folder and (foreign_folder in text or _ABOUT_A_GPU.search(text)):
            return
        if isinstance(owner, dict):
            owner[name] = self.value
        else:
            setattr(owner, name, self.value)


@dataclass(frozen=True)
class Setup:
    variables: Mapping[str, str | None] = field(default_factory=dict)
    arguments: Sequence[str] = ("",)
    directory: str | None = None
    import_path: Sequence[str] = ()
    imports: Sequence[str] = ()
    settings: Values = field(default_factory=dict)
    host: str | None = None
    code_folder: str | None = None
    script: str | None = None
    """The file that a training takes for its `__main__`."""

    def adopt(self, pickled: Sequence[Any], threads: int) -> Trainer:
        """`pickled` is the bindings, the trainer and the script's definitions."""
        write_variables({**self.variables, "OMP_NUM_THREADS": str(threads)})
        if threads > 1:
            # numpy was imported before the number was known.
            threadpool_limits(threads, "blas")
        sys.argv = list(self.arguments)
        if self.directory and Path(self.directory).is_dir():
            os.chdir(self.directory)
        entries = (str(Path(entry).absolute()) for entry in self.import_path)
        sys.path[:0] = [entry for entry in entries if entry not in sys.path]
        settings = {**self.settings, THREADS: threads}
        for name in self.imports:
            try:
                importlib.import_module(name)
            # A node need not have what only the script uses, such as a plotting library.
            except (Exception, SystemExit) as error:
                print(f"dropscout: this worker cannot import {name}: {error!r}", file=sys.stderr)
            # Each time, since the next module may make tensors as it is imported.
            write_settings(settings)
        sent, definitions = pickle.loads(pickled[0], buffers=pickled[1:])
        bindings, trainer = cast(tuple[list[Binding], Trainer], sent)
        elsewhere = self.host != socket.gethostname() or self.directory is None
        for binding in bindings:
            binding.apply(foreign_folder=self.code_folder if elsewhere else None)
        write_settings(settings)
        self._become_main(definitions)
        return trainer

    def _become_main(self, definitions: Mapping[str, Any]) -> None:
        """`torch.save` and `multiprocessing` pickle a class or a function as its name there."""
        main = ModuleType("__main__")
        vars(main).update(definitions)
        for definition in definitions.values():
            definition.__module__ = "__main__"
        # A spawned process imports the file. On a cluster, it is in the working directory.
        files = (self.script, Path(self.script).name) if self.script else ()
        if file := next(filter(os.path.isfile, files), None):
            main.__file__ = str(Path(file).absolute())
        sys.modules["__main__"] = sys.modules["__mp_main__"] = main


class _NotPlainError(Exception):
    pass


def outline(value: object) -> str | None:
    """Text that is the same in any process for equal options or registries. None for all else."""
    try:
        parts = list(islice(_parts(value), MOST_ITEMS + 1))
    except _NotPlainError, RecursionError:
        return None
    return " ".join(parts) if len(parts) <= MOST_ITEMS else None


def _parts(value: Any) -> Iterator[str]:
    kind = type(value)
    if issubclass(kind, NoneType | int | float | str | PurePath | Enum) or kind.__name__ == "dtype":
        yield repr(value)
    elif issubclass(kind, type | FunctionType | BuiltinFunctionType):
        yield f"{value.__module__}:{value.__qualname__}"
    elif issubclass(kind, dict | list | tuple):
        yield "["
        for item in value.items() if isinstance(value, dict) else value:
            yield from _parts(item)
        yield "]"
    elif issubclass(kind, set | frozenset) and len(value) < MOST_ITEMS:
        yield from sorted(" ".join(_parts(item)) for item in value)
    elif _is_record(kind) and hasattr(value, "__dict__"):
        yield kind.__qualname__
        yield from _parts(vars(value))
    else:
        raise _NotPlainError


def _is_record(kind: type) -> bool:
    """Options, or a registry: an object that is no more than its attributes."""
    if issubclass(kind, Namespace | SimpleNamespace) or is_dataclass(kind):
        return True
    return bool(re.search("config|cfg|args|opt(ion)?s|params|settings|regist", kind.__name__, re.I))

"""Pickles the user's code by value, where cloudpickle alone would fail or lose a part of it."""

import annotationlib
import functools
import importlib
import io
import sys
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from ray import cloudpickle

from dropscout.search.prepare import MODULE_PREFIX, is_users

_CACHED = type(functools.cache(print))


def pickled(value: object, script: ModuleType | None = None) -> list[Any]:
    """`value` and, by name, those of `script`'s functions and classes that it uses.

    As arrays, of which Ray keeps one copy on each machine: the pickle, and then its buffers.
    """
    body = io.BytesIO()
    buffers: list[Any] = []
    pickler = _Pickler(body, 5, buffers.append)  # type: ignore[no-untyped-call]
    pickler.script, pickler.definitions = script, {}
    # The dict fills while `value` is pickled.
    pickler.dump((value, pickler.definitions))  # type: ignore[no-untyped-call]
    parts = (body.getbuffer(), *(buffer.raw() for buffer in buffers))
    return [np.frombuffer(part, np.uint8) for part in parts]


class _Pickler(cloudpickle.Pickler):
    script: ModuleType | None
    definitions: dict[str, Any]

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        # cloudpickle refuses a module that has a class of its own, as `torch.backends.cudnn` does.
        if kind is not ModuleType and issubclass(kind, ModuleType):
            return importlib.import_module, (value.__name__,)
        # It would copy the class of `sys.version_info` and its like, and no worker could load that.
        if issubclass(kind, tuple) and vars(sys).get(kind.__name__) is value:
            return getattr, (sys, kind.__name__)
        if issubclass(kind, FunctionType | type | _CACHED) and is_users(value):
            if self.script and value.__module__ == self.script.__name__:
                self._note(value, vars(self.script))
            if kind is not _CACHED:
                _settle_annotations(value)
            elif value.__module__.startswith(("__main__", MODULE_PREFIX)):
                return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)  # type: ignore[no-untyped-call]

    def _note(self, value: Any, namespace: Mapping[str, Any]) -> None:
        name = value.__qualname__
        if namespace.get(name) is value:
            self.definitions[name] = value


def _settle_annotations(value: Any) -> None:
    """They are lazy. cloudpickle drops a class's unread ones, and fails on an undefined name."""
    try:
        _ = value.__annotations__
    # An annotation is any expression.
    except Exception:
        text = annotationlib.Format.STRING
        value.__annotations__ = annotationlib.get_annotations(value, format=text)


def _cached(function: Callable[..., Any], parameters: Mapping[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)

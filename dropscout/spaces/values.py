"""A setting's value: a number, a string, a boolean, None, or a list or table of these."""

import json
import math
from collections.abc import Mapping
from typing import Any, TypeGuard

from dropscout.errors import InputError
from dropscout.spaces.configuration import Scalar

Value = Scalar | list[Any] | dict[str, Any] | None

NONE = {"none": True}
"""How a study file writes None, which TOML lacks."""


def read_value(key: str, written: object) -> Value:
    if written is None or (isinstance(written, Mapping) and written == NONE):
        return None
    if isinstance(written, list | tuple):
        return [read_value(key, item) for item in written]
    if isinstance(written, Mapping) and all(isinstance(name, str) for name in written):
        return {name: read_value(key, item) for name, item in written.items()}
    if not isinstance(written, Scalar):
        raise InputError(
            f"{key}: {written!r} cannot be stored; list names, and look them up in your code"
        )
    if isinstance(written, float) and not math.isfinite(written):
        raise InputError(f"{key}: {written!r} is not a finite number")
    return written


def written_value(value: Any) -> Any:
    """As a study file has it. An Optuna distribution becomes its list or its range."""
    if value is None:
        return dict(NONE)
    if type(value).__module__ == "optuna.distributions":
        if hasattr(value, "choices"):
            return written_value(value.choices)
        span = {"low": value.low, "high": value.high, "log": value.log}
        is_implied = value.step is None or (value.step == 1 and isinstance(value.low, int))
        return span if is_implied else span | {"step": value.step}
    if isinstance(value, Mapping):
        return {name: written_value(item) for name, item in value.items()}
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return written_value(value.tolist())
    return [*map(written_value, value)] if isinstance(value, list | tuple) else value


def written_fixed(value: Value) -> Any:
    """The entry of `[space]` that has just this value."""
    return value if isinstance(value, Scalar) else [written_value(value)]


def cell(value: Value) -> Scalar:
    """As a table of trainings shows it."""
    if isinstance(value, Scalar):
        return value
    return "None" if value is None else json.dumps(value, sort_keys=True, ensure_ascii=False)


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)

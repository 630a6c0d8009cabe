"""The values that one key may take: a list, or a range."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.catalogue import Setting
from dropscout.spaces.configuration import Scalar
from dropscout.spaces.values import NONE, Value, cell, is_number, read_value

MOST_VALUES = 10_000
LARGEST_INTEGER = 2**63 - 1
RANGE_KEYS = ("low", "high", "log", "step")


@dataclass(frozen=True)
class Range:
    """Both ends are included. Its values are whole numbers if its ends are `int`."""

    low: float
    high: float
    log: bool = False
    control: tuple[Value, ...] = ()
    """Of an ablated key: the one value that is tried beside the range."""

    @property
    def integer(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def __contains__(self, value: object) -> bool:
        return value in self.control or (is_number(value) and self.low <= value <= self.high)


Dimension = tuple[Any, ...] | Range
"""A tuple holds any `Value`, and only scalars for a setting of the catalogue."""


def ends(dimension: Dimension) -> tuple[Any, ...]:
    """The two ends of a range and its control, or all the values of a list."""
    if isinstance(dimension, Range):
        return distinct([dimension.low, dimension.high, *dimension.control])
    return dimension


def distinct(values: Iterable[Value]) -> tuple[Value, ...]:
    by_cell: dict[object, Value] = {}
    for value in values:
        by_cell.setdefault((isinstance(value, Scalar), cell(value)), value)
    return tuple(by_cell.values())


def with_control(dimension: Dimension, control: Value) -> Dimension:
    if isinstance(dimension, Range):
        return replace(dimension, control=(control,))
    return distinct([*dimension, control])


def parse_dimension(key: str, written: object, setting: Setting | None = None) -> Dimension:
    """Reads a value, a list or a range. A range with a step becomes the list of its values."""
    if isinstance(written, Mapping) and written != NONE:
        return _parse_range(key, written, setting)
    values = written if isinstance(written, list | tuple | range) else [written]
    if not 0 < len(values) <= MOST_VALUES:
        raise InputError(f"{key}: give between 1 and {MOST_VALUES:,} values, not {len(values):,}")
    return distinct(parse_any(key, value, setting) for value in values)


def parse_any(key: str, value: object, setting: Setting | None) -> Value:
    """A key that only the user's code reads may also have lists, tables and None as values."""
    if setting is None and not isinstance(value, Scalar):
        return read_value(key, value)
    return parse_value(key, None if value == NONE else value, setting)


def parse_value(key: str, value: object, setting: Setting | None) -> Scalar:
    if not isinstance(value, Scalar) or (isinstance(value, float) and not math.isfinite(value)):
        raise InputError(f"{key}: {value!r} is not a finite number, a string or a boolean")
    whole = isinstance(value, int) or (setting is not None and type(setting.default) is int)
    if whole and not isinstance(value, str) and abs(value) > LARGEST_INTEGER:
        raise InputError(f"{key}: a whole number must be below 2^63")
    if setting is None:
        return value
    if isinstance(setting.default, bool | str):
        if type(value) is not type(setting.default):
            expected = "true or false" if isinstance(setting.default, bool) else "a string"
            raise InputError(f"{key}: expected {expected}, not {value!r}")
        if setting.choices and value not in setting.choices:
            raise InputError(f"{key}: {unknown_name('value', value, setting.choices)}")
        return value
    if isinstance(value, bool | str):
        raise InputError(f"{key}: expected a number, not {value!r}")
    if isinstance(setting.default, int) and value != int(value):
        raise InputError(f"{key}: expected a whole number, not {value!r}")
    if setting.low is not None and value < setting.low:
        raise InputError(f"{key}: {value!r} is below the least valid value, {setting.low:g}")
    if setting.high is not None and value > setting.high:
        raise InputError(f"{key}: {value!r} is above the greatest valid value, {setting.high:,}")
    return int(value) if isinstance(setting.default, int) else float(value)


def _parse_range(key: str, written: Mapping[str, object], setting: Setting | None) -> Dimension:
    for name in written:
        if name not in RANGE_KEYS:
            hint = "; put a table that is a value in a list, as in [{ ... }]" * (setting is None)
            raise InputError(f"{key}: {unknown_name('range key', name, RANGE_KEYS)}{hint}")
    if "low" not in written or "high" not in written:
        raise InputError(f"{key}: a range needs both low and high")
    low, high = (parse_value(f"{key}.{end}", written[end], setting) for end in ("low", "high"))
    if isinstance(low, bool | str) or isinstance(high, bool | str):
        raise InputError(f"{key}: a range is for numbers; list the values instead")
    log, step = written.get("log", False), written.get("step")
    if not isinstance(log, bool):
        raise InputError(f"{key}.log: expected true or false, not {log!r}")
    if low > high:
        raise InputError(f"{key}: low ({low:g}) is above high ({high:g})")
    if log and (low <= 0 or step is not None):
        raise InputError(f"{key}: a log range needs low above 0, and no step")
    if low == high:
        return (low,)
    if step is None:
        return Range(low, high, log)
    step = parse_value(f"{key}.step", step, None)
    if isinstance(step, bool | str) or step <= (high - low) / MOST_VALUES:
        raise InputError(f"{key}.step: expected a step that gives at most {MOST_VALUES:,} values")
    count = math.floor((high - low) / step + 1e-9) + 1
    # In decimal, so that 0.1 + 2 * 0.1 is the 0.3 that a list would hold.
    exact = (Decimal(str(low)) + i * Decimal(str(step)) for i in range(count))
    values = [int(value) if isinstance(low + step, int) else float(value) for value in exact]
    return parse_dimension(key, values, setting)

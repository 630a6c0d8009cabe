"""The settings of a table to decide on, each with the value that means doing without it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dropscout.analysis.reading.structured import spelt
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import plain
from dropscout.errors import InputError
from dropscout.spaces.factors import Factor
from dropscout.spaces.values import cell, read_value

_MOST_VALUES = 12
_SYNONYMS = {"false": 0.0, "true": 1.0, "none": None, "null": None, "nan": None, "": None}


def factors(table: TrialTable, controls: Mapping[str, Any]) -> tuple[Factor, ...]:
    """A control may be text, as typed on the command line."""
    return tuple(_factor(table, name, control) for name, control in controls.items())


def meaning(value: Any) -> Any:
    """The same for `0`, `0.0` and `false`, for `Adam` and `adam`, and for `none` and a blank."""
    text = str(value).strip().casefold()
    try:
        return _SYNONYMS[text] if text in _SYNONYMS else float(text)
    except ValueError:
        return text


def _factor(table: TrialTable, name: str, control: Any) -> Factor:
    structured, typed = table.structured.get(name, {}), spelt(control)
    control = cell(read_value(name, typed)) if isinstance(typed, list | tuple | dict) else control
    values = [None if pd.isna(v) else v for v in table.frame[name].drop_duplicates().tolist()]
    found = [value for value in values if value == control and type(value) is type(control)]
    found = found or [value for value in values if meaning(value) == meaning(control)]
    if not found:
        shown = ", ".join(map(plain, values[:_MOST_VALUES]))
        raise InputError(f"--ablate: no row of {table.name} has {name} {control}; found {shown}")
    if len(values) == 1:
        raise InputError(f"--ablate: every row of {table.name} has {name} {control}")
    return Factor(name, structured.get(found[0], found[0]))

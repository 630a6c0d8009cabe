"""Lists, tables and None among a table's settings, as JSON or Python wrote them."""

import ast
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from dropscout.analysis.table import TrialTable
from dropscout.errors import InputError
from dropscout.spaces.configuration import Scalar
from dropscout.spaces.values import cell, read_value

_LONGEST = 2000


def spelt(text: Any) -> Any:
    """What a cell stands for. Anything else, such as `[CLS]`, is returned as it is."""
    if not isinstance(text, str) or len(text) > _LONGEST:
        return text
    if not text.startswith(("[", "(", "{")):
        return None if text == cell(None) else text
    for parse in (json.loads, ast.literal_eval):
        try:
            value = read_value("", parse(text))
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError, InputError:
            continue
        return text if isinstance(value, Scalar) else value
    return text


def with_structured(table: TrialTable, ablated: Collection[str]) -> TrialTable:
    """Each such value gets one spelling. Where a control may be blank, that is None."""
    frame, structured = table.frame.copy(), {}
    for name in table.params:
        if pd.api.types.is_numeric_dtype(column := frame[name]):
            continue
        values = {text: spelt(text) for text in column.dropna().unique()}
        values = {text: value for text, value in values.items() if not isinstance(value, Scalar)}
        if values and name in ablated:
            column, values = column.fillna(cell(None)), values | {cell(None): None}
        if values:
            frame[name] = column.replace({text: cell(value) for text, value in values.items()})
            structured[name] = {cell(value): value for value in values.values()}
    return replace(table, frame=frame, structured=structured)

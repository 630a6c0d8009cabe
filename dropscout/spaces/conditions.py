"""Keys of `[space]` that apply only `when` another key has certain values."""

from collections.abc import Mapping
from typing import Any

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.configuration import Params
from dropscout.spaces.dimensions import Dimension, Range, parse_dimension
from dropscout.spaces.study import Study

Conditions = Mapping[str, Mapping[str, Dimension]]
"""Key -> another key -> the values under which the first applies. Parents come first."""


def without_condition(entry: Any) -> Any:
    """The values or the range of an entry of `[space]`."""
    if not isinstance(entry, Mapping):
        return entry
    rest = {name: item for name, item in entry.items() if name != "when"}
    return rest["values"] if rest.keys() == {"values"} else rest


def resolve_conditions(study: Study, params: Mapping[str, Dimension]) -> Conditions:
    conditions: dict[str, dict[str, Dimension]] = {}
    earlier: dict[str, Dimension] = {}
    for key, entry in (study.space or {}).items():
        if isinstance(entry, Mapping) and "when" in entry:
            if key in study.ablation:
                raise InputError(f"ablation.{key}: a key with `when` cannot be decided on")
            conditions[key] = _condition(f"space.{key}.when", entry["when"], earlier)
        earlier[key] = params[key]
    return conditions


def applicable(params: Params, conditions: Conditions, defaults: Params) -> dict[str, Any]:
    kept = dict(params)
    for key, parents in conditions.items():
        known = {**defaults, **kept}
        if not all(name in known and known[name] in values for name, values in parents.items()):
            kept.pop(key, None)
    return kept


def _condition(
    where: str, written: object, earlier: Mapping[str, Dimension]
) -> dict[str, Dimension]:
    if not isinstance(written, Mapping) or not written:
        raise InputError(f'{where}: expected a table, such as {{ optimizer = "sgd" }}')
    condition = {}
    for parent, listed in written.items():
        if parent not in earlier:
            raise InputError(f"{where}: {unknown_name('earlier key of [space]', parent, earlier)}")
        values = condition[parent] = parse_dimension(f"{where}.{parent}", listed)
        if isinstance(values, Range) or isinstance(earlier[parent], Range):
            raise InputError(f"{where}.{parent}: a condition needs listed values, not a range")
        if unknown := [value for value in values if value not in earlier[parent]]:
            raise InputError(f"{where}.{parent}: space.{parent} has no value {unknown[0]!r}")
    return condition

"""What a run takes over from the study's earlier runs, although its study file does not say it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dropscout.errors import InputError
from dropscout.search.record.schema import Header, Json
from dropscout.spaces.built_in import BUILT_IN
from dropscout.spaces.direction import higher_is_better
from dropscout.spaces.loading import REPLACES, format_override, load_study
from dropscout.spaces.sections import DEFAULT_BUDGET
from dropscout.spaces.study import Study

LIMITS = ("search.budget", "search.time", "search.seeds", "search.confirm_seeds")
LISTS = ("search.allow", "dropout.sites", "dropout.placements", "dropout.design", "dropout.rates")


@dataclass(frozen=True)
class Overrides:
    """Those in force in a run. `Header` explains the first three fields."""

    keys: list[str]
    overridden: Json
    implied: Json
    notices: list[str]


def continued(
    earlier: Header | None,
    study: Study,
    source: Study | str | os.PathLike[str],
    overrides: Mapping[str, Any],
) -> tuple[Study, Overrides]:
    """`study`, which is `source` with `overrides`, and with what it keeps from `earlier` runs."""
    written = _as_written(source, overrides)
    named = {*overrides, *(replaced for key in overrides for replaced in _replaced_by(key))}
    kept = _extensions(earlier, study, written, named) if earlier else {}
    implied = _implied(earlier, study) if earlier else {}
    notices = [
        f"This study keeps --set {format_override(key, value)} from an earlier run. To go back, "
        f"give --set {format_override(key, _at(written, key))}."
        for key, value in kept.items()
    ]
    if implied.get("search.direction"):
        name = study.model.metric_name or "the objective's result"
        backwards = ", though lower looks better; to minimize it, give another --out"
        notices += [
            f"This study was begun by dropscout 0.1.0, and goes on maximizing {name}"
            f"{backwards if higher_is_better(name) is False else ''}."
        ]
    spec = BUILT_IN.get(study.model.name or "")
    if implied.get("dropout.others") and (not spec or any(site.rate for site in spec.sites)):
        notices += [
            "This study was begun by dropscout 0.1.0, and goes on switching off the model's own "
            'dropout at sites that it does not list (dropout.others = "off").'
        ]
    study = load_study(study, implied | kept)
    keys = [key for key in (*overrides, *kept) if _can_extend(key)]
    return study, Overrides(keys, {key: _at(written, key) for key in keys}, implied, notices)


def with_implied(earlier: Header, study: Study) -> Study:
    return load_study(study, _implied(earlier, study))


def _implied(earlier: Header, study: Study) -> Json:
    given = study.as_text()
    implied = {key: value for key, value in earlier.implied.items() if _at(given, key) is None}
    if study.model.metric != _at(earlier.study, "model.metric"):
        implied.pop("search.direction", None)
    return implied


def _extensions(earlier: Header, study: Study, written: Json, named: set[str]) -> Json:
    """Earlier overrides without which the study would shrink. An edit of the file ends one."""
    now = study.as_text(defaults=True)
    return {
        key: before
        for key in earlier.overrides
        if _can_extend(key) and named.isdisjoint([key, *_replaced_by(key)])
        if earlier.overridden.get(key, _at(written, key)) == _at(written, key)
        if (before := _at(earlier.effective, key)) and _is_wider(key, before, _at(now, key), study)
    }


def _is_wider(key: str, before: Any, now: Any, study: Study) -> bool:
    if before == now:
        return False
    if key == "search.budget" and now is None:
        unlimited = study.search.sampler == "grid" or study.search.time
        return not unlimited and before > DEFAULT_BUDGET
    if key in LIMITS:
        return now is not None and before > now
    if now is None:
        # Without `sites` or `placements`, a study has them all.
        several = isinstance(before, dict) or (isinstance(before, list) and len(before) > 1)
        return several and key not in LISTS
    if isinstance(before, dict) and {"low", "high"} <= before.keys():
        ends: list[Any] = (
            [now.get("low"), now.get("high")] if isinstance(now, dict) else _as_list(now)
        )
        numbers = all(isinstance(end, int | float) for end in ends)
        return numbers and before["low"] <= min(ends) and max(ends) <= before["high"]
    if key == "dropout.per_site":
        return True
    return isinstance(before, list) and all(item in before for item in _as_list(now))


def _as_written(source: Study | str | os.PathLike[str], overrides: Mapping[str, Any]) -> Json:
    """The tables without the overrides that extend them, if they are valid so."""
    with suppress(InputError):
        others = {key: value for key, value in overrides.items() if not _can_extend(key)}
        return load_study(source, others).as_text(defaults=True)
    return {}


def _can_extend(key: str) -> bool:
    return key in (*LIMITS, *LISTS, "dropout.kinds", "dropout.per_site") or key.startswith("space.")


def _replaced_by(key: str) -> list[str]:
    return [f"{key.partition('.')[0]}.{name}" for name in REPLACES.get(key, ())]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _at(tables: Any, key: str) -> Any:
    for part in key.split(".", 2):
        tables = tables.get(part) if isinstance(tables, dict) else None
    return tables

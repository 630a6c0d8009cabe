"""A run's trials, adjusted so that the Optuna dashboard's own panels read them right.

Parameters come from each trial's configuration. Those that Optuna has stored lack whatever joined
the study later, and change their names when their scale changes.
"""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial, TrialState

from dropscout.analysis.wording import plain
from dropscout.dashboards.figures import is_wide
from dropscout.files import printable
from dropscout.search.record import Header
from dropscout.spaces.columns import KIND_PREFIX, RATE_PREFIX
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.values import is_number

Column = Mapping[int, Any]
"""By row. It lacks the rows to which a setting does not apply."""

_MARKUP = re.compile(r"<|&(?=#?\w+;)")


def shown_trials(
    stored: Sequence[tuple[FrozenTrial, Configuration]], header: Header, has_driver: bool
) -> list[FrozenTrial]:
    columns = _columns([configuration for _, configuration in stored], header)
    scales = {name: _scale(list(values.values())) for name, values in columns.items()}
    trials = [copy.copy(trial) for trial, _ in stored]
    for row, trial in enumerate(trials):
        trial.params = {name: values[row] for name, values in columns.items() if row in values}
        trial.distributions = {name: scales[name] for name in trial.params}
        # Of a waiting trial, the dashboard shows only these.
        trial.system_attrs = {"fixed_params": trial.params}
        trial.user_attrs = {
            key: printable(value) if isinstance(value, str) else value
            for key, value in trial.user_attrs.items()
        }
        # A driver that was killed could not say that its trainings have stopped.
        if trial.state == TrialState.RUNNING and not has_driver:
            trial.state = TrialState.WAITING
    return trials


def as_text(name: str) -> str:
    """The dashboard's plots read tags and its tables do not; an invisible joiner suits both."""
    return _MARKUP.sub("\\g<0>\N{WORD JOINER}", printable(name))


def _columns(trained: Sequence[Configuration], header: Header) -> Mapping[str, Column]:
    columns: dict[str, Column] = {}
    for site in header.sites:
        columns[RATE_PREFIX + site] = dict(enumerate(at.dropout.get(site, 0.0) for at in trained))
        if any(site in each.kinds for each in trained):
            kinds = (each.kind(site) if site in each.dropout else "off" for each in trained)
            columns[KIND_PREFIX + site] = dict(enumerate(kinds))
    for key in header.keys:
        values = {row: each.params[key] for row, each in enumerate(trained) if key in each.params}
        if key in header.varied or len(set(map(repr, values.values()))) > 1:
            columns[key] = values
    return {as_text(name): _of_one_type(values) for name, values in columns.items() if values}


def _of_one_type(values: Column) -> Column:
    if all(map(is_number, values.values())):
        return values
    return {row: as_text(plain(value)) for row, value in values.items()}


def _scale(values: Sequence[Any]) -> BaseDistribution:
    if is_number(values[0]):
        return FloatDistribution(min(values), max(values), log=is_wide(values))
    # In the order of first use, so that a browser's earlier trials keep their positions.
    return CategoricalDistribution(list(dict.fromkeys(values)))

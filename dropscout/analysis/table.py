"""The trial table: the one input of every analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from numpy.typing import NDArray

from dropscout.spaces.columns import OTHER_PREFIX, RATE_PREFIX
from dropscout.spaces.factors import DROPOUT, Factor

Stopping = Literal["fixed", "interim", "final"]
"""Whether a confirmation had a fixed size, or ran in rounds and stands before or after its last."""


@dataclass(frozen=True)
class TrialTable:
    name: str
    frame: pd.DataFrame
    """A row per training: `dropout.<site>` columns, `kind.<site>` columns, `params`, the metric.

    A run adds `trial`, `stage`, `state`, `seed`, `validation`, `reserved`, `test`, `best_step`,
    `seconds`, `pack`, `look` and `error`. `look` is 1 for a study's first run and rises each time
    that a finished study is extended. `kind.<site>` is empty where the site is off.
    """
    params: tuple[str, ...]
    """The hyperparameter columns."""
    column: str = "validation"
    """The column that exploration is judged on."""
    metric: str = "accuracy"
    maximize: bool = True
    margin: float | None = None
    """The smallest gain worth having, in the metric's units. None: the default."""
    adaptive: bool | None = None
    """Whether earlier results chose later configurations. None: unknown."""
    examples: Mapping[str, int] = field(default_factory=dict)
    """Score column -> the number of examples behind it."""
    example_scores: Mapping[str, Mapping[int, NDArray[Any]]] = field(default_factory=dict)
    """Score column -> trial -> the score of each example, in one order for all trials."""
    fold_scores: Mapping[int, NDArray[Any]] = field(default_factory=dict)
    """Trial -> the validation score of each fold, in one order for all trials."""
    curves: pd.DataFrame | None = None
    """`trial`, `step`, `epoch`, `validation`, `train`, `train_loss`, `validation_loss`."""
    majority: float | None = None
    """Validation accuracy of always answering the commonest class."""
    original: Mapping[str, float] | None = None
    """The placement that the model came with, if it has one."""
    original_kinds: Mapping[str, str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    study: Mapping[str, Any] | None = None
    """The study file's tables, with absolute paths."""
    command: str | None = None
    """The command that resumes this study; `--set` options can be appended."""
    record: Mapping[str, Any] | None = None
    """The content of `record.json`."""
    finalists: tuple[int, ...] = ()
    """The trials of the latest confirmation, baseline included. Empty: all that confirm."""
    stopping: Stopping = "fixed"
    ablated: tuple[Factor, ...] = ()
    """The settings to decide on, each with its control value."""
    structured: Mapping[str, Mapping[Any, Any]] = field(default_factory=dict)
    """Column -> text -> the list, table or None that the text stands for."""
    source: Path | None = None
    """The file that it was read from, which no export may replace."""

    @property
    def sites(self) -> tuple[str, ...]:
        columns = (name for name in self.frame.columns if name.startswith(RATE_PREFIX))
        return tuple(name.removeprefix(RATE_PREFIX) for name in columns)

    @property
    def other_metrics(self) -> tuple[str, ...]:
        """The names of the `other.<name>` columns, which are shown and never decided on."""
        columns = (name for name in self.frame.columns if name.startswith(OTHER_PREFIX))
        return tuple(name.removeprefix(OTHER_PREFIX) for name in columns)

    @property
    def factors(self) -> tuple[Factor, ...]:
        """All that gets a verdict."""
        return (DROPOUT, *self.ablated) if self.sites else self.ablated

    @property
    def has_own_loop(self) -> bool:
        """Whether an objective or a command did the training."""
        return bool(self.setting("model", "objective") or self.setting("model", "command"))

    def setting(self, section: str, key: str) -> Any:
        """A value of the study file, or its default on record; None if there is neither."""
        tables = (self.record or {}).get("settings") or self.study or {}
        return tables.get(section, {}).get(key)

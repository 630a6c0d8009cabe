"""A validated study: the tables of a study file, from TOML or from Python."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.catalogue import Site
from dropscout.spaces.data_section import FILE_KEYS, DataSection
from dropscout.spaces.sections import (
    HUGGING_FACE_PREFIX,
    DropoutSection,
    ModelSection,
    ResourcesSection,
    SearchSection,
    Section,
    TrainingSection,
)
from dropscout.spaces.values import written_value

CODE_KEYS = (
    *(("model", key) for key in ("factory", "objective", "loss", "metric")),
    *(("data", key) for key in ("factory", "collate")),
)
SECTIONS: Mapping[str, type[BaseModel]] = {
    "data": DataSection,
    "model": ModelSection,
    "training": TrainingSection,
    "dropout": DropoutSection,
    "search": SearchSection,
    "resources": ResourcesSection,
}

USUAL_EPOCHS, FINE_TUNING_EPOCHS = 20, 3

Tables = dict[str, Any]


class Study(Section):
    """A study file's tables, each given as a dict. Paths are relative to the working directory.

    Args:
        model: One of `name` (a built-in model or `hf:MODEL`), `factory`, `objective`
            and `command`.
        data: One of `train`, `hub`, `synthetic` and `factory`. An objective loads its own data.
        training: `epochs`, `patience`, `timeout` and `precision`.
        space: Setting -> a value, a list, a range or an Optuna distribution. Without it, the
            model's usual space.
        ablation: Key of `space` -> its control value, for each setting to decide on.
        dropout: The `sites`, `placements`, `rates` and `kinds` to try.
        search: The `sampler`, `budget`, seeds and `pruner`.
        resources: `cpus`, `gpus` and `pack_size`, if not those found from the machine.

    Raises:
        InputError: With the first mistake, and the key that it is in.

    Example:
        >>> import dropscout
        >>> study = dropscout.Study(
        ...     model={"name": "bilstm"},
        ...     data={"synthetic": 1000},
        ...     dropout={"sites": ["embedding", "mlp"], "rates": [0.1, 0.3]},
        ... )
        >>> study.dropout.sites
        ['embedding', 'mlp']
    """

    model: ModelSection
    data: DataSection | None = None
    training: TrainingSection = TrainingSection()
    space: dict[str, Any] | None = None
    ablation: dict[str, Any] = Field(default_factory=dict)
    dropout: DropoutSection = DropoutSection()
    search: SearchSection = SearchSection()
    resources: ResourcesSection = ResourcesSection()

    def __init__(self, /, **tables: Any) -> None:
        try:
            super().__init__(**anchor_paths(tables, Path.cwd()))
        except ValidationError as error:
            raise InputError(_first_mistake(error)) from None

    @field_validator("space", "ablation")
    @classmethod
    def _as_in_a_file(cls, table: dict[str, Any] | None) -> Any:
        return table and written_value(table)

    @model_validator(mode="after")
    def _data_fits_model(self) -> Self:
        loads_own_data = self.data is not None and self.data.factory is not None
        if self.model.has_own_loop:
            if self.data is not None:
                raise ValueError(
                    "data: an objective or a command loads its own data; remove this table"
                )
        elif self.model.factory:
            if not loads_own_data:
                raise ValueError('data.factory: model.factory needs one, such as "my.py:load"')
        elif self.data is None or loads_own_data:
            raise ValueError(f"data: {self.model.name} needs sentence pairs from train or hub")
        return self

    @property
    def epochs(self) -> int | None:
        """None for an objective that keeps its length to itself."""
        if self.training.epochs or self.model.has_own_loop:
            return self.training.epochs
        pretrained = (self.model.name or "").startswith(HUGGING_FACE_PREFIX)
        return FINE_TUNING_EPOCHS if pretrained else USUAL_EPOCHS

    def given(self) -> Tables:
        """The keys that were set, as they could be passed to `Study` again."""
        return {
            name: dict(table)
            if isinstance(table, dict)
            else {key: value for key, value in table if key in table.model_fields_set}
            for name, table in self
            if name in self.model_fields_set and table is not None
        }

    def as_text(self, *, defaults: bool = False) -> Tables:
        """The tables with Python objects replaced by their names, for TOML and JSON."""
        every_key = {name: dict(table) for name, table in self if table is not None}
        every_key["training"]["epochs"] = self.epochs
        tables: Tables = _plain(every_key if defaults else self.given())
        return tables


def anchor_paths(tables: Mapping[str, Any], folder: Path) -> Tables:
    """A copy in which relative paths have been taken from `folder`."""
    anchored = {
        name: dict(table) if isinstance(table, Mapping) else table for name, table in tables.items()
    }

    def absolute(path: str) -> str:
        # Path.expanduser raises for a name such as `~$pairs.csv`.
        return os.path.normpath(folder.absolute() / os.path.expanduser(path))  # noqa: PTH111

    def text(table: str, key: str) -> str | None:
        value = anchored[table].get(key) if isinstance(anchored.get(table), dict) else None
        return os.fspath(value) if isinstance(value, str | os.PathLike) and value != "" else None

    for key in FILE_KEYS:
        if (path := text("data", key)) and "://" not in path:
            anchored["data"][key] = absolute(path)
    if (hub := text("data", "hub")) and Path(absolute(hub)).is_dir():
        anchored["data"]["hub"] = absolute(hub)
    if (name := text("model", "name")) and name.startswith(HUGGING_FACE_PREFIX):
        local = absolute(name.removeprefix(HUGGING_FACE_PREFIX))
        if (Path(local) / "config.json").is_file():
            anchored["model"]["name"] = HUGGING_FACE_PREFIX + local
    if isinstance(model := anchored.get("model"), dict) and model.get("command"):
        model["directory"] = absolute(text("model", "directory") or ".")
    for table, key in CODE_KEYS:
        file, _, function = (text(table, key) or "").rpartition(":")
        if file.endswith(".py"):
            anchored[table][key] = f"{absolute(file)}:{function}"
    return anchored


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, Site):
        return value.name
    if isinstance(value, bool | int | float | str):
        return value
    if inspect.isfunction(value) and str(value.__module__).startswith("torch."):
        return f"{value.__module__}:{value.__qualname__}"
    if hasattr(value, "__code__") and Path(value.__code__.co_filename).is_file():
        return f"{Path(value.__code__.co_filename).absolute()}:{value.__qualname__}"
    return getattr(value, "__qualname__", type(value).__name__)


def unknown_key(table: str, key: str) -> str:
    hint = "; settings of the model and optimizer go in [space]" * (table == "training")
    return f"{table}.{key}: {unknown_name('key', key, SECTIONS[table].model_fields)}{hint}"


def _first_mistake(error: ValidationError) -> str:
    # A misspelt key also shows as a missing one, and the misspelling is the cause.
    mistake = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in mistake["loc"][:2]]
    key = ".".join(path)
    if mistake["type"] == "extra_forbidden":
        return unknown_key(*path) if path[1:] else unknown_name("table", key, Study.model_fields)
    if mistake["type"] == "missing":
        return f"{key}: this table is required"
    if mistake["type"] == "value_error":
        return f"{key}: {mistake['ctx']['error']}".removeprefix(": ")
    if mistake["type"] in ("model_type", "dict_type"):
        return f"{key}: expected a table of keys, not {mistake['input']!r}"
    if mistake["type"] == "too_long":
        return f"{key}: give at most {mistake['ctx']['max_length']:,} values"
    return f"{key}: {mistake['msg'].replace('Input should', 'must')}, not {mistake['input']!r}"
